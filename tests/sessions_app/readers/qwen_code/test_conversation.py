import pytest

from sessions_app.core.entries import Kind
from tests.sessions_app.readers.qwen_code.records import (
    SESSION,
    USAGE,
    assistant,
    call,
    result,
    system,
    telemetry,
    user,
    write,
)
from tests.support.stores import ending, entries, session, shown, tokens

ONE = [user("u1", "One"), assistant("a1", "1")]
TWO = [user("u2", "Two", "a1"), assistant("a2", "2")]


@pytest.fixture
def read(yard, indexed):
    def index(*records):
        write(yard, *records)
        indexed()
        return shown(SESSION)

    return index


def test_telemetry_adds_neither_tokens_nor_calls(read):
    assert read(
        ONE[0],
        telemetry("api_response", input_token_count=100, response_text="1"),
        assistant("a1", {"text": "Hm", "thought": True}, call("read_file", file_path="/a")),
        telemetry("tool_call", function_name="read_file"),
        telemetry("api_error", prompt_id="side-query", error_message="Of a background request"),
        result("read_file", "pass"),
    ) == ["prompt: One", "thinking: Hm", "call: /a", "result: pass"]
    assert (tokens(SESSION), session(SESSION).tool_calls) == ((60, 40, 5), 1)


@pytest.mark.parametrize(("total", "output"), [(105, 5), (108, 8)])
def test_the_total_says_whether_thoughts_are_within_the_output(read, total, output):
    usage = USAGE | {"thoughtsTokenCount": 3, "totalTokenCount": total}
    read(ONE[0], assistant("a1", "1", usage=usage))
    assert tokens(SESSION) == (60, 40, output)


@pytest.mark.parametrize(
    ("before", "cut", "expected"),
    [
        ([], True, ("aborted", "cancelled")),
        ([telemetry("api_response")], False, ("completed", None)),
    ],
)
def test_a_reply_without_usage_was_cut_unless_telemetry_saw_it_end(read, before, cut, expected):
    read(ONE[0], *before, assistant("a1", "Half", usage=None))
    assert [(each.text, each.cut) for each in entries(SESSION, Kind.REPLY)] == [("Half", cut)]
    assert ending(SESSION) == expected


def test_a_failed_request_ends_the_turn_with_its_error(read):
    assert read(ONE[0], telemetry("api_error", error_message="400 No"))[1:] == ["error: 400 No"]
    assert ending(SESSION) == ("aborted", "error")


@pytest.mark.parametrize(
    "after",
    [[system("rewind", "a1"), user("u3", "Three", "rewind")], [user("u3", "Three", "a1")]],
    ids=["marked", "unmarked"],
)
def test_a_rewind_marks_the_abandoned_branch_and_keeps_its_tokens(read, after):
    assert read(*ONE, *TWO, *after) == [
        *("prompt: One", "reply: 1", "[prompt: Two]", "[reply: 2]", "prompt: Three")
    ]
    assert tokens(SESSION) == (120, 80, 10)


def test_a_branch_does_not_count_what_it_copied(read):
    original = [*ONE, assistant("a2", call("glob", pattern="*"), usage=None)]
    copies = [each | {"forkedFrom": {"sessionId": "gone"}} for each in original]
    read(*copies, user("u3", "Three", "a2"), assistant("a3", "3"))
    branch = session(SESSION)
    assert (branch.title, branch.tool_calls, tokens(SESSION)) == ("Three", 0, (60, 40, 5))


@pytest.mark.parametrize(
    ("summary", "trailer"),
    [
        ("<state_snapshot>So far</state_snapshot>", ""),
        ("So far", "\n\nResume the prior task using the summary above. Continue."),
    ],
)
def test_a_compression_shows_its_summary_and_not_its_history(read, summary, trailer):
    history = [{"parts": [{"text": text}]} for text in (summary + trailer, "Got it.", "One", "1")]
    assert read(*ONE, system("chat_compression", compressedHistory=history)) == [
        *("prompt: One", "reply: 1", f"compaction: {summary}")
    ]


def test_only_typed_text_is_a_prompt(read):
    reminder = "<system-reminder>Plan mode</system-reminder>"
    steered = {"subtype": "mid_turn_user_message", "systemPayload": {"displayText": "Stop"}}
    assert read(
        system("slash_command", phase="invocation", rawCommand="/model"),
        user("u1", f"{reminder}\n\nOne"),
        user("u2", "A task ended", "u1", subtype="notification"),
        user("u3", "[User message received during tool execution]: Stop", "u2", **steered),
    ) == [
        *("notice: /model", f"context: {reminder}", "prompt: One"),
        *("context: A task ended", "prompt: Stop"),
    ]


def test_a_users_title_outlasts_an_automatic_one(read):
    named = system("custom_title", customTitle="Mine", titleSource="manual")
    read(*ONE, named, system("custom_title", customTitle="Made up", titleSource="auto"))
    assert session(SESSION).title == "Mine"


def test_a_bridged_call_shows_as_the_tool_that_it_reaches(read):
    bridged = call("tool_call", arguments={"query": "rye"})
    bridged["functionCall"]["args"]["name"] = "mcp__mill__find"
    read(user("u1", "Find"), assistant("a1", bridged), result("tool_call", "Found"))
    [entry] = entries(SESSION, Kind.CALL)
    assert (entry.tool.name, entry.tool.input) == ("mcp__mill__find", {"query": "rye"})
