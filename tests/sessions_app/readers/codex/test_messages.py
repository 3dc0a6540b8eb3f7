import json

import pytest

from sessions_app.core.entries import Kind
from tests.sessions_app.readers.codex.rollouts import (
    THREAD,
    completed,
    event,
    exchange,
    header,
    item,
    message,
    record,
    turn,
    write,
)
from tests.support.stores import ending, entries, session, shown

PAGINATED = [
    message("user", "Go"),
    completed("UserMessage", content=[{"type": "text", "text": "Go"}]),
    completed("AgentMessage", content=[{"type": "Text", "text": "Gone"}]),
    message("assistant", "Gone"),
]
LEGACY = exchange("Go", "Gone")


@pytest.mark.parametrize(
    "records",
    [LEGACY, PAGINATED, LEGACY[::3], LEGACY[1:3], [LEGACY[n] for n in (1, 0, 3, 2)]],
    ids=["legacy", "paginated", "items only", "events only", "other order"],
)
def test_each_prompt_and_reply_shows_once_even_if_repeated(yard, indexed, records):
    write(yard, header(), *records, *records)
    indexed()
    assert shown(THREAD) == ["prompt: Go", "reply: Gone"] * 2


@pytest.mark.parametrize(
    "injected",
    [
        "# AGENTS.md instructions for /harbour\n\nBe brief",
        "<user_instructions>Be brief</user_instructions>",
        "<recommended_plugins>\n- one",
        "<never_seen_before>Be brief</never_seen_before>",
    ],
)
def test_injected_text_is_context_and_never_the_title(yard, indexed, injected):
    write(yard, header(), message("developer", "Rules"), message("user", injected), *LEGACY)
    indexed()
    assert shown(THREAD) == [f"context: {injected}", "prompt: Go", "reply: Gone"]
    assert session(THREAD).title == "Go"


def test_unmarked_user_text_that_no_event_follows_is_not_a_prompt(yard, indexed):
    started, *rest = turn(11, "Go", "Gone")
    write(yard, header(), started, message("user", "House rules apply."), *rest)
    indexed()
    assert shown(THREAD) == ["prompt: Go", "reply: Gone"]
    assert session(THREAD).title == "Go"


def test_a_typed_element_is_a_prompt(yard, indexed):
    write(yard, header(), *turn(11, "<task>Go</task>", "Gone"))
    indexed()
    assert [entry.text for entry in entries(THREAD, Kind.PROMPT)] == ["<task>Go</task>"]


def test_ide_context_is_split_from_the_request(yard, indexed):
    context = "# Context from my IDE setup:\n\n## Active file: a.py"
    write(yard, header(), *turn(11, f"{context}\n\n## My request for Codex:\nGo\n", "Gone"))
    indexed()
    assert shown(THREAD) == [f"context: {context}", "prompt: Go", "reply: Gone"]


def test_a_prompt_keeps_its_image_without_the_labels(yard, indexed):
    parts = [
        {"text": "<image name=[Image #1]>"},
        {"image_url": "data:image/png;base64,AAAA"},
        {"text": "</image>"},
        {"text": "Go"},
    ]
    write(yard, header(), item("message", role="user", content=parts), *LEGACY[1:])
    indexed()
    [prompt] = entries(THREAD, Kind.PROMPT)
    assert (prompt.text, [image.data for image in prompt.images]) == ("Go", ["AAAA"])


def test_a_reply_shows_whole_when_its_event_lacks_the_plan(yard, indexed):
    whole = message("assistant", "Gone\n<proposed_plan>Sail</proposed_plan>")
    write(yard, header(), *LEGACY[:3], whole)
    indexed()
    assert shown(THREAD) == ["prompt: Go", "reply: Gone\nSail"]


def test_thinking_precedes_a_reply_whose_event_came_first(yard, indexed):
    thought = [event("agent_reasoning", text="Hm"), item("reasoning", summary=[{"text": "Hm"}])]
    write(yard, header(), *LEGACY[:3], *thought, LEGACY[3])
    indexed()
    assert shown(THREAD) == ["prompt: Go", "thinking: Hm", "reply: Gone"]


def test_a_compaction_shows_its_summary_once_and_none_of_its_history(yard, indexed):
    summary = "Another language model started to solve this problem. Its summary:\nSo far"
    compacted = record("compacted", message=summary, replacement_history=[LEGACY[0]["payload"]])
    write(yard, header(), *turn(11, "Go", "Gone"), message("assistant", "So far"), compacted)
    indexed()
    assert shown(THREAD) == ["prompt: Go", "reply: Gone", "compaction: So far"]


def test_a_rollback_marks_the_turns_that_it_drops(yard, indexed):
    write(yard, header(), *turn(11, "One", "1"), *turn(12, "Two", "2"))
    write(yard, event("thread_rolled_back", num_turns=1), *turn(13, "Three", "3"))
    indexed()
    assert shown(THREAD) == [
        *("prompt: One", "reply: 1", "[prompt: Two]", "[reply: 2]"),
        *("notice: Rewound 1 turn", "prompt: Three", "reply: 3"),
    ]


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (event("task_complete"), ("completed", None)),
        (event("turn_aborted", reason="interrupted"), ("aborted", "cancelled")),
        (event("task_complete", error={"message": "No"}), ("aborted", "error")),
        (event("token_count", info=None), ("aborted", "interrupted")),
    ],
)
def test_the_last_event_decides_the_turn_outcome(yard, indexed, last, expected):
    write(yard, header(), *turn(11, "Go", "Gone")[:-1], last)
    indexed()
    assert ending(THREAD) == expected


def test_an_error_shows_the_providers_message(yard, indexed):
    failure = {"message": json.dumps({"error": {"message": "Out of credit"}})}
    write(yard, header(), *LEGACY[:2], event("task_complete", error=failure))
    indexed()
    assert shown(THREAD) == ["prompt: Go", "error: Out of credit"]


def test_unknown_records_are_counted_by_type(yard, indexed):
    write(yard, header(), record("tide"), event("wind"), record("world_state"), *LEGACY)
    indexed()
    assert session(THREAD).source.unknown_types == {"tide": 1, "event_msg/wind": 1}
