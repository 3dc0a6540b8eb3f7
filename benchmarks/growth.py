"""Measure Sessionyard on a store and on one ten times as large, against the targets.

Needs Linux, iproute2, and root or user namespaces; by default also 12 GB of disk.
"""

import argparse
import random
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

from benchmarks import machine, measures
from benchmarks.accounting import cost_since_start, metered
from benchmarks.appending import delays, paced_markers, transcript_appender
from benchmarks.measures import Effort, Figures
from benchmarks.report import Row, table
from benchmarks.sessionyard import Sessionyard
from benchmarks.store import MEAN_SESSION_BYTES
from benchmarks.store.calls import Json
from benchmarks.store.neutral import invent_session
from benchmarks.store.opencode import OpenCodeStore
from benchmarks.store.text import Faker, zipf_table
from benchmarks.workload import Workload, log
from tests.support.claude_store import Transcript
from tests.support.repositories import commit_file, make_repository, write

WRITERS, TABS, BLAMED_LINES, CHANGED_FILES = 40, 20, 2000, 500
_CROWD = f"{WRITERS} writers and {TABS} tabs"
ROWS = (
    Row("store", "Store", "MB"),
    Row("index_wall", "Full index, wall time", "s"),
    Row("index_rate", "Full index, wall time for each GB", "s", ratio=1),
    Row("wrong_totals", "Token totals that are wrong, of 4", "", limit=0),
    Row("index_memory", "Peak memory while indexing", "MB", ratio=1.25),
    Row("history", "History page", "ms", ratio=2),
    Row("session_page", "Session page", "ms", ratio=2),
    Row("rare_word", "Search for a rare word", "ms", ratio=2),
    Row("common_word", "Search for a common word", "ms"),
    Row("usage", "Usage page", "ms"),
    Row("files", "Files page", "ms"),
    Row("projects", "Projects page", "ms"),
    Row("slowest_report", "The slowest of these four, in History pages", "", limit=3),
    Row("blame", f"Blame of {BLAMED_LINES:,} lines, as a page", "ms", limit=1000),
    Row("changes", f"Changes page of {CHANGED_FILES} files", "ms", limit=1000),
    Row("missed_needles", "Needles not found, of 40", "", limit=0),
    Row("append_median", "Append to the open page", "ms", ratio=2),
    Row("restart_wall", "Restart, until the index is current", "s"),
    Row("restart_read", "Restart, bytes read beyond an empty start", "% of the store", limit=1),
    Row("cold_page_median", "History page during a cold index, median", "ms", limit=200),
    Row("cold_page_worst", "History page during a cold index, worst", "ms", limit=1000),
    Row("crowd_append_median", f"{_CROWD}: append, median", "ms", limit=500),
    Row("crowd_append_worst", f"{_CROWD}: append, worst", "ms", limit=2000),
    Row("crowd_page_median", f"{_CROWD}: history page", "ms", limit=200),
    Row("crowd_cpu", f"{_CROWD}: CPU", "% of a core", limit=40),
    Row("hidden_crowd_cpu", "The same with all tabs but one hidden: CPU", "% of a core", limit=40),
    Row("opencode_size", "OpenCode database", "MB"),
    Row("opencode_median", "OpenCode message to the open page", "ms", ratio=2),
    Row("opencode_read", "OpenCode message, bytes read", "kB", ratio=2),
    Row("opencode_cpu", "OpenCode message, CPU time", "ms", ratio=2),
)


def scale(workload: Workload, effort: Effort) -> Figures:
    """A cold index, a restart, then pages, search, appends and a crowd."""
    size_mb = workload.total("bytes") / 1e6
    overhead_mb = _read_by_an_empty_start()
    with machine.scratch_home() as home:
        workload.copy_to(home)
        with Sessionyard(home) as server:
            figures = measures.cold_index(server, workload)
        figures |= {"store": size_mb, "index_rate": figures["index_wall"] * 1000 / size_mb}
        with Sessionyard(home) as server:
            figures["restart_wall"] = server.wait_until(lambda: server.has_indexed(workload))
            server.wait_until_idle()
            read_mb = cost_since_start(server.process.pid).read_mb - overhead_mb
            figures["restart_read"] = 100 * max(0, read_mb) / size_mb
            sample = random.Random(0).sample(workload.sessions, min(50, len(workload.sessions)))
            pages = [server.page_path(session) for session in sample]
            figures["session_page"] = median(map(server.timed, pages))
            for take in (measures.history, measures.search, measures.append, crowd):
                figures |= take(server, workload, effort)
            server.hidden_tabs = workload.typical(WRITERS)[1:]
            figures["hidden_crowd_cpu"] = crowd(server, workload, effort)["crowd_cpu"]
            for name in ("usage", "files", "projects"):
                figures[name] = median(server.timed(f"/{name}/") for _ in range(5))
            slowest = max(figures[name] for name in ("common_word", "usage", "files", "projects"))
            figures["slowest_report"] = slowest / figures["history"]
            figures |= in_a_repository(server)
    return figures


def in_a_repository(server: Sessionyard) -> Figures:
    """Blame a file that 100 sessions wrote, a commit each, and open the last one's changes."""
    repository, text = make_repository(server.home / "blamed"), ""
    for number in range(100):
        added = "".join(f"value_{number}_{n} = compute({n})\n" for n in range(BLAMED_LINES // 100))
        start = datetime.now(UTC) - timedelta(minutes=1)
        session = Transcript(server.home, repository, start=start).prompt("Add")
        session.edit(repository / "values.py", "", added).reply("Done")
        commit_file(repository, "values.py", text := text + added)
    for number in range(CHANGED_FILES):
        write(repository, f"part{number % 20}/file{number}.py", added)
    server.wait_until(lambda: server.has_read({"id": session.id}))
    server.wait_until_idle()
    pages = {
        "blame": f"/files/blame/?path={repository}/values.py",
        "changes": f"{server.page_path({'id': session.id})}changes/",
    }
    assert f"Agents wrote {BLAMED_LINES:,} of" in server.text(pages["blame"])
    return {name: median(server.timed(path) for _ in range(3)) for name, path in pages.items()}


def cold_pages(workload: Workload) -> Figures:
    """An index of its own, since asking for pages all the while would slow the timed one."""
    taken: list[float] = []

    def indexed() -> bool:
        taken.append(server.timed(server.history_path))
        return server.has_indexed(workload)

    with machine.scratch_home() as home:
        workload.copy_to(home)
        with Sessionyard(home) as server:
            server.wait_until(lambda: server.json("/api/index"))  # starting is not counted
            server.wait_until(indexed, interval=0.25)
    return {"cold_page_median": median(taken), "cold_page_worst": max(taken)}


def crowd(server: Sessionyard, workload: Workload, effort: Effort) -> Figures:
    """Many agents write, some to sessions with an open page, while the history is asked for."""

    def append_to(number: int, session: Json) -> list[float]:
        append = transcript_appender(server.home / session["path"])
        if number < TABS:
            return delays(server, session, append, effort.appends)
        for marker in paced_markers(session, effort.appends):
            append(marker)
        return []

    with ThreadPoolExecutor(WRITERS) as pool, metered(server.process.pid) as cost:
        writers = [pool.submit(append_to, *each) for each in enumerate(workload.typical(WRITERS))]
        pages = []
        while wait(writers, timeout=0.5).not_done:
            pages.append(server.timed(server.history_path))
    taken = [delay for writer in writers for delay in writer.result()]
    return {
        "crowd_append_median": median(taken),
        "crowd_append_worst": max(taken),
        "crowd_page_median": median(pages),
        "crowd_cpu": 100 * cost.cpu_seconds / cost.seconds,
    }


def opencode(sessions: int, effort: Effort) -> Figures:
    """What a new message costs in a database with this many sessions."""
    with machine.scratch_home() as home, closing(OpenCodeStore(home)) as store:
        fake = Faker("opencode", zipf_table(random.Random(1)))
        for hours_ago in range(sessions, 0, -1):
            start = int(time.time() - hours_ago * 3600) * 1000
            session = invent_session(fake, "/home/dev/src/cli", start, MEAN_SESSION_BYTES, [])
            newest, _ = store.add_session(session, fake)
        with Sessionyard(home) as server:
            server.wait_until(server.is_current)
            server.wait_until_idle()
            with metered(server.process.pid) as cost:
                taken = delays(server, {"id": newest}, partial(store.say, newest), effort.appends)
        return {
            "opencode_size": store.size() / 1e6,
            "opencode_median": median(taken),
            "opencode_read": cost.read_mb * 1000 / len(taken),
            "opencode_cpu": cost.cpu_seconds * 1000 / len(taken),
        }


def _read_by_an_empty_start() -> float:
    """Megabytes, mostly of Python's own files."""
    with machine.scratch_home() as home, Sessionyard(home) as server:
        server.wait_until(server.is_current)
        return cost_since_start(server.process.pid).read_mb


def measure(sessions: int, names: list[str], effort: Effort) -> Figures:
    figures: Figures = {}
    for name in names:
        log(f"{sessions:,} sessions: {name}")
        if name == "scale":
            figures |= scale(Workload.generated(sessions, giant_mb=0), effort)
        elif name == "cold-pages":
            figures |= cold_pages(Workload.generated(sessions, giant_mb=0))
        else:
            figures |= opencode(max(1, sessions // 4), effort)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    add, names = parser.add_argument, ["scale", "cold-pages", "opencode"]
    add("--sessions", type=int, default=1000, help="in the smaller store (default: %(default)s)")
    add("--quick", action="store_true", help="append for a shorter time")
    add("--measures", nargs="+", choices=names, default=names, help="take only these")
    options = parser.parse_args()
    machine.isolate_network()
    hardware = machine.description()
    effort = measures.QUICK if options.quick else measures.FULL
    sizes = (options.sessions, options.sessions * 10)
    small, large = (measure(sessions, options.measures, effort) for sessions in sizes)
    print(f"{hardware}.\n")
    print(table(ROWS, small, large, (f"{sizes[0]:,} sessions", f"{sizes[1]:,} sessions")))


if __name__ == "__main__":
    main()
