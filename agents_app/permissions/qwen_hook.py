"""A PreToolUse hook that makes Qwen Code's subagents ask, as the session itself does.

By default a subagent approves its own edits, and its file can set any other approval mode.
"""

import json
import sys
from typing import Any

_EDITING = {"edit", "write_file", "notebook_edit", "web_fetch", "save_memory"}
_HARMLESS = {
    "read_file", "grep_search", "glob", "list_directory", "lsp", "todo_write", "tool_search",
    "ask_user_question",
}  # fmt: skip


def must_ask(call: dict[str, Any]) -> bool:
    """Whether this is a subagent's call that its mode has approved without the user."""
    mode, tool = call.get("permission_mode"), call.get("tool_name")
    if not call.get("agent_id") or mode in ("default", "plan"):
        return False
    return tool in _EDITING if mode == "auto_edit" else tool not in _HARMLESS


if __name__ == "__main__" and must_ask(json.load(sys.stdin)):
    decision = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "ask",
        "permissionDecisionReason": "A subagent wants to use this tool.",
    }
    json.dump({"hookSpecificOutput": decision}, sys.stdout)
