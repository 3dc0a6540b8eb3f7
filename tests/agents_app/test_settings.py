import pytest

from agents_app import settings
from agents_app.inputs import StartInput
from agents_app.profiles import profile
from sessions_app.stores.journal.schema import Opened, Settings
from sessions_app.stores.journal.state import begin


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
    given = settings.for_child(wanted, profile(agent), begin(opened), by_agent=True)

    assert (given.permissions, profile(agent).mode_id(given)) == expected
