"""Copilot's tool calls and results, from a round of the model or from a part of the panel."""

import re
from collections.abc import Iterator

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, FileEdit, Json, Kind
from sessions_app.readers.fields import exit_code, json_object, mapping, objects, text, uri_path

_USUAL_NAMES = {
    "bash": "run_in_terminal copilot_runinterminal",
    "read": "copilot_readfile",
    "edit": "replace_string_in_file multi_replace_string_in_file insert_edit_into_file "
    "edit_notebook_file copilot_replacestring copilot_multireplacestring copilot_insertedit "
    "copilot_applypatch copilot_editnotebook copilot_createfile",
    "write": "create_file",
    "grep": "semantic_search copilot_findtextinfiles copilot_findfiles copilot_listdirectory "
    "copilot_searchcodebase search",
    "webfetch": "fetch_webpage copilot_fetchwebpage",
    "todowrite": "manage_todo_list",
    "task": "runsubagent",
}
_TOOLS = tool_calls.ToolNames(
    tools={name: usual for usual, names in _USUAL_NAMES.items() for name in names.split()}
    | {"run shell command": "bash", "edit file": "edit", "create file": "edit"},
    arguments={"todoList": "todos", "title": "content", "code": "content", "newCode": "content"},
)
_FAILURE = re.compile(
    r"ERROR while calling tool|String replacement failed|Applying patch failed"
    r"|The user (?:chose to skip|cancelled) the tool call"
)
_NOT_RUN = (False, {"type": 0}, {"type": 5})  # denied or skipped


def details(part: Json) -> Json:
    return mapping(part.get("toolSpecificData"))


def from_round(call: Json, result: object, part: Json) -> list[Entry]:
    name, call_id = text(call.get("name")), text(call.get("id"))
    entry = tool_calls.call(name, call.get("arguments"), call_id, names=_TOOLS)
    if entry.tool and name == "multi_replace_string_in_file":
        each_edit = objects(entry.tool.input.get("replacements"))
        entry.changes = [c for each in each_edit for c in tool_calls.describe("edit", each)[1]]
        entry.tool.subject = ", ".join(dict.fromkeys(change.path for change in entry.changes))
    if result is None:
        return [entry, _result(call_id, _shown_output(part), part)] if part else [entry]
    return [entry, _result(call_id, _joined(mapping(result).get("content")), part)]


def from_part(part: Json) -> list[Entry]:
    shown, call_id = details(part), text(part.get("toolCallId"))
    given = shown.get("rawInput") or shown.get("input") or _result_details(part).get("input")
    arguments = dict(json_object(given))
    if shown.get("kind") == "terminal":
        line = mapping(shown.get("commandLine"))
        arguments["command"] = (
            line.get("userEdited") or line.get("original") or shown.get("command")
        )
    arguments |= {
        name: shown[name] for name in ("todoList", "description", "prompt") if name in shown
    }
    message = part.get("invocationMessage")
    for uri in list(mapping(mapping(message).get("uris")).values())[:1]:
        arguments.setdefault("filePath", uri_path(uri))
    entry = tool_calls.call(text(part.get("toolId")), arguments, call_id, names=_TOOLS)
    entry.changes = []  # they follow as parts of their own
    if entry.tool and entry.tool.kind != "edit":
        entry.tool.subject = entry.tool.subject or _plain(message)
    has_ended = part.get("isComplete", True)
    return [entry, _result(call_id, _shown_output(part), part)] if has_ended else [entry]


def bare_edit(path: str, changes: list[FileEdit]) -> list[Entry]:
    call = tool_calls.call("edit", {"filePath": path}, path)
    call.changes = changes
    return [call, Entry(Kind.RESULT, call_id=path)]


def _result(call_id: str, output: str, part: Json) -> Entry:
    code = exit_code(mapping(details(part).get("terminalCommandState")).get("exitCode"))
    failed = code or _FAILURE.match(output) or _result_details(part).get("isError")
    was_refused = part.get("isConfirmed") in _NOT_RUN
    return Entry(
        Kind.RESULT, output, call_id=call_id, exit_code=code, failed=bool(failed or was_refused)
    )


def _result_details(part: Json) -> Json:
    return mapping(part.get("resultDetails"))


def _shown_output(part: Json) -> str:
    shown = details(part)
    return (
        text(mapping(shown.get("terminalCommandOutput")).get("text"))
        or text(shown.get("output") or shown.get("result"))
        or _joined(_result_details(part).get("output"))
        or _plain(part.get("pastTenseMessage"))
    )


def _plain(message: object) -> str:
    return text(message) or text(mapping(message).get("value"))


def _joined(content: object) -> str:
    pieces: list[str] = []
    for piece in _texts(content):
        if piece is None and pieces and not pieces[-1].endswith("\n"):
            pieces.append("\n")
        elif piece:
            pieces.append(piece)
    return "".join(pieces)


def _texts(value: object) -> Iterator[str | None]:
    """A result is text, or the tree of elements that made up the prompt. None ends a line."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for member in value:
            yield from _texts(member)
    elif isinstance(value, dict) and value.get("isText") is not False:
        if value.get("lineBreakBefore"):
            yield None
        for name in ("value", "node", "children", "text"):
            yield from _texts(value.get(name))
