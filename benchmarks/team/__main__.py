"""Measure the team server: python -m benchmarks.team [--machines N] [--sessions N]."""

import statistics
import time
from argparse import ArgumentParser

from benchmarks import agentsview, machine
from benchmarks.team import real_machine
from benchmarks.team.cluster import running_cluster
from benchmarks.team.load import LONG_SESSION_CALLS, Load
from benchmarks.workload import Workload, log

_SAMPLES = 20
_APPENDS = 30


def _report(name: str, times: list[float]) -> None:
    high = statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"| {name} | {statistics.median(times):,.0f} ms | {high:,.0f} ms |", flush=True)


def _time_pages(load: Load) -> None:
    long_page = f"/sessions/{load.long_session()}/"
    pages = {
        "History": (["/sessions/"] * _SAMPLES, "row-title"),
        "Now": (["/"] * _SAMPLES, "Running"),
        "A session page": ([f"/sessions/{s}/" for s in load.visible[:_SAMPLES]], "Bash"),
        f"A session page, {LONG_SESSION_CALLS} calls": ([long_page] * _SAMPLES, "Bash"),
        "A rare word": ([f"/search/?q={word}" for word in load.rare_words[:_SAMPLES]], "<mark>"),
        "Usage, 30 days": (["/usage/"] * 3, "By person"),
    }
    print("| Measure | Median | 95th percentile |\n|---|---|---|")
    for name, (paths, expected) in pages.items():
        load.timed(paths[:1], expected)  # templates are compiled on first use
        _report(name, load.timed(paths, expected))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=50)
    parser.add_argument("--sessions", type=int, default=20_000)
    parser.add_argument("--store", type=int, default=100, help="sessions on the real machine")
    options = parser.parse_args()
    agentsview.install()
    workload = Workload.generated(options.store, giant_mb=0)
    machine.isolate_network()
    print(machine.description())
    with machine.scratch_home() as folder, running_cluster(folder) as cluster:
        log("Uploading from a real machine")
        with real_machine.uploaded(cluster, workload, folder / "machine") as seconds:
            size = f"{options.store} sessions, {workload.total('bytes') / 1e6:.0f} MB"
            print(f"First upload of {size}: {seconds:.1f} s", flush=True)
            load, start = Load(cluster, options.machines), time.monotonic()
            load.fill(options.sessions)
            seconds = time.monotonic() - start
            cluster.sql("ANALYZE")  # as autovacuum would within a minute
            [(sessions, entries, disk)] = cluster.sql(
                "SELECT (SELECT count(*) FROM team_session), (SELECT count(*) FROM team_entry),"
                " pg_database_size(current_database())"
            )
            print(f"{options.machines} simulated machines sent their sessions in {seconds:.0f} s")
            print(f"Stored: {sessions:,} sessions, {entries:,} entries, {disk / 1e6:.0f} MB")
            with load.working():
                _time_pages(load)
                times = real_machine.append_times(
                    load.viewer, workload, folder / "machine", _APPENDS
                )
                _report("Append to a teammate's page", times)
        seconds = real_machine.agentsview_upload(cluster, workload, folder / "agentsview")
        print(f"agentsview pg push of the same {size}: {seconds:.1f} s")


if __name__ == "__main__":
    main()
