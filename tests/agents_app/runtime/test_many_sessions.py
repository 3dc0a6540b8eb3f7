import json
import random

import pytest

from tests.support.scripted import delegate
from tests.support.yard import until

NEXT_EVENTS = {
    None: {"session_started"},
    "session_started": {"session_paused", "session_completed", "session_aborted"},
    "session_resumed": {"session_paused", "session_completed", "session_aborted"},
    "session_paused": {"session_resumed", "session_completed", "session_aborted"},
    "session_completed": {"session_resumed"},
    "session_aborted": {"session_resumed"},
}
ENDED = ("completed", "aborted")


def test_sessions_past_the_limit_wait_their_turn_visibly(driver):
    driver.configure("[limits]\nworking_sessions = 1")
    first = driver.start("ASK go")
    driver.request(first)
    second, third = driver.start("SAY never"), driver.start("SAY third")

    assert driver.session(third)["activity"] == "queued"
    assert "limit" in driver.session(third)["evidence"]
    driver.act(second, "cancel")
    driver.act(first, "pause")

    driver.wait(third, "completed")
    assert driver.session(second)["native_id"] is None


def test_fifty_sessions_stream_at_once_with_nothing_lost_or_mixed(driver):
    driver.configure("[limits]\nworking_sessions = 50\nstart_seconds = 120")
    server = driver.server
    gate = driver.project / "gate"
    wait = f"RUN until [ -e {gate} ]; do sleep 1; done"
    with server.events() as socket:
        words = {driver.start(f"{wait}\nSLOW 12 w{n}x"): f"w{n}x" for n in range(50)}
        until(lambda: sum(each["tool_calls"] for each in server.sessions()) == 50, 120)
        gate.touch()
        streamed, open_sessions = dict.fromkeys(words, ""), set(words)
        assert server.http.get("/").status_code == 200
        while open_sessions:
            event = json.loads(socket.recv(60))
            streamed[event["session_id"]] += event.get("text_chunk", "")
            if event["type"] == "session_completed":
                open_sessions.remove(event["session_id"])

    for task, word in words.items():
        expected = "".join(f"{word}{number} " for number in range(12))
        assert streamed[task] == expected
        assert driver.texts(task) == [expected]
    assert driver.processes() == []


@pytest.mark.parametrize("seed", [1, 2])
def test_random_actions_keep_the_lifecycle_invariants(driver, seed):
    rng = random.Random(seed)
    driver.configure("[limits]\nworking_sessions = 3")
    server = driver.server
    scripts = ["SAY hi", "SLOW 2", "SLOW 200", "ASK go", "CRASH", delegate("SLOW 1")]
    sent = {}

    def script(session_id, step):
        text = f"{rng.choice(scripts)}\nstep {step}"
        return {"prompt" if session_id is None else "text": text}

    with server.events() as socket:
        for _ in range(2):
            driver.start("SAY hi", interactive=True)
        for step in range(50):
            sessions = {each["id"]: each for each in sorted(server.sessions(), key=started)}
            target = rng.choice(list(sessions))
            action = rng.choice(["cancel", "pause", "complete", "resume", "messages", "child"])
            if action == "child":
                body = {"parent_id": target, "interactive": rng.random() < 0.5}
                answer = server.http.post("/api/sessions", json=body | script(None, step))
            else:
                body = script(target, step) if action == "messages" else {}
                answer = server.http.post(f"/api/sessions/{target}/{action}", json=body)
            assert answer.status_code in (200, 400, 409), answer.text
            if answer.status_code == 200:
                check_effect(driver, action, sessions[target], answer.json())
                if action == "messages":
                    sent.setdefault(target, []).append(body["text"])
            else:
                assert action not in ("cancel", "messages"), answer.text
        for session in sorted(server.sessions(), key=lambda each: each["depth"]):
            driver.act(session["id"], "cancel")
        last = driver.start("SAY last")
        check_events(socket, last)

    for session in server.sessions():
        assert session["status"] in ENDED and session["depth"] <= 3
        texts = driver.texts(session["id"], "prompt") + [m["text"] for m in session["queue"]]
        wanted = sent.get(session["id"], [])
        assert [text for text in texts if text in wanted] == wanted
    assert driver.processes() == []


def started(session):
    return session["started_at"]


def check_effect(driver, action, before, after):
    assert (after["activity"] is not None) == (after["status"] == "active")
    assert (after["reason"] is not None) == (after["status"] == "aborted")
    if action == "pause":
        assert after["status"] == "paused" and after["pending_permissions"] == []
    elif action == "complete":
        assert after["status"] == "completed"
    elif action == "cancel":
        assert after["status"] in ENDED
        if before["status"] in ENDED:
            assert after["reason"] == before["reason"]
        elif after["reason"] == "cancelled":
            assert all(driver.session(each)["status"] in ENDED for each in after["children"])


def check_events(socket, last_session):
    latest, seq = {}, 0
    while latest.get(last_session) != "session_completed":
        event = json.loads(socket.recv(60))
        assert event["seq"] > seq
        seq, before = event["seq"], latest.get(event["session_id"])
        if event["type"] in NEXT_EVENTS:
            assert event["type"] in NEXT_EVENTS[before]
            latest[event["session_id"]] = event["type"]
        elif event["type"] in ("subagent_message_to_user", "permission_requested"):
            assert before in ("session_started", "session_resumed")
