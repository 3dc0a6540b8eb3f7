"""Droid's sessions, beyond what the case of that name pins."""

from sessions_app.core.entries import Kind
from tests.support import stores


def write(yard, name, *messages, **header):
    records = ({"type": "message", "message": message} for message in messages)
    path = yard.home / f".factory/sessions/{name}.jsonl"
    stores.append(path, {"type": "session_start", **header}, *records)


def user(*texts):
    return {"role": "user", "content": [{"type": "text", "text": text} for text in texts]}


def calling(name, **arguments):
    call = {"type": "tool_use", "id": "c1", "name": name, "input": arguments}
    return {"role": "assistant", "content": [call]}


def test_a_recorded_store(yard, indexed):
    yard.copy_home(stores.FIXTURES / "cases/droid/home")

    indexed()

    [worked] = (each for each in stores.listed() if stores.edits(each))
    assert [edit[1:] for edit in stores.edits(worked)] == [("edit", 1, 1), ("create", 1, 0)]
    assert stores.entries(worked, Kind.RESULT)[2].exit_code == 3


def test_reminders_and_mentioned_files_are_context_and_name_the_directory(yard, indexed):
    reminder = "<system-reminder>\n% pwd\n/mill\n</system-reminder>"
    write(yard, "s1", user(reminder, "Read @a", "Contents of /mill/a (lines 1-2 of 2):\nflour"))

    indexed()

    assert (stores.session("s1").cwd, stores.session("s1").title) == ("/mill", "Read @a")


def test_a_subagent_and_a_plan_that_is_written_as_a_list(yard, indexed):
    plan = calling("TodoWrite", todos="1. [completed] Sow\n2. [in_progress] Reap")
    write(yard, "s1", user("Farm"), calling("Task", prompt="Reap"), sessionTitle="Harvest")
    write(yard, "s2", user("Reap"), plan, callingSessionId="s1", callingToolUseId="c1")

    indexed()

    assert stores.session("s2").parent_id == stores.session("s1").id
    assert stores.session("s1").title == "Harvest"
    assert stores.shown("s2")[-1] == "call: 1 of 2 done"
