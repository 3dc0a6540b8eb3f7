"""Measure Sessionyard and agentsview on one generated store, against the target ratios.

Needs Linux, Chromium, iproute2, and root or user namespaces. Each program gets its own copy of
the store, an empty environment and no network. CPU time and memory include its workers. Sizes
are in MB of 10^6 bytes, times are medians, and the page cache is warm.
"""

import argparse
from pathlib import Path

from benchmarks import agentsview, machine, measures
from benchmarks.measures import AFTER_RESTART, Effort, Figures
from benchmarks.report import Row, table
from benchmarks.server import Server
from benchmarks.sessionyard import Sessionyard
from benchmarks.store.other_formats import STORES
from benchmarks.workload import Workload, log

ROWS = (
    Row("first_page", "Cold start to a page with the newest sessions", "s", ratio=1 / 15),
    Row("listed", "Every session listed with totals, and prose searchable", "s", ratio=0.1),
    Row("index_wall", "Full index, wall time", "s", ratio=0.16),
    Row("index_cpu", "Full index, CPU time", "s", ratio=0.28),
    Row("serial_share", "Share of that CPU time outside worker processes", "%", limit=15),
    Row("wrong_totals", "Token totals that are wrong, of 4", "", limit=0),
    Row("disk", "Disk, archive included", "MB", ratio=0.57),
    Row("append_median", "Append to the open page, median", "ms", ratio=0.025),
    Row("append_worst", "Append to the open page, worst", "ms", ratio=0.04),
    Row("giant_cpu", "CPU to follow the giant session", "% of a core", ratio=0.1),
    Row("giant_append_worst", "Append to the giant session, worst", "ms"),
    Row("giant_on_screen", "The giant session on screen in Chromium", "ms", ratio=1 / 3),
    Row("history", "History page", "ms", ratio=1),
    Row("rare_word", "Search for a rare word, over all output", "ms", ratio=1 / 10),
    Row("rare_word_box", "The same in the search box (agentsview's skips output)", "ms"),
    Row("missed_needles", "Needles not found, of 40", "", limit=0),
    Row("common_word", "Search for a common word", "ms", ratio=1),
    Row("idle_memory", "Idle memory, after a restart", "MB", ratio=0.62),
    Row("indexed_memory", "Idle memory, straight after the full index", "MB"),
    Row("idle_cpu", "Idle CPU", "% of a core", ratio=1),
    Row("index_memory", "Peak memory while indexing", "MB", ratio=0.97),
)


def measure(program: type[Server], workload: Workload, names: list[str], effort: Effort) -> Figures:
    with machine.scratch_home() as home:
        workload.copy_to(home)
        log(f"{program.name}: index")
        with program(home) as server:
            figures = measures.cold_index(server, workload)
        figures["disk"] = server.disk_mb()
        server.set_up_for_daily_use()
        with program(home) as server:
            server.wait_until(lambda: server.has_indexed(workload))
            for name, take in AFTER_RESTART.items():
                if name in names:
                    log(f"{program.name}: {name}")
                    server.wait_until_idle()
                    figures |= take(server, workload, effort)
    return figures


def main() -> None:
    options = _options()
    if not options.alone:
        agentsview.install()
    machine.isolate_network()
    hardware = machine.description()
    if options.store:
        workload = Workload(options.store)
    else:
        workload = Workload.generated(options.sessions, options.giant, options.agent)
    names = options.measures or (["history"] if options.agent else list(AFTER_RESTART))
    plan = (workload, names, measures.QUICK if options.quick else measures.FULL)
    ours = measure(Sessionyard, *plan)
    theirs = {} if options.alone else measure(agentsview.Agentsview, *plan)

    giant_mb = workload.giant["totals"]["bytes"] / 1e6 if workload.giant else 0
    print(f"{len(workload.sessions):,} sessions ({workload.total('bytes') / 1e6:,.0f} MB)", end="")
    print(f" and a giant of {giant_mb:.0f} MB." if giant_mb else ".", f"{hardware}.\n")
    print(table(ROWS, theirs, ours, (f"agentsview {agentsview.VERSION}", Sessionyard.name)))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    add = parser.add_argument
    add("--store", type=Path, help="use this store, made by `python -m benchmarks.store`")
    add("--sessions", type=int, default=1000, help="or one of this many (default: %(default)s)")
    add("--giant", type=int, default=100, metavar="MB", help="with a giant (default: %(default)s)")
    add("--agent", choices=STORES, help="in this agent's format, for the index and the list")
    add("--alone", action="store_true", help="measure only Sessionyard")
    add("--quick", action="store_true", help="idle and append for a shorter time")
    add(
        "--measures",
        nargs="+",
        choices=["index", *AFTER_RESTART],
        help="take only these; the index is always measured, since the others need it",
    )
    return parser.parse_args()


if __name__ == "__main__":
    main()
