"""Vibe's tool calls, in each of its formats."""

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry
from sessions_app.readers.fields import text
from sessions_app.readers.formats import edits

_USUAL_NAMES = {"search_replace": "edit", "todo": "todowrite", "spawn": "task"}
_ARGUMENTS = {"old_str": "old_string", "new_str": "new_string", "task": "prompt"}


def call(name: str, arguments: object, call_id: str) -> Entry:
    own = name.rpartition(".")[2] if name.startswith(("file_system.", "agents.")) else name
    names = tool_calls.ToolNames({name.lower(): _USUAL_NAMES.get(own, own)}, _ARGUMENTS)
    entry = tool_calls.call(name, arguments, call_id, names=names)
    if entry.tool and own == "search_replace":
        path, content = entry.tool.subject, entry.tool.input.get("content")
        as_list = tool_calls.describe(name, {"path": path, "edits": content}, names)[1]
        entry.changes = (
            as_list if isinstance(content, list) else edits.replacements(path, text(content))
        )
    return entry
