"""A team server of two web processes, and members who call it."""

import hashlib
import secrets
import select
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import httpx
import psycopg
from websockets.sync.client import ClientConnection, connect

from sessionyard.team.services import Services, free_port, running_services

COMMAND = [sys.executable, "-m", "sessionyard"]


class WebProcess:
    def __init__(self, environment: dict[str, str], folder: Path, port: int) -> None:
        self._environment, self.port = environment, port
        self.url, self.log = f"http://127.0.0.1:{port}", folder / f"web-{port}.log"

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "team", "serve", "--port", str(self.port)],
                env=self._environment,
                cwd=self.log.parent,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def wait_until_ready(self) -> None:
        assert self.process.stdout
        with self.process.stdout as printed:
            is_ready = select.select([printed], [], [], 120)[0] and printed.readline()
        assert is_ready, self.log.read_text()

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Cluster:
    def __init__(self, services: Services, folder: Path) -> None:
        self.services, self.folder = services, folder
        ports = free_port(), free_port()
        self.url = f"http://127.0.0.1:{ports[0]}"
        self.environment = services.new_server("team", self.url)
        self.environment |= {"HOME": str(folder), "TMPDIR": str(folder), "LANG": "C.UTF-8"}
        self.webs = [WebProcess(self.environment, folder, port) for port in ports]
        self.members: list[Member] = []

    def run(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        command, environment = [*COMMAND, "team", *arguments], self.environment | variables
        return subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def sql(self, statement: str, *values: object) -> list[Any]:
        with psycopg.connect(self.environment["DATABASE_URL"], autocommit=True) as database:
            cursor = database.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else []

    def member(self, role: str) -> "Member":
        """Written straight to the database, since `team invite` takes seconds to start."""
        name = f"{role}-{len(self.members) + 1}"
        [(user_id,)] = self.sql(
            "INSERT INTO auth_user (username, password, first_name, last_name, email, is_staff,"
            " is_superuser, is_active, date_joined)"
            " VALUES (%s, '!', '', '', '', false, false, true, now()) RETURNING id",
            name,
        )
        self.members.append(Member(self, user_id, name))
        return self.members[-1]


class Member:
    """Reads from the second web process, while machines send to the first."""

    def __init__(self, cluster: Cluster, user_id: int, name: str) -> None:
        self.cluster, self.id, self.name = cluster, user_id, name
        self.url, self.token = cluster.webs[1].url, self.secret("token")
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(
            base_url=self.url, headers=self.headers, timeout=60, trust_env=False
        )

    def secret(self, kind: str) -> str:
        secret = secrets.token_hex(24)
        self.cluster.sql(
            "INSERT INTO team_app_secret (user_id, kind, digest, created_at)"
            " VALUES (%s, %s, %s, now())",
            *(self.id, kind, hashlib.sha256(secret.encode()).hexdigest()),
        )
        return secret

    def get(self, path: str, **parameters: object) -> Any:
        response = self.http.get(path, params=parameters or None)
        assert response.status_code == 200, response.text
        return response.json()

    def sessions(self) -> list[Any]:
        return self.get("/api/sessions", limit=1000)["sessions"]

    def messages(self, reference: str) -> list[Any]:
        return self.get(f"/api/sessions/{reference}/messages", limit=1000)["messages"]

    def search(self, query: str) -> list[Any]:
        return self.get("/api/search", q=query)["hits"]

    def socket(self, path: str, **parameters: object) -> ClientConnection:
        address = f"ws{self.url.removeprefix('http')}{path}?{urlencode(parameters)}"
        options = {"proxy": None, "max_queue": None, "max_size": None, "close_timeout": 1}
        return connect(address, additional_headers=self.headers, **options)


@contextmanager
def running_cluster(folder: Path) -> Iterator[Cluster]:
    with running_services() as services:
        cluster = Cluster(services, folder)
        for web in cluster.webs:
            web.start()
        try:
            for web in cluster.webs:
                web.wait_until_ready()
            yield cluster
        finally:
            for member in cluster.members:
                member.http.close()
            for web in cluster.webs:
                web.stop()
