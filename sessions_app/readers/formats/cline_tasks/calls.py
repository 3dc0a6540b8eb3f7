"""A tool call as the extension's panel shows it, under the name that the model used."""

import re

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, FileEdit, Json, Kind, ToolKind
from sessions_app.readers.fields import json_object, objects, text
from sessions_app.readers.formats import edits

_PANEL_NAMES = {
    "readFile": "read_file",
    "editedExistingFile": "replace_in_file",
    "newFileCreated": "write_to_file",
    "fileDeleted": "delete_file",
    "appliedDiff": "apply_diff",
    "insertContent": "insert_content",
    "searchAndReplace": "search_and_replace",
    "listFilesTopLevel": "list_files",
    "listFilesRecursive": "list_files",
    "listCodeDefinitionNames": "list_code_definition_names",
    "searchFiles": "search_files",
    "codebaseSearch": "codebase_search",
    "newTask": "new_task",
    "updateTodoList": "update_todo_list",
}
_NAMES = tool_calls.ToolNames(
    tools={"execute_command": "bash", "write_to_file": "write", "update_todo_list": "todowrite"}
    | dict.fromkeys(("replace_in_file", "apply_diff", "insert_content"), "edit")
    | dict.fromkeys(("search_and_replace", "search_replace"), "edit")
    | dict.fromkeys(("list_files", "list_code_definition_names"), "ls")
    | dict.fromkeys(("search_files", "codebase_search"), "grep")
    | dict.fromkeys(("new_task", "use_subagents"), "task"),
    arguments={"regex": "pattern"},
)
_PANEL_ONLY = ("tool", "operationIsLocatedInWorkspace", "isOutsideWorkspace", "isProtected")
_EXIT_CODE = re.compile(r"(?:Exit code: |exit code )(-?\d{1,9})")
_OUTPUT = re.compile(r"\ACommand (?:executed|failed)\b(?:.*\n){1,2}?Output:\n")
_FAILURE = re.compile(
    r'The user denied|The tool execution failed|Error\b|\{"status":"(?:denied|error)"'
    r"|<error_details>|Unable to apply|Access to .{1,500} is blocked"
)


def kind_of(name: str) -> ToolKind:
    return tool_calls.describe(name, {}, _NAMES)[0].kind


def call(form: str, body: str) -> Entry | None:
    """The call that a message of this form shows, if any."""
    match form:
        case "command":
            return _call("execute_command", {"command": body.removesuffix("REQ_APP")})
        case "browser_action_launch":
            return _call("browser_action", {"url": body})
        case "browser_action":
            return _call(form, json_object(body))
        case "use_subagents":
            shown = json_object(body)
            return _call(form, shown | {"description": "Subagents"})
        case "use_mcp_server":
            shown = json_object(body)
            name = f"{text(shown.get('serverName'))}.{text(shown.get('toolName')) or 'resource'}"
            return _call(name, shown.get("arguments") or {"url": shown.get("uri")})
        case "tool":
            return _tool(json_object(body))
    return None


def result(call: Entry, body: str, output: str, failed: bool) -> Entry:
    entry = Entry(Kind.RESULT, output, call_id=call.call_id)
    entry.failed = failed or bool(_FAILURE.match(output))
    if call.tool and call.tool.kind == "command" and output.startswith("Command "):
        if stated := _EXIT_CODE.search(output[:1000].partition("\nOutput:")[0]):
            entry.exit_code = int(stated[1])
            entry.failed |= entry.exit_code != 0
        entry.text = _OUTPUT.sub("", output)
    elif any(change.action == "create" for change in call.changes):
        entry.overwrote = json_object(body).get("tool") == "editedExistingFile"
    return entry


def listing(body: str) -> str:
    """The panel keeps what a search found in the call itself."""
    shown = json_object(body)
    name = _PANEL_NAMES.get(text(shown.get("tool")), "")
    return text(shown.get("content")) if kind_of(name) == "search" else ""


def _call(name: str, arguments: object) -> Entry:
    return tool_calls.call(name, arguments, names=_NAMES)


def _tool(shown: Json) -> Entry | None:
    panel_name = text(shown.get("tool"))
    if panel_name in ("", "finishTask", "summarizeTask"):
        return None
    name = _PANEL_NAMES.get(panel_name, panel_name)
    kind = kind_of(name)
    left_out = (*_PANEL_ONLY, "originalContent", "content" if kind in ("read", "search") else "")
    arguments = {key: value for key, value in shown.items() if key not in left_out}
    if kind == "read" and "batchFiles" in shown:
        arguments = {"paths": [each.get("path") for each in objects(shown["batchFiles"])]}
    elif kind == "subagent":
        arguments["prompt"] = arguments.pop("content", "")
    elif kind == "fetch":
        arguments = {"url": shown.get("path")}
    entry = _call(name, arguments)
    if kind == "edit" and name != "delete_file" and entry.tool:
        files = objects(shown.get("batchDiffs")) or [shown]
        entry.changes = [change for file in files for change in _changes(file)]
        entry.tool.subject = ", ".join(text(file.get("path")) for file in files)
    return entry


def _changes(file: Json) -> list[FileEdit]:
    """Each version has put another form of the edit into `content` and `diff`."""
    path, content = text(file.get("path")), text(file.get("content"))
    blocks = "\n".join(text(each.get("content")) for each in objects(file.get("diffs")))
    for body in (content, text(file.get("diff")), blocks):
        is_patch = "*** Begin Patch" in body[:200]
        if found := (
            tool_calls.patch_changes(body)
            if is_patch
            else edits.from_diff(path, body) or edits.replacements(path, body)
        ):
            return found
    is_whole = file.get("tool") in ("newFileCreated", "editedExistingFile") and "content" in file
    return [FileEdit(path, new=content, action="create")] if is_whole and path else []
