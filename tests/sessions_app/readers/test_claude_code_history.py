"""Claude Code's rewinds, compactions and forks."""

import json

import pytest

from sessions_app.models import SourceRow
from tests.support import stores
from tests.support.claude_store import Transcript


def records_of(session):
    return [json.loads(line) for line in session.path.read_text().splitlines()]


def fork_of(original, id, change=lambda record: {}):
    fork = Transcript(original.home, id=id)
    for record in records_of(original):
        fork.write(record | {"sessionId": fork.id} | change(record))
    fork.last_uuid = records_of(fork)[-1]["uuid"]
    return fork


@pytest.fixture
def session(yard):
    return Transcript(yard.home, id="55555555").prompt("Prune").bash("ls").reply("Pruned.")


@pytest.mark.parametrize("point", ["reply", "hidden link"])
@pytest.mark.parametrize("opens_with_attachment", [False, True])
def test_a_rewind_marks_the_abandoned_branch_and_keeps_its_tokens(
    point, opens_with_attachment, session, indexed
):
    points = {"reply": session.last_uuid}
    points["hidden link"] = session.record("system", subtype="turn_duration").last_uuid
    session.prompt("Fell it").reply("Felled.").prompt("Burn it").reply("Burnt.")
    session.last_uuid = points[point]
    if opens_with_attachment:
        session.record("attachment", attachment={"type": "date"})
    session.prompt("Spare it").reply("Spared.")
    indexed()

    assert stores.abandoned(session.id) == ["Fell it", "Felled.", "Burn it", "Burnt."]
    assert stores.tokens(session.id) == (50, 500, 25)


def test_a_second_rewind_to_the_same_point_abandons_the_second_try(session, indexed):
    point = session.last_uuid
    for attempt in ("One", "Two", "Three"):
        session.last_uuid = point
        session.prompt(attempt)
    indexed()

    assert stores.abandoned(session.id) == ["One", "Two"]


def test_parallel_calls_are_not_mistaken_for_a_rewind(session, indexed):
    first = session.prompt("Look").call("Glob", {"pattern": "a"})
    first_call, first_line = first.last_call, first.last_uuid
    second_result = session.call("Glob", {"pattern": "b"}).result("b").last_uuid
    session.last_uuid = first_line
    session.result("a", call_id=first_call).last_uuid = second_result
    session.interrupt().prompt("Stop")
    indexed()

    assert stores.abandoned(session.id) == []


def test_rows_that_a_compaction_writes_again_appear_and_count_once(session, indexed):
    session.prompt("Dig").bash("dig").reply("Dug.")
    kept, last = records_of(session)[4:], session.last_uuid
    session.compact("So far: pruned")
    for record in kept:
        session.write(record)
    session.last_uuid = last
    session.prompt("Rake")
    indexed()

    assert [pair for pair in stores.said(session.id) if pair[0] in ("prompt", "compaction")] == [
        ("prompt", "Prune"),
        ("prompt", "Dig"),
        ("compaction", "So far: pruned"),
        ("prompt", "Rake"),
    ]
    assert stores.abandoned(session.id) == []
    assert (stores.session(session.id).tool_calls, stores.tokens(session.id)) == (2, (40, 400, 20))


MARKS = {
    "nothing": lambda record: {},
    "background": lambda record: {"sessionKind": "bg"},
    "the old session id": lambda record: {"sessionId": record["sessionId"]},
    "forkedFrom": lambda record: {"forkedFrom": {"messageUuid": record["uuid"]}},
}


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("fork_id", ["11111111", "99999999"])
def test_a_fork_is_a_root_that_counts_only_its_own_usage(mark, fork_id, session, indexed):
    fork = fork_of(session, fork_id, MARKS[mark]).prompt("Dig").reply("Dug.")
    if fork_id == "11111111":  # the fork is read before its original is seen
        hidden = session.path.rename(session.path.with_suffix(".away"))
        indexed()
        hidden.rename(session.path)
    indexed()

    assert [stores.tokens(each.id) for each in (session, fork)] == [(20, 200, 10), (10, 100, 5)]
    assert [stores.session(each.id).tool_calls for each in (session, fork)] == [1, 0]
    assert stores.session(fork.id).parent_id is None


def test_a_proxys_response_ids_do_not_make_two_sessions_copies(yard, indexed):
    message = {"id": "msg_1", "content": "Yes.", "usage": {"input_tokens": 7}}
    both = [Transcript(yard.home).prompt("Hi").record("assistant", message=message) for _ in "ab"]
    indexed()

    assert [stores.tokens(each.id) for each in both] == [(7, 0, 0)] * 2


def test_the_state_stays_small_in_a_long_session(session, indexed):
    for _ in range(700):
        session.record("system", subtype="turn_duration").prompt("More")
    indexed()

    state = SourceRow.objects.get().state
    assert len(state) < 16_000
