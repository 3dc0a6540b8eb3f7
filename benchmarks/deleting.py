"""Measure what a deletion costs in a small store and in one a hundred times as large.

Needs Linux, iproute2, and root or user namespaces; by default also 12 GB of disk.
"""

import argparse
import time
from statistics import median

import psutil

from benchmarks import machine
from benchmarks.accounting import metered
from benchmarks.measures import Figures
from benchmarks.report import Row, table
from benchmarks.sessionyard import Sessionyard
from benchmarks.store.calls import Json
from benchmarks.workload import Workload, log
from tests.support.claude_store import Transcript

SMALL_SESSIONS, SMALL_BYTES, TREE_SESSIONS = 3, 30_000, 500
ROWS = [
    Row(f"{key}_{figure}", f"{label}: {what}", unit, ratio=2)
    for key, label in (("small", "A small session"), ("tree", f"A tree of {TREE_SESSIONS}"))
    for figure, what, unit in (
        ("answer", "until the answer", "ms"),
        ("cpu", "CPU time, erasing included", "s"),
        ("written", "written, erasing included", "MB"),
    )
]


def deletions(server: Sessionyard, workload: Workload) -> Figures:
    """About as much is deleted whatever the size of the store."""
    by_fit = sorted(workload.sessions, key=lambda each: abs(each["totals"]["bytes"] - SMALL_BYTES))
    small = [_delete(server, session) for session in by_fit[:SMALL_SESSIONS]]
    tree = _delete(server, _add_tree(server))
    figures = {f"small_{name}": median(each[name] for each in small) for name in tree}
    return figures | {f"tree_{name}": figure for name, figure in tree.items()}


def _add_tree(server: Sessionyard) -> Json:
    root = Transcript(server.home).prompt("Survey the orchard")
    for number in range(TREE_SESSIONS - 1):
        child = root.subagent(f"Count row {number}").bash("ls", "pear\nplum\n" * 50)
        root.hand_back(child.reply("Two kinds"), "Two kinds")
    root.reply("Done")
    server.http.post("/api/index").raise_for_status()
    server.wait_until_idle()
    return {"id": root.id}


def _delete(server: Sessionyard, session: Json) -> Figures:
    path, process = server.page_path(session), psutil.Process(server.process.pid)
    written = process.io_counters().write_chars  # its workers' bytes are added when they end
    with metered(process.pid) as cost:
        started = time.monotonic()
        assert server.http.post(f"{path}delete/", data={"last_copies": 0}).is_redirect
        answer = 1000 * (time.monotonic() - started)
        server.wait_until_idle()
        while "being erased" in server.text("/sources/"):  # too costly a page to ask for often
            server.wait_until_idle()
    written = process.io_counters().write_chars - written
    return {"answer": answer, "cpu": cost.cpu_seconds, "written": written / 1e6}


def measure(sessions: int) -> Figures:
    log(f"{sessions:,} sessions")
    workload = Workload.generated(sessions)
    with machine.scratch_home() as home:
        workload.copy_to(home)
        with Sessionyard(home) as server:
            server.wait_until(server.is_current)
            server.wait_until_idle()
            return deletions(server, workload)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.deleting", description=__doc__)
    parser.add_argument(
        "--sessions", type=int, default=100, help="in the smaller store (default: %(default)s)"
    )
    sessions = parser.parse_args().sessions
    machine.isolate_network()
    hardware = machine.description()
    small, large = measure(sessions), measure(100 * sessions)
    print(f"{hardware}.\n")
    print(table(ROWS, small, large, (f"{sessions:,} sessions", f"{100 * sessions:,} sessions")))


if __name__ == "__main__":
    main()
