"""A throwaway PostgreSQL and Redis on loopback, for a trial, the tests and the benchmark."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg
import redis
from psycopg import sql

from sessions_app.core.errors import Unavailable

_START_SECONDS = 60


def postgres_programs() -> Path | None:
    """Debian keeps them off the PATH."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max(
        (each.parent for each in installed), key=lambda at: float(at.parts[-2]), default=None
    )


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Service:
    def __init__(
        self, command: list[str], log: Path, probe: Callable[[], object], **options: Any
    ) -> None:
        self._command, self._log, self._probe, self._options = command, log, probe, options
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self._log.open("ab") as log:
            # In a session of its own, so that Ctrl+C stops the web server first.
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, start_new_session=True, **self._options
            )
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError, redis.RedisError):
                self._probe()
                return
            time.sleep(0.05)
        raise Unavailable(f"{self._command[0]} did not start: {self._log.read_text()[-1000:]}")

    def stop(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGINT)  # PostgreSQL then waits for no client
            self._process.wait()

    def kill(self) -> None:
        """As a power cut would, with all its processes."""
        assert self._process
        self._process.send_signal(signal.SIGSTOP)  # so that it starts no further one
        children = psutil.Process(self._process.pid).children(recursive=True)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self._process.kill()
        self._process.wait()
        while any(map(_is_alive, children)):
            time.sleep(0.01)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Services:
    """Both have passwords, since other users of this machine can reach loopback too."""

    def __init__(self, folder: Path) -> None:
        programs, redis_program = postgres_programs(), shutil.which("redis-server")
        if not (programs and redis_program):
            raise Unavailable(
                "A trial needs PostgreSQL's initdb and redis-server on the PATH. "
                "On Debian: apt-get install postgresql redis-server"
            )
        self._password, self._port, redis_port = secrets.token_hex(16), free_port(), free_port()
        self.redis_url = f"redis://:{self._password}@127.0.0.1:{redis_port}"
        (folder / "password").write_text(self._password)
        (folder / "redis.conf").write_text(
            f'bind 127.0.0.1\nport {redis_port}\nsave ""\nrequirepass {self._password}\n'
        )
        options = {"cwd": folder, "env": {"LC_ALL": "C"}, **_unprivileged(folder)}
        create = [str(programs / "initdb"), "--pgdata=data", "--username=sessionyard", "--no-sync"]
        create += ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8"]
        made = subprocess.run(create, capture_output=True, text=True, **options)
        if made.returncode:
            raise Unavailable(f"initdb failed: {made.stderr}")
        serve = [str(programs / "postgres"), "-D", "data", "-h", "127.0.0.1", "-k", ""]
        self.postgres = Service(
            [*serve, "-p", str(self._port)],
            folder / "postgres.log",
            lambda: psycopg.connect(self.database_url("postgres")).close(),
            **options,
        )
        self.redis = Service(
            [redis_program, "redis.conf"], folder / "redis.log", self._ping, **options
        )

    def _ping(self) -> None:
        with redis.Redis.from_url(self.redis_url) as client:
            client.ping()

    def database_url(self, name: str) -> str:
        return f"postgres://sessionyard:{self._password}@127.0.0.1:{self._port}/{name}"

    def new_server(self, name: str, url: str) -> dict[str, str]:
        """Create a database, and return the variables of a team server that uses it."""
        with psycopg.connect(self.database_url("postgres"), autocommit=True) as database:
            database.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return {
            "DATABASE_URL": self.database_url(name),
            "REDIS_URL": self.redis_url,
            "SESSIONYARD_SECRET_KEY": secrets.token_hex(32),
            "SESSIONYARD_URL": url,
        }


def _unprivileged(folder: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    user = pwd.getpwnam("nobody")
    for path in (folder, *folder.iterdir()):
        os.chown(path, user.pw_uid, user.pw_gid)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@contextmanager
def running_services() -> Iterator[Services]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sessionyard-trial-"))
        services = Services(Path(folder))
        for service in (services.postgres, services.redis):
            stack.callback(service.stop)
            service.start()
        yield services
