"""Where the benchmarks run: cut off from the network, in a scratch home."""

import os
import platform
import socket
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.workload import WORKSPACE

_LOOPBACK_ONLY = WORKSPACE.parent / "tests" / "support" / "loopback_only.sh"


def isolate_network() -> None:
    """Start this command again in a network namespace that has only loopback."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp("bash", ["bash", str(_LOOPBACK_ONLY), sys.executable, *sys.orig_argv[1:]])


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Beside the stores, since /tmp may be in memory."""
    WORKSPACE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="home-", dir=WORKSPACE) as folder:
        yield Path(folder)


def description() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"load average {os.getloadavg()[0]:.1f} at the start"
    )
