"""What the benchmarks need of a program under test."""

import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import httpx

from benchmarks.accounting import cost_since_start
from benchmarks.store.calls import Json
from benchmarks.workload import Workload

# Told when a page's content reached the client (by time.monotonic), and that content.
Watcher = Callable[[float, str], None]


class Server(ABC):
    """Runs for the length of a `with` block. A session is an item of the store's manifest."""

    name: ClassVar[str]
    data_folder: ClassVar[str]
    history_path: ClassVar[str]  # what the list of sessions is drawn from
    search_paths: ClassVar[tuple[str, str]]  # over all output, and the search box's
    entry_selector: ClassVar[str]  # of an entry on a session's page
    environment: ClassVar[dict[str, str]]
    headers: ClassVar[dict[str, str]] = {}

    def __init__(self, home: Path) -> None:
        self.home = home
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url = self.login_url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(
            base_url=self.url, headers=self.headers, timeout=120, trust_env=False
        )

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def has_indexed(self, workload: Workload) -> bool:
        """Asked many times while the index is timed, so it must be cheap."""

    def has_listed(self, workload: Workload) -> bool:
        """Whether every session is listed with its totals, and its prose can be searched."""
        return self.has_indexed(workload)

    @abstractmethod
    def token_totals(self) -> dict[str, int]:
        """By the manifest's names."""

    @abstractmethod
    def has_read(self, session: Json) -> bool: ...

    @abstractmethod
    def finds(self, needle: Json) -> bool:
        """Whether a search for the word leads to the very session or subagent that holds it."""

    @abstractmethod
    def page_path(self, session: Json) -> str: ...

    @abstractmethod
    def following(self, session: Json, watcher: Watcher) -> AbstractContextManager[None]:
        """Keep up with a session as its open page does."""

    def set_up_for_daily_use(self) -> None:  # noqa: B027 (most programs need nothing)
        """What its manual tells a user to do once. Done before the server is started again."""

    def variables(self) -> dict[str, str]:
        basics = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        return basics | self.environment

    def __enter__(self) -> Self:
        command = self.command()
        self.started = time.monotonic()
        with (self.home / "server.log").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.home, env=self.variables(), stdout=log, stderr=log
            )
        return self

    def __exit__(self, *error: object) -> None:
        self.http.close()
        self.process.terminate()
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def text(self, path: str) -> str:
        return self.http.get(path).raise_for_status().text

    def json(self, path: str) -> Any:
        return self.http.get(path).raise_for_status().json()

    def timed(self, path: str) -> float:
        """Milliseconds until the whole answer has come."""
        start = time.monotonic()
        self.http.get(path).raise_for_status()
        return (time.monotonic() - start) * 1000

    def wait_until(self, ready: Callable[[], object], interval: float = 0.1) -> float:
        """Returns the seconds since the program was started."""
        deadline = time.monotonic() + 3600
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError, httpx.HTTPStatusError):
                if ready():
                    return time.monotonic() - self.started
            time.sleep(interval)
        log = (self.home / "server.log").read_text()[-2000:]
        raise RuntimeError(f"{self.name} exited or took over an hour:\n{log}")

    def wait_until_idle(self) -> None:
        """Wait for a second in which it uses under 5% of a core."""

        def is_idle() -> bool:
            before = cost_since_start(self.process.pid).cpu_seconds
            time.sleep(1)
            return cost_since_start(self.process.pid).cpu_seconds - before < 0.05

        self.wait_until(is_idle, interval=0)

    def disk_mb(self) -> float:
        files = (path for path in (self.home / self.data_folder).rglob("*") if path.is_file())
        return sum(path.stat().st_size for path in files) / 1e6
