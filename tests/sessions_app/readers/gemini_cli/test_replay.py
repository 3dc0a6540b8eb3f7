import pytest

from sessions_app.core.entries import Kind
from tests.sessions_app.readers.gemini_cli.chats import (
    CHAT,
    header,
    message,
    model,
    response,
    tool_call,
    user,
    write_log,
)
from tests.support.stores import ending, entries, session, shown, tokens

ONE = [user("u1", "One"), model("m1", "1")]
TWO = [user("u2", "Two"), model("m2", "2")]
BOTH_SHOWN = ["prompt: One", "reply: 1", "prompt: Two", "reply: 2"]
SUMMARY = "<state_snapshot>So far</state_snapshot>"
COMPRESSED = [
    user("s", SUMMARY),
    message("gemini", "ack", [{"text": "Got it. Thanks for the additional context!"}]),
    user("u2-copy", "Two"),
    message("gemini", "m2-copy", [{"text": "2"}]),
]


@pytest.fixture
def replayed(yard, indexed):
    def index(*records):
        write_log(yard, header(), *records)
        indexed()
        return shown(CHAT)

    return index


def test_a_repeated_message_replaces_itself_and_its_result_shows_once(replayed):
    arguments = {"file_path": "a.py"}
    assert replayed(
        user("u1", "Read"),
        model("m1", "Reading"),
        model("m1", "Reading", toolCalls=[tool_call("read_file", arguments)]),
        model("m1", "Reading", toolCalls=[tool_call("read_file", arguments, "pass")]),
        message("user", "u2", response("read_file", "pass")),
    ) == ["prompt: Read", "reply: Reading", "call: a.py", "result: pass"]
    assert (session(CHAT).tool_calls, tokens(CHAT)) == (1, (60, 40, 7))


def test_a_result_that_is_only_a_user_message_shows(replayed):
    asked = model("m1", "", toolCalls=[tool_call("glob", {"pattern": "*"})])
    answered = message("user", "u2", response("glob", "a.py"))
    assert replayed(ONE[0], asked, answered)[1:] == ["call: *", "result: a.py"]


@pytest.mark.parametrize(
    "operation",
    [{"$rewindTo": "u2"}, {"$patch": {"removeIds": ["u2", "m2"]}}, {"$set": {"messages": ONE}}],
)
def test_dropped_turns_are_marked_and_their_tokens_still_count(replayed, operation):
    assert replayed(*ONE, *TWO, operation, user("u3", "Three")) == [
        *("prompt: One", "reply: 1", "[prompt: Two]", "[reply: 2]", "prompt: Three")
    ]
    assert tokens(CHAT) == (120, 80, 14)


@pytest.mark.parametrize(
    "compression",
    [
        [{"$set": {"messages": COMPRESSED}}],
        [*COMPRESSED, {"$patch": {"removeIds": ["u1", "m1", "u2", "m2"]}}],
    ],
    ids=["one list", "line by line"],
)
def test_a_compression_keeps_the_turns_and_leaves_out_their_copies(replayed, compression):
    again = [user("u3", "Two"), model("m3", "2")]
    restated = {"$set": {"messages": COMPRESSED + again}}
    assert replayed(*ONE, *TWO, *compression, *again, restated) == [
        *(*BOTH_SHOWN, f"compaction: {SUMMARY}", "prompt: Two", "reply: 2")
    ]
    assert tokens(CHAT) == (180, 120, 21)


def test_a_rewind_to_a_copy_marks_its_original(replayed):
    lines = replayed(*ONE, *TWO, {"$set": {"messages": COMPRESSED}}, {"$rewindTo": "u2-copy"})
    assert lines[:4] == ["prompt: One", "reply: 1", "[prompt: Two]", "[reply: 2]"]


def test_a_history_written_again_under_new_ids_shows_once(replayed):
    opening = "<session_context>Hello</session_context>"
    copies = [user("c0", opening), user("c1", "One"), message("gemini", "c2", [{"text": "1"}])]
    removal = {"$patch": {"removeIds": ["u0", "u1", "m1"]}}
    assert replayed(user("u0", opening), *ONE, *copies, removal, *TWO)[1:] == BOTH_SHOWN


def test_a_rewritten_chat_past_the_message_limit_shows_once(replayed):
    prompts = [user(f"u{n}", f"Prompt {n}") for n in range(1100)]
    lines = replayed(*prompts, {"$set": {"messages": prompts}})
    assert lines == [f"prompt: Prompt {n}" for n in range(1100)]


def test_a_patch_changes_the_text_of_either_speaker(replayed):
    updates = [{"id": "u1", "content": [{"text": "Uno"}]}, {"id": "m1", "content": [{"text": "I"}]}]
    assert replayed(*ONE, {"$patch": {"updates": updates}}) == ["prompt: Uno", "reply: I"]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (TWO, ("completed", None)),
        ([TWO[0]], ("aborted", "interrupted")),
        ([TWO[0], {"$patch": {"removeIds": ["u2"]}}], ("aborted", "cancelled")),
        ([TWO[0], message("info", "i", "Request cancelled.")], ("aborted", "cancelled")),
        ([TWO[0], {"$rewindTo": "u2"}], ("aborted", "error")),
        (
            [TWO[0], {"$rewindTo": "u2"}, message("info", "i", "Request cancelled.")],
            ("aborted", "cancelled"),
        ),
        ([TWO[0], message("error", "e", "Quota exceeded")], ("aborted", "error")),
        ([*TWO, message("info", "i", "Update available")], ("completed", None)),
    ],
)
def test_the_last_records_decide_the_turn_outcome(replayed, records, expected):
    replayed(*ONE, *records)
    assert ending(CHAT) == expected


def test_a_prompt_whose_request_failed_stays_in_view(replayed):
    assert replayed(TWO[0], {"$rewindTo": "u2"}) == [
        "prompt: Two",
        "notice: The model gave no answer, and Gemini CLI dropped the prompt",
    ]


def test_injected_text_and_referenced_files_are_context(replayed):
    files = "--- Content from referenced files ---"
    opening = "<session_context>Hi</session_context>"
    assert replayed(user("u1", f"{opening}\nExplain @a.py", f"\n{files}", "\npass")) == [
        *(f"context: {opening}", "prompt: Explain @a.py", f"context: {files}\npass")
    ]
    assert session(CHAT).title == "Explain @a.py"


def test_a_custom_command_shows_as_it_was_typed(replayed):
    expanded = user("u1", "Review every file", displayContent=[{"text": "/review"}])
    assert replayed(expanded) == ["prompt: /review", "context: Review every file"]


def test_thought_parts_are_not_the_reply(replayed):
    parts = [{"text": "Hm", "thought": True}, {"text": "1"}]
    assert replayed(ONE[0], model("m1", parts))[1:] == ["thinking: Hm", "reply: 1"]


def test_a_summary_is_the_title(replayed):
    replayed(*ONE, {"$set": {"summary": "Counting"}})
    assert session(CHAT).title == "Counting"


@pytest.mark.parametrize(
    ("report", "output", "code"),
    [
        ("<untrusted_context>\nOutput: a\nProcess Group PGID: 1\n</untrusted_context>", "a", 0),
        ("Output: (empty)\nExit Code: 1\nProcess Group PGID: 1", "", 1),
        (
            "Output: Exit Code: 9\nError: x\ny\nProcess Group PGID: 1",
            "Exit Code: 9\nError: x\ny",
            0,
        ),
        (
            "Command: ls\nDirectory: (root)\nStdout: a\nStderr: b\nc\nError: (none)\nExit Code: 2"
            "\nSignal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 1",
            "a\nb\nc",
            2,
        ),
        ("Command was cancelled", "Command was cancelled", None),
    ],
)
def test_a_shell_report_gives_the_output_and_exit_code(replayed, report, output, code):
    ran = tool_call("run_shell_command", {"command": "ls"}, report)
    replayed(ONE[0], model("m1", "", toolCalls=[ran]))
    [result] = entries(CHAT, Kind.RESULT)
    assert (result.text, result.exit_code, result.failed) == (output, code, bool(code))


def test_overwriting_a_file_shows_the_real_diff(replayed):
    display = {"fileDiff": "--- a\n+++ a\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "originalContent": "a\nb"}
    arguments = {"file_path": "/a", "content": "a\nc"}
    wrote = tool_call("write_file", arguments, "Done", resultDisplay=display)
    replayed(ONE[0], model("m1", "", toolCalls=[wrote]))
    [change] = entries(CHAT, Kind.RESULT)[0].changes
    assert (change.path, change.action, change.line_counts()) == ("/a", "edit", (1, 1))
