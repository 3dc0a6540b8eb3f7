import os

import pytest

from sessions_app.readers import registry
from sessions_app.readers.qwen_code import QwenCodeReader
from tests.sessions_app.readers.gemini_cli import chats
from tests.sessions_app.readers.qwen_code.records import (
    SESSION,
    assistant,
    call,
    result,
    user,
    write,
)
from tests.support.stores import append, ending, listed, session, shown, tokens

ONE = [user("u1", "One"), assistant("a1", "1")]
TASK = {
    "type": "task_execution",
    "subagentName": "explorer",
    "taskDescription": "Find flour",
    "taskPrompt": "Where is the flour?",
    "status": "completed",
    "result": "In the loft",
    "toolCalls": [{"callId": "t1", "name": "glob", "args": {"pattern": "*"}, "result": "loft"}],
    "executionSummary": {"inputTokens": 900, "cachedTokens": 100, "outputTokens": 30},
}
DELEGATION = [
    ONE[0],
    assistant("a1", call("task", description="Find flour")),
    result("task", "In the loft", resultDisplay=TASK),
]


def write_subagent(yard, agent_id, **meta):
    place = f"subagents/{SESSION}/agent-{agent_id}"
    write(yard, user(f"{agent_id}-u", "Look"), assistant(agent_id, "Seen"), place=f"{place}.jsonl")
    if meta:
        write(yard, meta, place=f"{place}.meta.json")


def test_archived_chats_are_sessions_and_sidecars_are_not(yard, indexed):
    write(yard, *ONE, place=f"chats/archive/{SESSION}.jsonl")
    for sidecar in ("ledger.jsonl", "runtime.json"):
        write(yard, *ONE, place=f"chats/{SESSION}.{sidecar}")
    indexed()
    assert listed() == [SESSION]
    assert len(list(QwenCodeReader().discover(yard.home / ".qwen"))) == 1


def test_the_early_layout_is_read(yard, indexed):
    messages = [chats.user("u1", "One"), chats.model("m1", "1", type="qwen")]
    chats.write_document(yard, chats.header(), *messages, store=".qwen", project=chats.HASH)
    append(yard.home / ".qwen/trustedFolders.json", {chats.DIRECTORY: "TRUST_FOLDER"})
    indexed()
    found = session(chats.CHAT)
    assert (found.agent, found.cwd, found.status) == ("qwen-code", chats.DIRECTORY, "completed")
    assert (shown(chats.CHAT), tokens(chats.CHAT)) == (["prompt: One", "reply: 1"], (60, 40, 7))


def test_a_subagent_without_a_file_is_rebuilt_from_its_result(yard, indexed):
    write(yard, *DELEGATION)
    indexed()
    child = session("c1")
    assert (child.parent, child.title, child.cwd) == (session(SESSION), "Find flour", "/mill")
    assert shown("c1") == [
        *("prompt: Where is the flour?", "call: *", "result: loft", "reply: In the loft")
    ]
    assert shown(SESSION) == ["prompt: One", "call: Find flour", "result: In the loft"]
    assert (tokens(SESSION), tokens("c1")) == ((60, 40, 5), (800, 100, 30))


@pytest.mark.parametrize("meta", [{"toolUseId": "c1"}, {"description": "Find flour"}, {}])
def test_a_subagent_with_a_file_shows_once(yard, indexed, meta):
    write(yard, *DELEGATION)
    write_subagent(yard, "explorer-1", **meta)
    indexed()
    assert listed() == [SESSION, "explorer-1"]
    assert session("explorer-1").parent == session(SESSION)


def test_the_sidecar_gives_a_subagents_parent_and_outcome(yard, indexed):
    write(yard, *ONE)
    write_subagent(yard, "outer", status="completed")
    write_subagent(yard, "inner")
    indexed()
    meta = {"parentAgentId": "outer", "status": "cancelled"}
    write(yard, meta, place=f"subagents/{SESSION}/agent-inner.meta.json")
    indexed()
    assert (session("inner").parent, session("inner").depth) == (session("outer"), 2)
    assert ending("inner") == ("aborted", "cancelled")


def test_a_subagent_whose_call_was_cancelled_is_not_shown_as_failed(yard, indexed):
    stopped = result("agent", "", status="cancelled", resultDisplay={"subagentName": "explore"})
    write(yard, user("u1", "Bake"), assistant("a1", call("agent")), stopped)
    write_subagent(yard, "explore-c1", status="failed", lastUpdatedAt="2026-01-01T00:00:00Z")
    indexed()
    assert ending("explore-c1") == ("aborted", "cancelled")
    assert session("explore-c1").updated_at >= 1_767_225_600_000


def test_pid_files_stay_in_the_home_when_transcripts_move(yard):
    environ = {"QWEN_HOME": "/own", "QWEN_RUNTIME_DIR": "/runtime"}
    assert list(map(str, registry.reader("qwen-code").roots(yard.home, environ))) == [
        "/runtime",
        "/own",
    ]


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        ([{"sessionId": "a"}], {"a": (True, True)}),
        ([{"sessionId": "a"}, {"sessionId": "b"}], {"a": (True, False), "b": (True, False)}),
        ([{"sessionId": "a", "kind": "serve"}], {"a": (True, False)}),
        ([{"sessionId": "a", "procStart": "another-boot:1"}], {"a": (False, False)}),
        ([{"sessionId": None}], {}),
    ],
)
def test_pid_files_show_processes_and_never_their_token(yard, signs, expected):
    root = yard.home / ".qwen"
    for slot, sign in enumerate(signs):
        fields = sign | {"pid": os.getpid(), "ipcToken": "hush"}
        append(root / f"sessions/{os.getpid()}-{slot}.json", fields)
    found = list(QwenCodeReader().owning_processes(root))
    assert {each.key: (each.alive, each.exclusive) for each in found} == expected
    assert "hush" not in repr(found)
