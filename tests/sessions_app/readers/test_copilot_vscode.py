"""VS Code's chats, beyond what the case of that name pins."""

import pytest

from sessions_app.core.entries import Kind
from sessions_app.core.records import MAX_VALUES
from tests.support import stores

WORKSPACE = "AppData/Roaming/Code - Insiders/User/workspaceStorage/w"
START = {"kind": 0, "v": {"requests": [{"message": {"text": "Hello"}, "timestamp": 1780477200000}]}}


def patch(yard, *patches):
    stores.append(yard.home / WORKSPACE / "chatSessions/s1.jsonl", *patches)


def test_edits_exit_codes_and_the_call_of_a_subagent(yard, indexed):
    yard.copy_home(stores.FIXTURES / "cases/copilot-vscode/home")

    indexed()

    assert stores.edits("patched-chat") == [("/home/dev/orchard/pears.txt", "edit", 1, 0)]
    assert stores.edits("whole-chat") == [("/home/dev/orchard/pears.txt", "edit", 1, 0)]
    assert stores.entries("patched-chat", Kind.RESULT)[1].exit_code == 2
    assert stores.session("c").parent_call is not None


def test_a_patch_revises_the_turn_and_a_damaged_one_is_counted(yard, indexed):
    response = ["requests", 0, "response"]
    patch(yard, START, {"kind": 2, "k": response, "v": [{"value": "Good"}]})
    indexed()

    patch(
        yard,
        {"kind": 1, "k": ["requests", 7, "result"], "v": {}},
        {"kind": 2, "k": response, "i": 0, "v": [{"value": "Good day"}]},
    )
    indexed()

    assert stores.shown("s1") == ["prompt: Hello", "reply: Good day"]
    assert stores.skipped_lines() == 1


def test_a_chat_may_have_more_values_than_one_record(yard, indexed):
    turn = {"message": {"text": "Hello"}, "followups": [0] * (MAX_VALUES * 2 // 3)}
    patch(yard, {"kind": 0, "v": {"requests": [turn, turn]}})

    indexed()

    assert stores.shown("s1") == ["prompt: Hello"] * 2


def test_totals_for_each_model_replace_the_last_calls_tokens(yard, indexed):
    totals = [{"model": "m", "inputTokens": 900, "cachedTokens": 800, "outputTokens": 7}]
    patch(
        yard,
        START,
        {"kind": 1, "k": ["requests", 0, "promptTokens"], "v": 300},
        {"kind": 1, "k": ["requests", 0, "modelTotals"], "v": totals},
    )

    indexed()

    assert stores.tokens("s1") == (100, 800, 7)


@pytest.mark.parametrize(
    ("workspace", "cwd"),
    [
        ({"folder": "file:///c%3A/My%20pears"}, "c:/My pears"),
        ({"folder": "vscode-remote://ssh-remote%2Bshed/srv/pears"}, "/srv/pears"),
        ({"workspace": "file:///srv/all.code-workspace"}, "/srv"),
    ],
)
def test_the_directory_comes_from_the_workspace(yard, indexed, workspace, cwd):
    stores.write_json(yard.home / WORKSPACE / "workspace.json", workspace)
    patch(yard, START)

    indexed()

    assert stores.session("s1").cwd == cwd
