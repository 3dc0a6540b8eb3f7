import json
import subprocess
from datetime import UTC, datetime

from tests.support.claude_store import Transcript
from tests.support.yard import until


def received_until(socket, wanted):
    events = [json.loads(socket.recv(30))]
    while events[-1]["type"] != wanted:
        events.append(json.loads(socket.recv(30)))
    return events


def test_a_terminal_session_and_its_subagent_are_announced_as_they_run(yard):
    server = yard.serve()
    with server.events() as socket:
        root = Transcript(yard.home).prompt("Prune the orchard")
        [root_started] = received_until(socket, "session_started")
        child = root.subagent("Count the trees")
        child_started = received_until(socket, "session_started")[-1]
        running = server.session(child.id)
        root.hand_back(child.reply("Twelve."), "Twelve.").reply("Done.")
        ended = [received_until(socket, "session_completed")[-1] for _ in range(2)]

    assert (running["status"], running["parent_id"]) == ("active", root_started["session_id"])
    assert child_started["session_id"] == running["id"]
    assert {event["session_id"] for event in ended} == {running["id"], running["parent_id"]}


def test_a_client_that_comes_back_gets_what_it_missed_once(yard):
    server = yard.serve()
    with server.events() as socket:
        session = Transcript(yard.home).prompt("One")
        seen = received_until(socket, "session_started")
    session.reply("Done")
    until(lambda: server.session(session.id)["status"] == "completed")

    with server.events(after=seen[-1]["seq"]) as socket:
        seen += received_until(socket, "session_completed")

    numbers = [event["seq"] for event in seen]
    assert numbers == list(range(numbers[0], numbers[0] + len(seen)))


def test_backlog_sends_no_events_and_an_invalid_cursor_gets_a_reset(yard):
    Transcript(yard.home, start=datetime(2026, 5, 1, tzinfo=UTC)).prompt("Old").reply("Yes")
    server = yard.serve()
    until(server.sessions)
    new = Transcript(yard.home).prompt("New")

    with server.events(after=0) as socket:
        [first] = received_until(socket, "session_started")
    assert first["session_id"] == server.session(new.id)["id"]
    for cursor in (5, 10**17, "soon"):
        with server.events(after=cursor) as socket:
            assert json.loads(socket.recv(30))["type"] == "reset"


def test_a_session_is_interrupted_once_its_process_is_gone(yard):
    server = yard.serve()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent, server.events() as socket:
        session = Transcript(yard.home).prompt("Wait")
        session.pid_file(agent.pid, "waiting")
        until(lambda: [each for each in server.sessions() if each["activity"] == "needs_you"])
        assert str(agent.pid) in server.session(session.id)["evidence"]
        agent.kill()
        agent.wait()
        assert received_until(socket, "session_aborted")[-1]["reason"] == "interrupted"
