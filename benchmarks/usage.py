"""Time `sessionyard usage` beside ccusage on the generated store. Needs Node.js and npm."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import machine
from benchmarks.measures import Figures
from benchmarks.report import Row, table
from benchmarks.workload import WORKSPACE, Workload, log

VERSION = "20.0.24"
_PREFIX = WORKSPACE / f"ccusage-{VERSION}"
_CCUSAGE = _PREFIX / "node_modules" / ".bin" / "ccusage"
ROWS = (
    Row("first", "First report, on a store that it has not seen", "s"),
    Row("later", "Each later report", "s"),
    Row("wrong_output", "Output tokens, difference from the true total", "", limit=0),
    Row("cost", "Total cost", "USD"),
)


def run_timed(command: list[str], home: Path) -> tuple[float, Any]:
    started, environment = time.monotonic(), {"HOME": str(home), "PATH": os.environ["PATH"]}
    printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    return time.monotonic() - started, json.loads(printed)


def time_reports(command: list[str], workload: Workload) -> tuple[Figures, Any]:
    with machine.scratch_home() as home:
        workload.copy_to(home)
        first, report = run_timed(command, home)
        later = median(run_timed(command, home)[0] for _ in range(5))
    return {"first": first, "later": later}, report


def main() -> None:
    if not _CCUSAGE.exists():
        log(f"Installing ccusage {VERSION} in {_PREFIX}")
        subprocess.run(["npm", "install", "--prefix", _PREFIX, f"ccusage@{VERSION}"], check=True)
    machine.isolate_network()
    hardware, workload = machine.description(), Workload.generated(1000, giant_mb=100)
    true_output = workload.total("output_tokens")

    theirs, report = time_reports([str(_CCUSAGE), "daily", "--json", "--offline"], workload)
    theirs["wrong_output"] = abs(report["totals"]["outputTokens"] - true_output)
    theirs["cost"] = report["totals"]["totalCost"]

    program = str(Path(sys.executable).with_name("sessionyard"))
    ours, rows = time_reports([program, "usage", "--json", "--since", "2000-01-01"], workload)
    ours["wrong_output"] = abs(sum(row["output_tokens"] for row in rows) - true_output)
    ours["cost"] = sum(row["cost_usd"] or 0 for row in rows)
    print(f"{hardware}.\n\n{table(ROWS, theirs, ours, (f'ccusage {VERSION}', 'Sessionyard'))}")


if __name__ == "__main__":
    main()
