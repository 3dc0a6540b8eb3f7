import pytest

from sessions_app.core.entries import Kind
from tests.sessions_app.readers.codex.rollouts import (
    THREAD,
    call,
    completed,
    event,
    exchange,
    figures,
    header,
    item,
    message,
    numbered,
    output,
    record,
    timed_id,
    token_count,
    turn,
    write,
)
from tests.support.stores import entries, loaded, session, shown, tokens

FORK = timed_id(20)
FIRST = token_count((100, 40, 5), (100, 40, 5))
SECOND = token_count((300, 90, 12), (200, 50, 7))


def spawned_by(parent):
    return {"subagent": {"thread_spawn": {"parent_thread_id": parent, "agent_role": "explorer"}}}


def test_tokens_are_added_when_the_total_moves_or_resets(yard, indexed):
    reset = token_count((50, 0, 1), (50, 0, 1))
    counts = [event("token_count", info=None), FIRST, FIRST, SECOND, SECOND, reset]
    write(yard, header(), *turn(11, "Go", "Gone", *counts))
    indexed()
    assert tokens(THREAD) == (260, 90, 13)


def test_a_usage_record_is_not_counted_again_as_an_event(yard, indexed):
    usage = record("token_usage_record", response_id="r1", usage=figures(100, 40, 5))
    write(yard, header(), *turn(11, "Go", "Gone", usage, FIRST))
    indexed()
    assert tokens(THREAD) == (60, 40, 5)


def test_each_call_has_the_model_of_its_turn(yard, indexed):
    write(yard, header(), record("turn_context", model="a"), *turn(11, "One", "1", FIRST))
    write(yard, record("turn_context", model="b"), *turn(12, "Two", "2", SECOND))
    indexed()
    assert [each.model for each in session(THREAD).model_calls.order_by("id")] == ["a", "b"]


def test_a_fork_leaves_out_its_copy_even_when_the_parent_is_gone(yard, indexed):
    copy = [header(), *turn(11, "Old", "1", FIRST, call("shell", command="ls"), output(""))]
    own = turn(21, "New", "2", SECOND)
    write(yard, header(FORK, forked_from_id=THREAD), *copy, *own, thread=FORK)
    indexed()
    fork = session(FORK)
    assert (fork.parent_id, fork.title, fork.tool_calls) == (None, "New", 0)
    assert tokens(FORK) == (150, 50, 7)


@pytest.mark.parametrize("fork_first", [True, False])
def test_a_copy_without_turn_ids_is_found_in_either_order(yard, indexed, fork_first):
    original = [header(), *exchange("Old", "1"), FIRST]
    files = [(THREAD, original), (FORK, [header(FORK), *original, *exchange("New", "2"), SECOND])]
    for thread, records in reversed(files) if fork_first else files:
        write(yard, *records, thread=thread)
        indexed()
    assert (tokens(THREAD), tokens(FORK)) == ((60, 40, 5), (150, 50, 7))


def test_unrelated_sessions_with_equal_figures_both_count(yard, indexed):
    for thread in (THREAD, FORK):
        started = event("task_started", turn_id="1")
        write(yard, header(thread), started, *exchange("Go", "Gone"), FIRST, thread=thread)
    indexed()
    assert tokens(THREAD) == tokens(FORK) == (60, 40, 5)


def test_a_paginated_subagent_begins_at_its_start_ordinal(yard, indexed):
    spawn = [*turn(11, "Delegate", "Yes")[:-1], call("spawn_agent", task_name="chain_check")]
    started = completed("SubAgentActivity", id="c1", kind="started", agent_thread_id=FORK)
    write(yard, header(), *spawn, started)
    copy = [header(), *spawn, event("turn_aborted", reason="interrupted")]
    own_header = header(
        FORK,
        session_id=THREAD,
        source=spawned_by(THREAD),
        agent_path="/root/chain_check",
        subagent_history_start_ordinal=len(copy) + 1,
    )
    task = [{"text": "Message Type: NEW_TASK\nPayload:\n"}, {"encrypted_content": "gAAAA" * 20}]
    own = [item("agent_message", content=task), message("assistant", "Worn")]
    write(yard, *numbered([own_header, *copy, *own, event("task_complete")]), thread=FORK)
    indexed()
    child = session(FORK)
    assert (child.parent, child.subagent_type) == (session(THREAD), "explorer")
    assert (child.title, child.tool_calls) == ("chain check", 0)
    assert child.parent_call == loaded(THREAD, Kind.CALL)[0].row.call
    assert shown(FORK)[child.copied_count :] == [
        "prompt: (Codex stores this message encrypted.)",
        "reply: Worn",
    ]


def test_a_fork_by_reference_names_its_source_and_inherits_no_usage(yard, indexed):
    own_header = header(FORK, forked_from_id=THREAD, history_base={"thread_id": THREAD})
    write(yard, own_header, FIRST, *turn(21, "New", "2", SECOND), thread=FORK)
    indexed()
    assert THREAD in entries(FORK, Kind.NOTICE)[0].text
    assert tokens(FORK) == (150, 50, 7)
