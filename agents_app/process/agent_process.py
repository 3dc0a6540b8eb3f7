"""One agent's process: launching it under the guardian, and ending all that it started."""

import asyncio
import errno
import os
import secrets
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import psutil

from agents_app.background import spawn
from agents_app.process import guardian, subreaper
from sessions_app.core.errors import Conflict

T = TypeVar("T")

MAX_MESSAGE_BYTES = 64 * 2**20
_STDERR_BYTES = 16_000
_EXIT_SECONDS = 2
_NAMES_REPORTED = 8
_threads = ThreadPoolExecutor(16, "agent-ending")
_live_agents: set["AgentProcess"] = set()


class AgentFailure(Conflict):
    """The agent cannot continue. The message says why."""


class _Pipes(asyncio.SubprocessProtocol):
    """asyncio's own Process waits for the pipes to close, which a left-over command prevents."""

    def __init__(self) -> None:
        self.stdout = asyncio.StreamReader(MAX_MESSAGE_BYTES)
        self.stderr = bytearray()
        self.subreaper_exited = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        if pipe := transport.get_pipe_transport(1):
            self.stdout.set_transport(pipe)  # for back-pressure

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 1:
            self.stdout.feed_data(data)
        else:
            self.stderr += data
            del self.stderr[:-_STDERR_BYTES]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.stdout.feed_eof()

    def process_exited(self) -> None:
        self.subreaper_exited.set()


class AgentProcess:
    """Call `end` even if it was never launched: a set-up command may have used `environment`."""

    def __init__(self, extra_environment: Mapping[str, str]) -> None:
        self._mark = secrets.token_hex(8)
        self._guardian = guardian.Guardian.acquire(self._mark)
        self._pipes = _Pipes()
        self._transport: asyncio.SubprocessTransport | None = None
        self._leaders: list[int] = []  # the subreaper, once it runs
        self._seen: dict[psutil.Process, str] = {}
        self.environment = {**os.environ, **extra_environment, self._guardian.variable: self._mark}
        self.environment.pop("SESSIONYARD_TOKEN", None)
        self.stdout = self._pipes.stdout
        self.exited = asyncio.Event()
        self.exit_code: int | None = None
        self.pid = 0
        _live_agents.add(self)

    async def launch(self, command: Sequence[str], cwd: str) -> None:
        """Start the command, whose program is an absolute path, below a subreaper."""
        loop, reports = asyncio.get_running_loop(), asyncio.StreamReader()
        reading, writing = os.pipe()
        try:
            await loop.connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reports), os.fdopen(reading, "rb")
            )
            self._transport, _ = await loop.subprocess_exec(
                lambda: self._pipes,
                *(sys.executable, "-I", "-S", subreaper.__file__, str(writing), *command),
                cwd=cwd,
                env=self.environment | {"PWD": cwd},
                start_new_session=True,
                pass_fds=[writing],
            )
        except OSError as error:
            raise AgentFailure(f"Cannot run {command[0]}: {error.strerror}") from None
        finally:
            os.close(writing)
        self._leaders = [self._transport.get_pid()]
        self._guardian.watch(self._mark, self._transport.get_pid())
        started = int(await reports.readline() or -errno.ECHILD)
        spawn(self._await_exit(reports))
        if started < 0:
            raise AgentFailure(f"Cannot run {command[0]}: {os.strerror(-started)}")
        self.pid = started

    async def _await_exit(self, reports: asyncio.StreamReader) -> None:
        # Without a report, the subreaper itself was killed, and the agent counts as lost.
        self.exit_code = int(await reports.readline() or -signal.SIGKILL)
        self.exited.set()

    def write(self, data: bytes) -> None:
        stdin = self._transport and self._transport.get_pipe_transport(0)
        if not isinstance(stdin, asyncio.WriteTransport) or stdin.is_closing():
            raise ConnectionError("The agent's stdin is closed")
        stdin.write(data)

    def stop_reading(self) -> None:
        if self._transport and (pipe := self._transport.get_pipe_transport(1)):
            pipe.close()

    def log(self, line: str) -> None:
        """Add a line to the captured stderr."""
        self._pipes.pipe_data_received(2, f"{line}\n".encode())

    @property
    def stderr(self) -> str:
        return self._pipes.stderr.decode(errors="replace").replace("\0", "")

    def describe_exit(self) -> str:
        code = self.exit_code
        if code is None:
            return "closed its output"
        if code < 0:
            return f"was ended by signal {-code} ({signal.strsignal(-code)})"
        return f"exited with status {code}"

    async def snapshot_processes(self) -> None:
        """Remember the current descendants, which are harder to find once the agent has exited."""
        await _in_thread(self._find)

    async def end(self) -> str:
        """Close stdin, wait briefly, terminate what remains, and report what exited or survived."""
        await self.snapshot_processes()
        if self._transport and (stdin := self._transport.get_pipe_transport(0)):
            stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.exited.wait(), _EXIT_SECONDS)
        survivors = await _in_thread(lambda: guardian.terminate_all(self._find))
        if self._transport:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._pipes.subreaper_exited.wait(), _EXIT_SECONDS)
            self._transport.close()
        _live_agents.discard(self)
        if self._guardian.release(self._mark):
            await _in_thread(self._guardian.shut_down)
        if survivors:
            return f"Could not end {self._describe(list(survivors))}."
        return f"Exited: {self._describe(list(self._seen))}." if self._seen else ""

    def _find(self) -> set[psutil.Process]:
        for process in guardian.find_processes(self._guardian.variable, self._mark, self._leaders):
            with suppress(psutil.Error):
                self._seen[process] = process.name()
        return guardian.alive(list(self._seen))

    def _describe(self, processes: list[psutil.Process]) -> str:
        names = [f"{self._seen[p]} ({p.pid})" for p in sorted(processes, key=lambda p: p.pid)]
        more = len(names) - _NAMES_REPORTED
        return ", ".join(names[:_NAMES_REPORTED]) + (f" and {more} more" if more > 0 else "")


def driven_processes() -> set[psutil.Process]:
    """All live processes of all driven sessions: agents, their commands, and set-up commands.

    It reads the process table, so call it from a thread.
    """
    leaders: dict[str, list[int]] = {}
    for each in _live_agents.copy():
        leaders.setdefault(each._guardian.variable, []).extend(each._leaders)
    return {
        process
        for variable, pids in leaders.items()
        for process in guardian.find_processes(variable, None, pids)
    }


async def _in_thread(function: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads, function)
