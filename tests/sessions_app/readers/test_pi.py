"""pi's branches, edits and older forms. Its recorded sessions are the case of that name."""

import pytest

from sessions_app.core.entries import Kind
from tests.support import stores

CASE = stores.FIXTURES / "cases/pi/home"
FIRST, _, STOPPED, FAILED, _ = (
    path.stem.partition("_")[2] for path in sorted(CASE.rglob("*.jsonl"))
)
HEADER = {"type": "session", "id": "s1", "timestamp": "2026-06-03T09:00:00Z", "cwd": "/mill"}


def message(role, content, node=None, parent=None, **fields):
    links = {"id": node, "parentId": parent} if node else {}
    return {"type": "message", **links, "message": {"role": role, "content": content, **fields}}


def write(yard, *records, name="2026-06-03T09-00-00-000Z_s1.jsonl"):
    return stores.append(yard.home / ".pi/agent/sessions/--mill--" / name, *records)


def test_a_recorded_store(yard, indexed):
    yard.copy_home(CASE)

    indexed()

    _, edit, command = stores.entries(FIRST, Kind.RESULT)
    assert [(change.path, change.line_counts()) for change in edit.changes] == [
        ("pears.txt", (1, 1))
    ]
    assert (command.text, command.exit_code) == ("conference\nwilliams", 3)
    assert stores.abandoned(FIRST) == ["SAY A wrong turning.", "A wrong turning."]
    assert stores.ending(STOPPED) == ("aborted", "cancelled")
    assert stores.ending(FAILED) == ("aborted", "error")
    assert stores.session(FAILED).cost_usd is None


def test_the_first_format_has_no_ids_and_so_no_branches(yard, indexed):
    reply = message("assistant", "Yes", usage={"input": 5, "output": 1}, stopReason="stop")
    write(yard, HEADER, message("user", "One"), reply, message("user", "Two"), reply)

    indexed()

    assert stores.shown("s1") == ["prompt: One", "reply: Yes", "prompt: Two", "reply: Yes"]
    assert stores.tokens("s1") == (10, 0, 2)


@pytest.mark.parametrize(("parent", "left"), [(None, ["One", "Two"]), ("a", ["Two"]), ("?", [])])
def test_a_new_branch_abandons_what_followed_its_parent(yard, indexed, parent, left):
    label = {"type": "label", "id": "b", "parentId": "a"}
    write(yard, HEADER, message("user", "One", "a"), label, message("user", "Two", "c", "b"))
    indexed()

    write(yard, message("user", "Three", "d", parent))
    indexed()

    assert stores.abandoned("s1") == left


def test_a_call_that_an_early_fork_copied_counts_once(yard, indexed):
    turn = [message("user", "One"), message("assistant", "Yes", usage={"input": 5}, timestamp=7)]
    later = HEADER | {"id": "s2", "timestamp": "2026-06-04T09:00:00Z", "branchedFrom": "s1.jsonl"}
    write(yard, HEADER, *turn)
    write(yard, later, *turn, name="2026-06-04T09-00-00-000Z_s2.jsonl")

    indexed()

    assert (stores.tokens("s1"), stores.tokens("s2")) == ((5, 0, 0), (0, 0, 0))


def test_a_file_of_any_name_is_known_by_its_header(yard, indexed):
    write(yard, HEADER, message("user", "One", errorMessage=None), name="run-0/session.jsonl")
    write(yard, {"event": "started"}, name="run-0/events.jsonl")

    indexed()

    assert stores.listed() == ["s1"]
