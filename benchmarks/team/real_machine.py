"""A real machine's first upload, beside agentsview's, and the time from its file to a page."""

import json
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import agentsview
from benchmarks.team.cluster import COMMAND, Cluster, Member
from benchmarks.workload import WORKSPACE, Workload

_SHARED = "/home/dev/src/shop-api"


def _environment(home: Path) -> dict[str, str]:
    return {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}


def _timed(command: list[str], environment: dict[str, str]) -> float:
    start = time.monotonic()
    subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    return time.monotonic() - start


def agentsview_upload(cluster: Cluster, workload: Workload, home: Path) -> float:
    """Seconds for `pg push`, once its own index is complete."""
    workload.copy_to(home)
    agentsview.Agentsview(home).http.close()  # it writes the config that keeps all tool output
    url = cluster.services.new_server("agentsview", "")["DATABASE_URL"]
    with (home / ".agentsview/config.toml").open("a") as config:
        config.write(f'[pg]\nurl = "{url}?sslmode=disable"\nmachine_name = "laptop"\n')
    program = str(WORKSPACE / f"agentsview-{agentsview.VERSION}/bin/agentsview")
    environment = _environment(home) | agentsview.Agentsview.environment
    environment["AGENTSVIEW_NO_DAEMON"] = "1"
    _timed([program, "sync"], environment)
    return _timed([program, "pg", "push", "--no-vectors"], environment)


@contextmanager
def uploaded(cluster: Cluster, workload: Workload, home: Path) -> Iterator[float]:
    """Gives the seconds from the start of `serve`, with a complete index, until all is stored."""
    workload.copy_to(home)
    code = cluster.member("owner").secret("code")
    join = ["team", "join", cluster.url, "--code", code, "--share", _SHARED]
    _timed([*COMMAND, *join], _environment(home))  # it indexes first
    state, start = home / ".openagents/sessionyard/team/link.json", time.monotonic()
    serve = [*COMMAND, "--no-browser", "--port", "0"]
    with subprocess.Popen(serve, env=_environment(home), stdout=subprocess.DEVNULL) as server:
        try:
            while not (state.exists() and json.loads(state.read_text())["waiting"] == 0):
                assert server.poll() is None and time.monotonic() < start + 3600
                time.sleep(0.05)
            assert not json.loads(state.read_text())["refused"]
            yield time.monotonic() - start
        finally:
            server.terminate()


def append_times(viewer: Member, workload: Workload, home: Path, count: int) -> list[float]:
    """Milliseconds from a line in the agent's file to a teammate's page on another process."""
    candidates = [each for each in workload.sessions if each["cwd"] == _SHARED]
    chosen = candidates[len(candidates) // 2]
    path = home / chosen["path"]
    records = map(json.loads, path.read_text().splitlines())
    last = [each for each in records if each["type"] == "assistant"][-1]
    times = []
    with viewer.socket("/live/", page="session", session=_id(viewer, chosen["id"])) as page:

        def wait_for(text: str) -> None:
            received = ""
            while not (text in received and received.endswith("\n")):
                received += page.recv(60)
                if received.endswith("\n"):
                    page.send("ack")

        wait_for("")
        for _ in range(count):
            marker = str(uuid.uuid4())
            message = last["message"] | {
                "id": marker,
                "content": [{"type": "text", "text": marker}],
            }
            last |= {"parentUuid": last["uuid"], "uuid": marker, "message": message}
            last["timestamp"] = datetime.now(UTC).isoformat()
            start = time.monotonic()
            with path.open("a") as file:
                file.write(json.dumps(last) + "\n")
            wait_for(marker)
            times.append((time.monotonic() - start) * 1000)
            time.sleep(0.3)
    return times


def _id(viewer: Member, native_id: str) -> str:
    return str(viewer.get(f"/api/sessions/{native_id}")["id"])
