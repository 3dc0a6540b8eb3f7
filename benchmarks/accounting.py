"""CPU time and memory of a process with all its workers. Linux only."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_SAMPLE_SECONDS = 0.1


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    read_mb: float = 0
    peak_mb: float = 0  # resident, added up over the processes
    end_mb: float = 0


@contextmanager
def metered(pid: int) -> Iterator[Cost]:
    """The cost is filled in when the block ends."""
    cost, ended = Cost(), threading.Event()

    def sample() -> None:
        while not ended.wait(_SAMPLE_SECONDS):
            cost.peak_mb = max(cost.peak_mb, cost_since_start(pid).end_mb)

    before, start = cost_since_start(pid), time.monotonic()
    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield cost
    finally:
        ended.set()
        sampler.join()
    after = cost_since_start(pid)
    cost.seconds = time.monotonic() - start
    cost.cpu_seconds = after.cpu_seconds - before.cpu_seconds
    cost.read_mb = after.read_mb - before.read_mb
    cost.end_mb = after.end_mb
    cost.peak_mb = max(cost.peak_mb, after.end_mb)


def cost_since_start(pid: int) -> Cost:
    """Since the process started. Workers that have ended count in CPU time and bytes read."""
    cost = Cost()
    for member in _family(pid):
        with suppress(OSError):
            fields = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
            cost.cpu_seconds += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
            cost.end_mb += int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6
            cost.read_mb += int(Path(f"/proc/{member}/io").read_text().split()[1]) / 1e6
    return cost


def own_cpu_seconds(pid: int) -> float:
    """Since the process started, without its workers."""
    return sum(psutil.Process(pid).cpu_times()[:2])


def _family(pid: int) -> list[int]:
    # psutil would read every process on the machine for each sample, on a core that is needed.
    members = [pid]
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                members += _family(int(child))
    return members
