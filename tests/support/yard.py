"""Run Sessionyard as a user does, in a scratch home with a clean environment."""

import io
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import httpx
import pytest
from django.db import connection
from websockets.sync.client import connect

from sessions_app.core import paths
from sessionyard import cli

CHECKOUT = Path(__file__).parents[2]
COMMAND = str(Path(sys.executable).with_name("sessionyard"))
# Read before any test's environment is emptied.
OUTER_ENVIRONMENT = dict(os.environ)


def until(condition, timeout=30):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(0.03)
    return value


def require(found, why):
    """Skip where a program is missing; CI installs them all, so there it is a failure."""
    if not found:
        (pytest.fail if OUTER_ENVIRONMENT.get("SESSIONYARD_NO_SKIPS") else pytest.skip)(why)
    return found


class Server:
    def __init__(self, yard, *arguments, command=(COMMAND,), **popen):
        self.log = yard.folder / f"server-{len(yard.servers)}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *arguments],
                env=yard.env,
                cwd=yard.home,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                **popen,
            )
        self.http = httpx.Client(timeout=60, trust_env=False)
        yard.servers.append(self)
        assert select.select([self.process.stdout], [], [], 90)[0], "the server printed nothing"
        printed = self.process.stdout.readline()
        assert "?token=" in printed, self.log.read_text()
        self.login_url = printed.split()[-1]
        self.url, _, self.token = self.login_url.partition("/?token=")
        self.http.base_url = self.url
        self.http.headers["Authorization"] = f"Bearer {self.token}"

    def get(self, path, **params):
        response = self.http.get(path, params=params or None)
        assert response.status_code == 200, response.text
        return response.json()

    def session(self, reference):
        return self.get(f"/api/sessions/{reference}")

    def sessions(self):
        return self._paged("/api/sessions", "sessions")

    def messages(self, reference):
        return self._paged(f"/api/sessions/{reference}/messages", "messages")

    def search(self, query):
        return self.get("/api/search", q=query)["hits"]

    def events(self, after=None, **options):
        address = f"{self.url.replace('http', 'ws')}/api/events"
        return connect(
            address if after is None else f"{address}?after={after}",
            additional_headers={"Authorization": f"Bearer {self.token}"},
            proxy=None,
            **{"max_queue": None, **options},
        )

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        try:
            return self.process.wait(40)
        finally:
            self.process.kill()
            self.process.stdout.close()
            self.http.close()

    def _paged(self, address, name):
        found = []
        while address:
            page = self.get(address)
            found += page[name]
            address = page["next"]
        return found


class Yard:
    def __init__(self, folder):
        self.folder = folder
        self.home, self.bin = folder / "home", folder / "bin"
        self.home.mkdir(parents=True, exist_ok=True)
        self.bin.mkdir(exist_ok=True)
        self.own = self.home / ".openagents/sessionyard"
        self.env = {"HOME": str(self.home), "PATH": f"{self.bin}:/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.servers = []

    def copy_home(self, folder):
        shutil.copytree(folder, self.home, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for copied in (self.home, *self.home.rglob("*/")):
            copied.chmod(0o755)

    def write_config(self, toml):
        path = self.home / ".openagents/config/sessionyard.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(toml)

    def connect_index(self):
        """Point this process's ORM at the index of the home in the environment."""
        connection.close()
        connection.settings_dict["NAME"] = f"{paths.database().as_uri()}?mode=rw"

    def run(self, *arguments, check=True, cwd=None):
        """Call the command in this process, which saves the second that Python needs to start."""
        arguments = list(map(str, arguments))
        with (
            mock.patch.dict(os.environ, self.env, clear=True),
            chdir(cwd or self.home),
            redirect_stdout(io.TextIOWrapper(io.BytesIO(), write_through=True)) as stdout,
            redirect_stderr(io.StringIO()) as stderr,
        ):
            self.connect_index()
            with pytest.raises(SystemExit) as exited:
                cli.main(arguments)
            connection.close()
        code = exited.value.code or 0
        if isinstance(code, str):
            stderr.write(f"{code}\n")
            code = 1
        assert not (check and code), stderr.getvalue()
        printed = stdout.buffer.getvalue().decode()
        return subprocess.CompletedProcess(arguments, code, printed, stderr.getvalue())

    def run_process(self, *arguments, check=True, cwd=None, **options):
        """Run the installed command, for what only a process of its own can show."""
        done = subprocess.run(
            [COMMAND, *map(str, arguments)],
            env=self.env,
            cwd=cwd or self.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=200,
            **options,
        )
        assert not (check and done.returncode), done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def serve(self, *arguments, port=0, **popen):
        return Server(self, "--no-browser", "--port", str(port), *arguments, **popen)

    def close(self):
        for server in self.servers:
            server.stop()
            sys.stderr.write(server.log.read_text())
