"""Copilot CLI's older forms and its locks. Its recorded sessions are the case of that name."""

import os

import pytest

from sessions_app.core.entries import Kind
from tests.support import stores

FOLDER = ".copilot/session-state/s1"


def event(name, id="", **data):
    return {"type": name, "id": id, "data": data, "timestamp": "2026-06-03T09:00:00Z"}


def turn(text="Hello", id=""):
    reply = event("assistant.message", content="Done", outputTokens=10)
    return [event("user.message", id, content=text), reply]


def exit_with(calls):
    usage = {"inputTokens": 100 * calls, "cacheReadTokens": 60 * calls, "outputTokens": 10 * calls}
    metrics = {"gpt-5": {"requests": {"count": calls}, "usage": usage}}
    return event("session.shutdown", modelMetrics=metrics)


def write(yard, *events):
    stores.append(yard.home / FOLDER / "events.jsonl", *events)


def test_a_recorded_store(yard, indexed):
    yard.copy_home(stores.FIXTURES / "cases/copilot-cli/home")

    indexed()

    worked = "6b3f3884-2567-439b-9c40-2bb51bc60500"
    assert [edit[1:] for edit in stores.edits(worked)] == [("edit", 1, 1), ("create", 1, 0)]
    assert stores.entries(worked, Kind.RESULT)[2].exit_code == 3


@pytest.mark.parametrize("calls_at_second_exit", [3, 2], ids=["running on", "starting again"])
def test_the_totals_at_each_exit_count_once(yard, indexed, calls_at_second_exit):
    write(yard, *turn())
    indexed()
    assert stores.tokens("s1") == (0, 0, 10)

    write(yard, exit_with(1), *turn(), *turn(), exit_with(calls_at_second_exit))
    indexed()

    assert stores.tokens("s1") == (120, 180, 30)


def test_a_rewind_and_a_title(yard, indexed):
    rewind = event("session.snapshot_rewind", upToEventId="e2")
    write(yard, *turn("One", "e1"), *turn("Two", "e2"), rewind, *turn("Three"))
    (yard.home / FOLDER / "workspace.yaml").write_text("cwd: /mill\nname: 'Mill: it''s flour'\n")

    indexed()

    assert stores.abandoned("s1") == ["Two", "Done"]
    assert (stores.session("s1").title, stores.session("s1").cwd) == ("Mill: it's flour", "/mill")


@pytest.mark.parametrize(
    ("pid", "status"),
    [(os.getpid(), "active"), (2**22 + 1, "completed")],
    ids=["live", "left behind"],
)
def test_a_lock_counts_while_its_process_runs(yard, indexed, pid, status):
    write(yard, *turn())
    (yard.home / FOLDER / f"inuse.{pid}.lock").touch()

    indexed()

    assert stores.session("s1").status == status


def test_a_session_of_the_first_versions(yard, indexed):
    arguments = {"command": "create", "path": "/mill/flour", "file_text": "rye\n"}
    call = {"name": "str_replace_editor", "callId": "c", "arguments": arguments}
    timeline = [
        {"type": "info", "text": "Connected"},
        {"type": "user", "text": "Grind"},
        {"type": "tool_call_completed", **call, "result": {"type": "success", "log": "Made"}},
        {"type": "copilot", "text": "Ground"},
    ]
    path = yard.home / ".copilot/history-session-state/session_s1_1761320925951.json"
    stores.write_json(path, {"timeline": timeline})

    indexed()

    assert stores.shown("s1") == [
        "prompt: Grind",
        "call: /mill/flour",
        "result: Made",
        "reply: Ground",
    ]
    assert stores.edits("s1") == [("/mill/flour", "create", 1, 0)]
