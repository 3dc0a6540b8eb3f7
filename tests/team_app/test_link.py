"""The server's end of the link, with simulated machines."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard
from msgspec.structs import replace
from websockets.exceptions import ConnectionClosed

from benchmarks.team.simulated import session
from sessions_app.core import clock
from sessions_app.core.entries import Entry, Image, Kind, Tool
from team_app import protocol
from team_app.protocol import Ack, Batch, Outcome, Ping
from tests.support.yard import until
from tests.team_app.support import events_until, stored_text

pytestmark = pytest.mark.server


def test_sending_twice_changes_nothing(owner, simulated):
    machine, update = simulated(owner), session("Prune", Entry(Kind.REPLY, "Done"))

    machine.send(update)
    first = owner.sessions(), owner.messages(update.id), owner.get("/api/usage")
    machine.send(update)

    assert (owner.sessions(), owner.messages(update.id), owner.get("/api/usage")) == first
    assert first[2]["total"]["calls"] == len(owner.search("done")) == 1


def test_bad_input_is_refused_by_name_and_harms_nobody(owner, teammate, simulated):
    machine, root = simulated(owner, share=["orchard"]), session("Prune")
    child = session("Look", parent_id=root.id)
    machine.send(root, child)
    nested = {}
    for _ in range(200):
        nested = {"a": nested}
    twice = session("One", "Two")
    twice.entries[1].seq = 0
    bad_sessions = {
        "its own ancestor": replace(root, parent_id=child.id),
        "matching regex": session("x", id="../etc"),
        "$.sessions[1].header.status": session("x", status="sleeping"),
        "$.sessions[1].header.started_at": session("x", updated_at=2**62),
        "length <= 500": session("x", title="x" * 501),
        "cannot be stored": session("x", title="a\0b"),
        "same number": twice,
        "nested deeper": session(Entry(Kind.CALL, tool=Tool("x", input=nested))),
        "has an image": session(Entry(Kind.PROMPT, images=[Image("image/png", "AAAA")])),
        "limit of 4 MB": session("x" * (protocol.MAX_ENTRY_BYTES + 1)),
    }
    bad = {why: Batch(sessions=[session("Fine"), each]) for why, each in bad_sessions.items()}
    bad["malformed"] = random.Random(1).randbytes(300)
    bad["at most 8 MB"] = zstandard.compress(b" " * 2**27)
    before = teammate.sessions()

    for why, message in bad.items():
        assert why in machine.request(message).reason
    assert machine.request(Ping()) == Ack()
    with pytest.raises(ConnectionClosed):
        machine.request(bytes(protocol.MAX_MESSAGE_BYTES + 1))

    assert teammate.sessions() == before
    assert simulated(teammate).send(session("Still served")) in teammate.http.get("/").text


def test_another_version_is_refused_with_what_to_upgrade(owner, simulated):
    machine = simulated(owner)
    machine.socket.close()

    machine.open(protocol.VERSION + 1)
    assert "Upgrade Sessionyard on the server" in machine.receive()
    machine.socket.close()
    refused = owner.http.post("/api/machine/join?version=0", json={})
    assert "Upgrade Sessionyard on this machine" in refused.json()["error"]


def test_an_older_link_of_a_machine_can_no_longer_write(owner, simulated):
    machine = simulated(owner)
    with machine.socket as older:
        machine.greet()

        assert "connected again" in older.recv(30)
    machine.send(session("Prune", status="active", activity="working"))
    assert owner.sessions()[0]["status"] == "active"


@pytest.mark.parametrize("way", ["closes", "falls silent"])
def test_an_offline_machines_sessions_are_not_running(cluster, owner, simulated, way):
    machine = simulated(owner, allow_control=True)
    update = session("Prune", status="active", activity="working")
    machine.request(Batch(sessions=[update], stamps={update.id: "complete"}))
    assert owner.get("/api/status")["running"] == 1

    if way == "closes":
        machine.socket.close()
    else:
        silence = (
            "UPDATE team_app_machine SET seen_at = now() - interval '1 min' WHERE owner_id = %s"
        )
        cluster.sql(silence, owner.id)

    until(lambda: owner.sessions()[0]["reason"] == "offline")
    assert owner.get("/api/status")["running"] == 0
    assert "Offline" in owner.http.get("/").text and "Offline" in owner.http.get("/team/").text
    refused = owner.http.post(f"/api/sessions/{update.id}/cancel")
    assert (refused.status_code, refused.json()) == (409, {"error": "laptop is offline."})
    machine.socket.close()
    assert machine.greet().stamps == {update.id: ""}  # so its true status is sent again


def test_events_of_many_writers_arrive_in_order_with_none_missing(owner, simulated):
    machines = [simulated(owner, web=number % 2) for number in range(6)]

    def write(machine):
        return [machine.send(session("Prune")) for _ in range(10)]

    with owner.socket("/api/events") as socket, ThreadPoolExecutor(6) as threads:
        written = [each for ids in threads.map(write, machines) for each in ids]
        last = machines[0].send(session("The end"))
        events = events_until(socket, "session_started", last)

    numbers = [event["seq"] for event in events]
    assert numbers == sorted(set(numbers))
    started = [event["session_id"] for event in events if event["type"] == "session_started"]
    assert sorted(started) == sorted([*written, last])
    with owner.socket("/api/events", after=numbers[0] - 1) as socket:
        assert json.loads(socket.recv(30)) == events[0]


def test_an_action_is_passed_on_once_and_recorded_without_its_text(cluster, owner, simulated):
    machine = simulated(owner, allow_control=True)
    path = f"/api/sessions/{machine.send(session('Prune'))}/messages"

    with ThreadPoolExecutor(1) as thread:
        posting = thread.submit(owner.http.post, path, json={"text": "Now the sloe"})
        command = machine.receive()
        machine.socket.close()
        machine.greet()
        assert machine.request(Outcome(command.id, 409, "It has ended.")) == Ack()

    assert (command.kind, command.arguments) == ("message", {"text": "Now the sloe"})
    assert (posting.result().status_code, posting.result().json()["error"]) == (
        409,
        "It has ended.",
    )
    assert "Sent a message of 12 characters" in owner.http.get("/team/").text
    assert "Now the sloe" not in stored_text(cluster)


def test_a_machine_without_allow_control_is_sent_no_action(owner, simulated):
    machine = simulated(owner)

    refused = owner.http.post(f"/api/sessions/{machine.send(session('Prune'))}/cancel")

    assert refused.status_code == 403 and "--allow-control" in refused.json()["error"]
    assert machine.request(Ping()) == Ack()


def test_pruning_deletes_old_trees_until_they_are_continued(cluster, owner, simulated):
    machine, long_ago = simulated(owner), clock.now() - 4000 * 86_400_000
    old, continued = session("Old", updated_at=long_ago), session("Older", updated_at=long_ago)
    machine.send(old, continued, session("A recent subagent", parent_id=continued.id))

    assert cluster.run("prune", "--days", "3999").stdout == "Deleted 1 session.\n"

    assert {each["title"] for each in owner.sessions()} == {"Older", "A recent subagent"}
    assert machine.request(protocol.Hello()).unwanted == {old.id: long_ago}
    machine.send(session("Old", "And more", id=old.id))
    assert len(owner.messages(old.id)) == 2


def test_search_takes_the_query_language_of_a_machine(owner, simulated):
    machine = simulated(owner)
    output = "filler " * 20_000 + "sqlite3.OperationalError: no such table in src/pay_roll.py"
    ids = {
        "output": machine.send(session("Run it", Entry(Kind.RESULT, output))),
        "prose": machine.send(session("Such a table has no readOffset; café 数据库连接")),
        "other": machine.send(session("Migrating", title="A renamed one", project="press")),
    }
    expected = {
        '"no such table"': ["output"],
        "no such table": ["output", "prose"],  # the exact phrase first
        "table": ["prose", "output"],
        "table in:output": ["output"],
        "src/pay_roll.py": ["output"],
        "roll_pay": [],
        "operational": ["output"],
        "offset": ["prose"],
        "readoffset": ["prose"],
        "CAFE": ["prose"],
        "数据库": ["prose"],
        "migrat*": ["other"],
        "renamed": ["other"],
        "project:press": ["other"],
        "table agent:codex": [],
        "table before:2020-01-01": [],
        "regex:table": [],
        "3f2a9c1": [],
        "100% it's \\ '": [],
    }

    for query, names in expected.items():
        found = [hit["session_id"] for hit in owner.search(query)]
        assert found == [ids[name] for name in names], query
