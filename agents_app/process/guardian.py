"""Finds and ends what an agent started, even after the server has been killed.

Agents run commands outside their process group. Each agent therefore runs below a session leader
of its own (see `subreaper`), and its environment holds a mark that its commands inherit. Run as a
program, this module waits until the server's end of its stdin closes, and then ends them all.
"""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

import psutil

_GRACE_SECONDS = 1.5


def find_processes(
    variable: str, mark: str | None, leaders: Collection[int]
) -> set[psutil.Process]:
    """Processes with the mark (any, for None) or in a leader's session, and their descendants.

    The leaders are left out: they must keep adopting orphans until the rest have been ended, and
    then exit by themselves.
    """
    own_start = psutil.Process().create_time()
    parents: dict[psutil.Process, int] = {}
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.create_time() < own_start - 1:
                continue
            parents[process] = process.ppid()
            if os.getsid(pid) in leaders or _is_marked(process, variable, mark):
                found.add(process)
    generation = found
    while generation:
        pids = {process.pid for process in generation}
        generation = {process for process, parent in parents.items() if parent in pids} - found
        found = found | generation
    return alive(process for process in found if process.pid not in leaders)


def _is_marked(process: psutil.Process, variable: str, mark: str | None) -> bool:
    value = process.environ().get(variable)
    return value is not None and mark in (None, value)


def alive(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    living = set()
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.add(process)
    return living


def terminate_all(find: Callable[[], set[psutil.Process]]) -> set[psutil.Process]:
    """Terminate, then kill, what is found and what it starts meanwhile. Returns the survivors."""
    remaining = find()
    for send in (psutil.Process.terminate, psutil.Process.kill, psutil.Process.kill):
        if not remaining:
            break
        for process in remaining:
            with suppress(psutil.Error):
                send(process)
        deadline = time.monotonic() + _GRACE_SECONDS
        while alive(remaining) and time.monotonic() < deadline:
            time.sleep(0.02)
        remaining = alive(remaining) | find()
    return remaining


class Guardian:
    """The server's handle on the guardian process, which runs while any agent does."""

    _shared: "Guardian | None" = None

    def __init__(self) -> None:
        # A name of its own, so that a Sessionyard run by an agent adds a mark and replaces none.
        self.variable = f"SESSIONYARD_RUN_{secrets.token_hex(6)}"
        self._leaders: dict[str, int | None] = {}
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, self.variable],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            start_new_session=True,
        )

    @classmethod
    def acquire(cls, mark: str) -> "Guardian":
        """Register a mark with the shared guardian, starting one if necessary."""
        guardian = cls._shared
        if guardian is None or not guardian._leaders or guardian._process.poll() is not None:
            guardian = cls._shared = cls()
        guardian._leaders[mark] = None
        return guardian

    def watch(self, mark: str, leader: int) -> None:
        self._leaders[mark] = leader
        self._send_leaders()

    def release(self, mark: str) -> bool:
        """Unregister a mark. If it was the last, return True: the caller must call `shut_down`."""
        del self._leaders[mark]
        self._send_leaders()
        return not self._leaders

    def shut_down(self) -> None:
        """Blocks until it has exited."""
        self._process.terminate()
        self._process.communicate()

    def _send_leaders(self) -> None:
        assert self._process.stdin
        line = " ".join(str(pid) for pid in self._leaders.values() if pid)
        with suppress(OSError):
            self._process.stdin.write(f"{line}\n".encode())


def main() -> None:
    leaders: set[int] = set()
    for line in sys.stdin:
        leaders = set(map(int, line.split()))
    terminate_all(lambda: find_processes(sys.argv[1], None, leaders))


if __name__ == "__main__":
    main()
