"""Tool calls are classified alike, whatever names each agent uses."""

import pytest

from sessions_app.core import tool_calls
from sessions_app.core.entries import FileEdit, PlanStep

PATCH = """*** Begin Patch
*** Add File: new.txt
+one
+two
*** Update File: old.txt
*** Move to: moved.txt
 kept
-was
+is
*** End of File
*** Delete File: gone.txt
*** End Patch
"""


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "subject"),
    [
        ("Bash", {"description": "List", "command": "ls\npwd"}, "command", "ls\npwd"),
        ("shell", '{"command": ["/bin/bash", "-lc", "ls | wc"]}', "command", "ls | wc"),
        ("shell", {"command": ["git", "commit", "-m", "a b"]}, "command", "git commit -m 'a b'"),
        ("exec_command", {"cmd": "ls"}, "command", "ls"),
        ("read", {"filePath": "/a"}, "read", "/a"),
        ("read_many_files", {"paths": ["a", 1, "b"]}, "read", "a, b"),
        ("Grep", {"path": "/src", "pattern": "TODO"}, "search", "TODO"),
        ("list_directory", {"dir_path": "/src"}, "search", "/src"),
        ("google_web_search", {"query": "pears"}, "fetch", "pears"),
        ("Agent", {"prompt": "Long", "description": "Short"}, "subagent", "Short"),
        ("mcp__sessionyard__delegate_task", {"description": "Dig"}, "subagent", "Dig"),
        ("mcp__farm__sow", {"rows": 3, "crop": "leeks\nand more"}, "other", "leeks"),
        ("Edit", None, "edit", ""),
    ],
)
def test_a_call_has_a_kind_and_a_subject(name, arguments, kind, subject):
    tool, _ = tool_calls.describe(name, arguments)

    assert (tool.name, tool.kind, tool.subject) == (name, kind, subject)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Edit", {"file_path": "/a", "old_string": "x", "new_string": "y"}),
        ("edit", {"filePath": "/a", "oldString": "x", "newString": "y"}),
        ("replace", {"file_path": "/a", "old_string": "x", "new_string": "y"}),
        ("MultiEdit", {"file_path": "/a", "edits": [{"old_string": "x", "new_string": "y"}, 3]}),
    ],
)
def test_an_edit_is_a_change(name, arguments):
    assert tool_calls.describe(name, arguments)[1] == [FileEdit("/a", "x", "y")]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("apply_patch", PATCH),
        ("apply_patch", {"patchText": PATCH.replace("\n", "\r\n")}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("exec_command", {"cmd": f"cd /repo && apply_patch <<'EOF'\n{PATCH}EOF"}),
    ],
)
def test_a_patch_is_a_change_for_each_file(name, arguments):
    assert tool_calls.describe(name, arguments)[1] == [
        FileEdit("new.txt", new="one\ntwo\n", action="create"),
        FileEdit("moved.txt", patch="@@\n kept\n-was\n+is"),
        FileEdit("gone.txt", action="delete"),
    ]


def test_a_command_that_only_mentions_a_patch_changes_nothing():
    assert tool_calls.describe("Bash", {"command": f"echo '{PATCH}'"})[1] == []


@pytest.mark.parametrize(
    ("name", "members", "field"),
    [("TodoWrite", "todos", "content"), ("update_plan", "plan", "step")],
)
def test_a_plan_has_steps(name, members, field):
    plan = {members: [{field: "Dig", "status": "completed"}, {field: "Sow"}]}

    tool, _ = tool_calls.describe(name, plan)

    assert (tool.subject, tool.steps) == (
        "1 of 2 done",
        [PlanStep("Dig", "completed"), PlanStep("Sow")],
    )
