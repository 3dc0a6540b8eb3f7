"""Drive agents through the API. The fixture `scripted` configures the scripted agent."""

import json
import re
import shutil
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.yard import Yard, until

COMMAND = [sys.executable, "-m", "agents_app.scripted_agent"]
CONFIG = f"""
[agents.scripted]
label = "Scripted agent"
command = {json.dumps(COMMAND)}

[agents.minimal]
command = {json.dumps([*COMMAND, "--minimal"])}
"""


def delegate(prompt, **arguments):
    """The directive that has the scripted agent, or the scripted model, call delegate_task."""
    given = {"description": "Helper", "prompt": prompt, **arguments}
    return f"CALL delegate_task {json.dumps(given)}"


class Driver:
    def __init__(self, yard, project, agent="scripted"):
        self.yard = yard
        self.project = project
        self.agent = agent
        self.server = None

    def configure(self, config):
        """Rewrite the config, which a running server applies at once."""
        self.yard.write_config(CONFIG + config)

    def serve(self, config=None):
        if config is not None:
            self.configure(config)
        self.server = self.yard.serve()
        return self.server

    def restart(self, number=signal.SIGTERM):
        self.server.stop(number)
        until(lambda: not self.processes())
        return self.serve()

    def post(self, path, expect=200, **body):
        response = (self.server or self.serve()).http.post(f"/api/sessions{path}", json=body)
        assert response.status_code == expect, response.text
        return response.json()

    def start(self, prompt, **fields):
        """The new session's id. Unless told otherwise, it may do anything."""
        defaults = {"agent": self.agent, "cwd": str(self.project), "permissions": "allow"}
        return self.post("", prompt=prompt, **defaults | fields)["id"]

    def act(self, session_id, action, expect=200, **body):
        return self.post(f"/{session_id}/{action}", expect, **body)

    def delete(self, session_id):
        assert self.server.http.post(f"/sessions/{session_id}/delete/").is_redirect

    def session(self, session_id):
        return self.server.session(session_id)

    def wait(self, session_id, phase, timeout=60):
        """Wait for this status or activity, and fail if the session ends in another way first."""

        def reached():
            session = self.session(session_id)
            if phase in (session["status"], session["activity"]):
                return session
            assert session["status"] in ("active", "paused"), session["evidence"]
            return None

        return until(reached, timeout)

    def child(self, session_id, number=0):
        return until(lambda: self.session(session_id)["children"][number:], 60)[0]

    def texts(self, session_id, kind="reply"):
        return [each["text"] for each in self.server.messages(session_id) if each["kind"] == kind]

    def request(self, session_id):
        return until(lambda: self.session(session_id)["pending_permissions"], 60)[0]

    def choose(self, session_id, kind, **body):
        request = self.request(session_id)
        option = next(each["id"] for each in request["options"] if each["kind"] == kind)
        return self.act(session_id, f"permissions/{request['id']}", option_id=option, **body)

    def streamed(self, session_id):
        """All that has come over ACP, whether or not it is in the transcript yet."""
        *lines, _ = (self.yard.own / "journal" / f"{session_id}.jsonl").read_bytes().split(b"\n")
        records = [json.loads(line) for line in lines if line.startswith(b'{"type":"streamed"')]
        return "".join(record["text"] for record in records)

    def wait_for_chunk(self, session_id, text="chunk1"):
        until(lambda: text in self.streamed(session_id), 60)

    def cards(self, session_id):
        """The children that the session's page shows at each call that has any."""
        page = self.server.http.get(f"/sessions/{session_id}/").text
        calls = re.findall(r'id="call--?\d+">((?:\s*<a class="subagent".*?</a>)+)', page, re.DOTALL)
        return [re.findall(r'href="/sessions/(\w+)/"', call) for call in calls]

    def processes(self, name=None):
        """Whatever runs with the yard's home, apart from servers, their helpers and the tests."""
        servers = {server.process.pid for server in self.yard.servers}
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if process.pid in servers or process.environ().get("HOME") != str(self.yard.home):
                    continue
                is_helper = process.ppid() in servers and _is_server_helper(process)
                if not is_helper and name in (None, process.name()):
                    found.append(process)
        return found


def _is_server_helper(child):
    """Whether a server's child is an index worker, or git running for a bundle.

    Between fork and exec, git still has the server's name.
    """
    exports = child.name() in ("git", "sessionyard")
    return exports or "sessions_app" in str(child.cmdline())


def receive_until(socket, wanted, session_id=None):
    """The events up to and including the first of this type, optionally for one session."""
    events = []
    while True:
        events.append(json.loads(socket.recv(60)))
        if events[-1]["type"] == wanted and session_id in (None, events[-1]["session_id"]):
            return events


@pytest.fixture
def scripted(yard):
    """A Driver with the agents `scripted` and `minimal`. It serves when first used."""
    project = yard.home / "project"
    project.mkdir()
    yard.write_config(CONFIG)
    return Driver(yard, project)


@pytest.fixture(scope="session")
def lasting_driver(tmp_path_factory):
    yard = Yard(tmp_path_factory.mktemp("lasting"))
    driver = Driver(yard, yard.home / "project")
    driver.serve("")
    yield driver
    yard.close()


@pytest.fixture
def driver(lasting_driver):
    """Like `scripted`, but on a server that tests share, which saves seconds. Do not stop it."""
    lasting_driver.project.mkdir()
    lasting_driver.configure("")
    server = lasting_driver.server
    logged = server.log.stat().st_size
    yield lasting_driver
    sessions = sorted(server.sessions(), key=lambda session: session["depth"])
    for session in sessions:
        lasting_driver.act(session["id"], "cancel")
    for root in (session for session in sessions if session["depth"] == 0):
        lasting_driver.delete(root["id"])
    shutil.rmtree(lasting_driver.project)
    assert server.log.read_bytes()[logged:].decode() == ""


def each_of(*agents):
    return pytest.mark.parametrize("real", agents, indirect=True)


@pytest.fixture
def real(request, yard, real_agents):
    """A Driver of the real agent that `each_of` names."""
    yard.write_config(CONFIG)
    return Driver(yard, real_agents.repository, request.param)
