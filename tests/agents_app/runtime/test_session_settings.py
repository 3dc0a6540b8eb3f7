import pytest

from agents_app.inputs import StartInput
from agents_app.permissions.rules import AccessLevel
from agents_app.profiles.registry import profile
from agents_app.runtime import session_settings
from sessions_app.journal.schema import Opened, Settings
from sessions_app.journal.state import begin


@pytest.mark.parametrize(
    ("parents", "agent", "asked", "expected"),
    [
        ({"permissions": "allow"}, "qwen-code", {}, ("allow", "yolo")),
        ({"permissions": "allow"}, "qwen-code", {"permissions": "ask"}, ("ask", "default")),
        ({}, "qwen-code", {"permissions": "allow"}, ("ask", "default")),
        ({}, "codex", {"mode": "agent-full-access"}, ("ask", "read-only")),
        ({}, "opencode", {"mode": "users-own"}, ("ask", "build")),
        ({"mode": "acceptEdits"}, "gemini-cli", {"mode": "autoEdit"}, ("ask", "autoEdit")),
        ({"mode": "acceptEdits"}, "gemini-cli", {"mode": "yolo"}, ("ask", "default")),
        ({"permissions": "allow", "mode": "plan"}, "opencode", {}, ("ask", "plan")),
    ],
)
def test_a_childs_permissions_and_mode_are_narrowed_to_its_parents(parents, agent, asked, expected):
    opened = Opened(
        id="parent", agent="claude-code", kind="task", title="", workspace={},
        settings=Settings(**parents),
    )  # fmt: skip

    wanted = StartInput(prompt="Go", **asked)
    given = session_settings.for_child(wanted, profile(agent), begin(opened), by_agent=True)

    assert (given.permissions, profile(agent).mode_id(given)) == expected


@pytest.mark.parametrize(
    ("parents_mode", "ceiling", "agent", "expected"),
    [
        ("locked", AccessLevel.READ, "claude-code", ("ask", "plan")),
        ("locked", AccessLevel.READ, "opencode", ("ask", "plan")),
        ("locked", None, "claude-code", ("ask", "default")),
        ("open", AccessLevel.ALL, "claude-code", ("allow", "acceptEdits")),
        ("", AccessLevel.ASK, "claude-code", ("ask", "default")),
        ("", AccessLevel.ASK, "opencode", ("allow", "build")),  # the same deny rules bind it
    ],
)
def test_a_child_does_not_escape_its_parents_deny_rules(parents_mode, ceiling, agent, expected):
    above = Settings(permissions="allow", mode=parents_mode)
    parent = begin(Opened(id="p", agent="opencode", kind="task", title="", workspace={}))
    parent.settings, parent.ceiling = above, ceiling

    given = session_settings.for_child(
        StartInput(prompt="Go"), profile(agent), parent, by_agent=True
    )

    assert (given.permissions, profile(agent).mode_id(given)) == expected


@pytest.mark.parametrize(
    ("chats", "asked", "expected"),
    [
        (("ask", ""), ("allow", ""), ("ask", "")),
        (("ask", ""), ("ask", "auto"), ("ask", "")),
        (("ask", "plan"), ("allow", "default"), ("ask", "plan")),
        (("ask", ""), ("allow", "plan"), ("ask", "plan")),
        (("allow", ""), ("ask", ""), ("ask", "")),
        (("ask", "auto"), ("ask", ""), ("ask", "")),
    ],
)
def test_a_request_to_a_chat_runs_with_the_narrower_permissions(chats, asked, expected):
    chat, request = (Settings(permissions=each[0], mode=each[1]) for each in (chats, asked))

    turn = session_settings.for_chat_turn(request, profile("claude-code"), chat) or chat

    assert (turn.permissions, turn.mode) == expected
