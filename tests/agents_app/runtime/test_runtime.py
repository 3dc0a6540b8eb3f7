"""The runtime, with a fake agent, index and clock."""

import asyncio
import os

import pytest

from agents_app.runtime.journal_writer import JournalWriter
from sessions_app.core.injected_text import (
    CONTINUE_PROMPT,
    CONTINUE_WITHOUT_SUBAGENTS_PROMPT,
    parse_report,
)
from sessions_app.core.status import Reason
from sessions_app.journal.schema import Opened, Phase
from sessions_app.journal.state import begin


@pytest.fixture(params=["locked", "broken"])
def without_index(request, world):
    if request.param == "locked":
        world.unlocked.clear()
    world.broken = request.param == "broken"
    return world


def cancel(world, runner):
    world.run(runner.abort(Reason.CANCELLED, "Cancelled by you."))


def restore_index(world):
    world.broken = False
    world.unlocked.set()
    world.wait(10)


def test_queued_turns_finish_without_the_index(without_index):
    task = without_index.start("SAY one")
    for text in ("SAY two", "SAY three"):
        without_index.send(task, text)

    without_index.wait(4)

    assert (task.state.phase, task.state.result) == (Phase.COMPLETED, "three")


def test_cancel_takes_no_time_without_the_index(without_index):
    task = without_index.start("SAY half\nWAIT 100")
    child = without_index.start("WAIT 100", parent=task)
    without_index.wait()
    before = without_index.loop.now

    cancel(without_index, task)

    assert without_index.loop.now == before
    assert (task.state.reason, child.state.reason) == (Reason.CANCELLED, Reason.CANCELLED)


def test_only_what_the_store_lacks_is_kept_once_the_index_is_back(without_index):
    task = without_index.start("SAY half\nWAIT 100")
    without_index.wait()
    cancel(without_index, task)
    without_index.resume(task, "SAY whole")
    without_index.wait(10)
    assert without_index.kept(task) == []

    restore_index(without_index)

    assert without_index.kept(task) == [("", "half")]
    assert task.state.tail == []


def test_a_reply_that_was_never_reconciled_is_kept_after_a_restart(world):
    world.unlocked.clear()
    task = world.start("SAY half\nWAIT 100")
    world.wait()
    cancel(world, task)

    world.crash_and_restart()
    restore_index(world)

    assert world.kept(task) == [("", "half")]
    assert world.run(world.supervisor.recover()) == []


def test_a_stopped_native_subagent_keeps_its_streamed_text(world):
    task = world.start("SUBAGENT so far\nWAIT 100")
    world.wait()

    cancel(world, task)
    world.wait()

    assert world.kept(task) == [("helper", "so far")]


def test_streamed_text_reaches_pages_far_more_often_than_the_journal(world):
    task = world.start("SAY x\nWAIT 0.06\n" * 100 + "WAIT 100")
    world.wait(0.01)
    world.journal_writes.clear()

    world.wait(7)

    assert (len(world.page_updates), len(world.journal_writes)) == (100, 13)
    assert JournalWriter.read(task.id).state.tail[-1].text == "x" * 100


def test_a_message_is_synced_to_disk_before_it_is_accepted(world, monkeypatch):
    task = world.start("WAIT 100")
    world.wait()
    queued_at_sync = []
    monkeypatch.setattr(
        os, "fsync", lambda _: queued_at_sync.extend(JournalWriter.read(task.id).state.queue)
    )

    world.send(task, "SAY next")

    assert [message.text for message in queued_at_sync] == ["SAY next"]


def test_a_chat_counts_as_stopped_only_when_it_gives_up_its_process(world):
    chat = world.start("SAY one", kind="chat")
    world.send(chat, "SAY two")
    world.wait(60)
    assert (world.idle, world.stopped) == ([chat.id], [])

    world.wait(15 * 60)

    assert world.stopped == [chat.id]


def test_time_in_a_pause_does_not_count_towards_the_time_limit(world):
    task = world.start("WAIT 1000", max_time_minutes=1)
    world.wait(40)
    world.run(task.pause())
    world.wait(600)
    world.resume(task, "WAIT 1000")

    world.wait(19)
    assert task.state.phase is Phase.WORKING
    world.wait(2)
    assert task.state.reason is Reason.MAX_TIME


def test_a_finished_task_that_is_resumed_with_no_text_completes_again(world):
    task = world.start("SAY done")
    world.wait()

    world.resume(task)
    world.wait()

    assert (task.state.phase, world.launches) == (Phase.COMPLETED, 1)


@pytest.mark.parametrize("script", ["FAIL", "SAY Sorry\nSTOP refusal"])
def test_a_failed_turn_is_tried_again_by_a_resume_with_no_text(world, script):
    task = world.start(script)
    world.wait()
    assert task.state.reason is Reason.ERROR

    world.resume(task)
    world.wait()

    assert world.prompts[task.id] == [script, CONTINUE_PROMPT]


@pytest.mark.parametrize(
    ("stop_reason", "explanation"),
    [("refusal", "refused"), ("max_tokens", "limit on tokens"), ("max_turn_requests", "requests")],
)
def test_a_child_that_stops_early_is_reported_as_failed(world, stop_reason, explanation):
    parent = world.start("WAIT 100")
    child = world.start(f"SAY The answer is\nSTOP {stop_reason}", parent=parent)

    world.wait()

    report = parse_report(parent.state.queue[0].text)
    assert child.state.reason is Reason.ERROR
    assert report.summary.startswith("failed") and explanation in report.summary
    assert report.body.endswith("may be incomplete:\n\nThe answer is")


def test_a_child_completed_in_mid_reply_is_reported_as_unfinished(world):
    parent = world.start("WAIT 100")
    child = world.start("SAY The answer is\nWAIT 100", parent=parent, interactive=True)
    world.wait()

    world.run(child.complete("Completed by you"))

    report = parse_report(parent.state.queue[0].text)
    assert report.summary == "was ended before it had finished its reply."
    assert child.state.evidence == "Completed by you, before its last reply was finished"


def test_a_corrected_result_reaches_a_parent_that_completed_on_the_failure(world):
    parent = world.start("WAIT 1")
    child = world.start("FAIL", parent=parent, interactive=True)
    world.wait(10)
    assert parent.state.phase is Phase.COMPLETED

    world.send(child, "SAY corrected")
    world.wait()
    world.run(child.complete("Completed by you"))
    world.wait(10)

    assert parse_report(world.prompts[parent.id][-1]).body == "corrected"
    assert parent.state.phase is Phase.COMPLETED


def test_a_completed_parent_holds_only_the_latest_of_further_results(world):
    parent = world.start("WAIT 1")
    child = world.start("SAY first", parent=parent)
    world.wait(10)

    for text in ("SAY second", "SAY third"):
        world.send(child, text)
        world.wait(10)

    assert parent.state.phase is Phase.COMPLETED
    assert [parse_report(each.text).body for each in parent.state.queue] == ["third"]


@pytest.mark.parametrize("kind", ["task", "chat"])
def test_a_resumed_parent_is_told_that_its_child_was_interrupted(world, kind):
    parent = world.start("SAY waiting", kind=kind)
    world.start("WAIT 1000", parent=parent)
    world.wait()
    world.crash_and_restart()

    parent = world.load(parent)
    world.resume(parent)
    world.wait()

    told = world.prompts[parent.id][-1]
    assert "was interrupted" in told and told.endswith(CONTINUE_WITHOUT_SUBAGENTS_PROMPT)
    assert parent.state.stopped_children == {}


def test_a_message_to_a_cancelled_parent_says_that_its_child_was_cancelled(world):
    parent = world.start("WAIT 1000")
    world.start("WAIT 1000", parent=parent)
    world.wait()
    cancel(world, parent)

    world.send(parent, "SAY again")
    world.wait()

    assert "was cancelled" in world.prompts[parent.id][-1]


def test_a_stop_during_recovery_is_not_undone(world):
    async def stop_while_recovering():
        await asyncio.gather(world.supervisor.recover(), world.supervisor.stop())

    world.run(stop_while_recovering())

    assert world.supervisor.stopping


def test_two_resumes_of_a_terminal_session_get_one_runner(world, monkeypatch):
    opened = Opened(id="one", agent="codex", kind="session", title="", workspace={})
    taken_over = []

    def take_over_meanwhile(_):
        taken_over.append(world.supervisor.add(JournalWriter(begin(opened))))

    monkeypatch.setattr(JournalWriter, "read", take_over_meanwhile)

    assert world.run(world.supervisor.load("one")) is taken_over[0]
