"""What a machine does by itself. None of it needs the team extra."""

import asyncio
import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path

import pytest

from sessions_app.models import Session
from team_app import protocol
from team_app.machine import control
from team_app.machine.membership import Membership
from team_app.machine.projects import remote_name
from team_app.machine.sender import Sender
from tests.support.claude_store import Transcript

MEMBER = Membership(url="", user="owner", machine="laptop", credential="c", salt="s")


@pytest.mark.parametrize(
    "address",
    [
        "git@git.example.com:Team/shop.git",
        "ssh://git@git.example.com:2222/team/shop",
        "https://dev:pass/w@rd@git.example.com/team/shop.git/",
    ],
)
def test_each_spelling_of_a_remote_is_one_project(address):
    assert remote_name(address, Path("/src/shop")) == "git.example.com/team/shop"


def test_joining_refuses_plain_http_and_an_unknown_folder(yard):
    def join(*arguments):
        return yard.run("team", "join", *arguments, "--code", "x", "--dry-run", check=False).stderr

    assert "refused except on loopback" in join("http://yard.example.com")
    assert "is not a server's address" in join("yard.example.com")
    assert "cannot be shared" in join("https://yard.example.com", "--share", "no-such-folder")


def test_a_machine_that_did_not_allow_control_refuses_a_command():
    outcome = asyncio.run(control.carry_out(MEMBER, protocol.Command(1, "id", "cancel", {})))

    assert outcome.status == 403


class RecordingServer:
    def __init__(self, refused_title=""):
        self.batches, self._refused_title = [], refused_title

    def post(self, request):
        request = protocol.decode_request(protocol.encode(request))
        answer = Future()
        if isinstance(request, protocol.Hello):
            answer.set_result(protocol.Holdings({}, {}))
        elif isinstance(request, protocol.Ask):
            answer.set_result(protocol.Inventory())
        elif any(each.header.title == self._refused_title for each in request.sessions):
            answer.set_result(protocol.Refusal("No."))
        else:
            self.batches.append(request)
            answer.set_result(protocol.Ack())
        return answer

    def receive_everything(self):
        sender = Sender(MEMBER, self.post, lambda: None)
        sender.greet()
        sender.compare()
        while sender.waiting:
            sender.send_next()
        return sender


def test_an_append_sends_only_the_new_entry(yard, indexed):
    transcript = Transcript(yard.home).prompt("Prune")
    for number in range(30):
        transcript.bash(f"echo {number}")
    indexed()
    server = RecordingServer()
    sender = server.receive_everything()

    transcript.reply("Done.")
    indexed()
    sender.notice({Session.objects.get().id})
    sender.send_next()

    sent = [(len(each.entries), len(each.calls)) for b in server.batches for each in b.sessions]
    assert sent == [(61, 30), (1, 1)]


def test_a_refused_session_holds_up_no_other(yard, indexed):
    for title in ("First", "Second", "Third"):
        Transcript(yard.home).prompt(title).reply("Done.")
    indexed()
    server = RecordingServer(refused_title="Second")

    sender = server.receive_everything()

    assert sorted(each.sessions[0].header.title for each in server.batches) == ["First", "Third"]
    assert sender.refused == {Session.objects.get(title="Second").id: "No."}


def test_a_subagent_in_another_project_is_not_shared_with_its_parents(yard, indexed):
    root = Transcript(yard.home, "/src/shop").prompt("Prune")
    root.subagent("Here").reply("Done.")
    root.cwd = "/src/diary"
    root.subagent("Elsewhere").reply("Done.")
    indexed()
    server = RecordingServer()

    server.receive_everything()

    scopes = {each.header.cwd: each.scope for b in server.batches for each in b.sessions}
    assert scopes["/src/shop"] and scopes["/src/diary"] == ""


@pytest.mark.slow
def test_a_local_server_loads_nothing_of_the_team_extra(yard):
    script = (
        "import sys; from sessionyard.startup import start_django; start_django();"
        "import sessionyard.asgi, sessionyard.server; print(*sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], env=yard.env, capture_output=True, text=True
    )

    packages = ("team_app", "psycopg", "redis", "channels_redis", "allauth")
    assert {name for name in run.stdout.split() if name.startswith(packages)} == {
        "team_app",
        "team_app.machine",
        "team_app.machine.membership",
        "team_app.machine.watch",
    }
