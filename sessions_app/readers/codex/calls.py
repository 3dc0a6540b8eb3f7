"""Codex's tool calls and their results, from response items and from events."""

import re
from collections.abc import Iterator

from sessions_app.core import records, tool_calls
from sessions_app.core.entries import Entry, FileEdit, Json, Kind, Tool
from sessions_app.readers.codex import script
from sessions_app.readers.fields import count, exit_code, mapping, objects, text
from sessions_app.readers.formats.openai import images, part_texts

# What Codex puts before a tool's output, for the model.
_HEADER = re.compile(
    r"(?:(?:Chunk ID:|Wall time|Exit code:|Process exited with|Process running with"
    r"|Original token count:|Total output lines:|Script (?:completed|failed|running|terminated))"
    r"[^\n]*\n){1,8}Output:\n?"
)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)
# This line is kept, or the output so far would pass for all of it.
_STILL_RUNNING = re.compile(r"^(?:Process|Script) running.*\n", re.MULTILINE)
_FAILURE = re.compile(
    r"Script (?:failed|terminated)|(?:Wall time[^\n]*\n)?aborted(?: by user|\Z)"
    r"|apply_patch verification failed|(?:exec command|patch) rejected|exec_command failed"
    r"|write_stdin failed|execution error:|failed to parse function arguments|unsupported call:"
    r"|failed in sandbox"
)
# The tools that manage subagents answer with an object of these.
_AGENT_FIELDS = {
    "agent_id",
    "message",
    "nickname",
    "previous_status",
    "status",
    "submission_id",
    "task_name",
    "timed_out",
}


def function_call(item: Json) -> list[Entry]:
    name, namespace = text(item.get("name")), text(item.get("namespace"))
    if namespace.startswith("mcp__"):
        name = f"{namespace.removesuffix('__')}__{name}"
    arguments = item.get("arguments", item.get("input"))
    if name != "exec" or item.get("type") != "custom_tool_call":
        return [tool_calls.call(name, arguments, _call_id(item))]
    tool, changes = script.describe(name, text(arguments))
    return [Entry(Kind.CALL, call_id=_call_id(item), tool=tool, changes=changes)]


def shell_call(item: Json) -> list[Entry]:
    return [tool_calls.call("local_shell", item.get("action"), _call_id(item))]


def web_search(item: Json) -> list[Entry]:
    return _hosted_call(tool_calls.call("web_search", item.get("action")), item)


def image_generation(item: Json) -> list[Entry]:
    prompt = text(item.get("revised_prompt"))
    call = Entry(Kind.CALL, tool=Tool("image_generation", "other", prompt, {"prompt": prompt}))
    found = _hosted_call(call, item)
    found[-1].images = images([f"data:image/png;base64,{text(item.get('result'))}"])
    return found


def _hosted_call(call: Entry, item: Json) -> list[Entry]:
    """A tool that ran at the provider has no output item; without a result it would look open."""
    call.call_id = _call_id(item) or "hosted"
    return [call, Entry(Kind.RESULT, call_id=call.call_id, failed=item.get("status") == "failed")]


def tool_search(item: Json) -> list[Entry]:
    return [tool_calls.call("tool_search", item.get("arguments"), _call_id(item))]


def tool_search_output(item: Json) -> list[Entry]:
    names = "\n".join(text(tool.get("name")) for tool in objects(item.get("tools")))
    return [Entry(Kind.RESULT, names, call_id=_call_id(item))]


def output(item: Json) -> list[Entry]:
    body = item.get("output")
    result = Entry(Kind.RESULT, call_id=_call_id(item))
    if isinstance(body, dict):
        result.failed = body.get("success") is False
        body = body.get("content", body.get("output"))
    pieces = filter(None, (_unwrapped(piece, result) for piece in part_texts(body)))
    result.text = "".join(piece if piece.endswith("\n") else f"{piece}\n" for piece in pieces)
    result.text = result.text.removesuffix("\n")
    result.images = images([part.get("image_url") for part in objects(body)])
    return [result]


def _unwrapped(piece: str, result: Entry) -> str:
    """Strip Codex's wrapper from the output, and copy its exit code and failure to `result`."""
    code = None
    result.failed |= _FAILURE.match(piece) is not None
    if header := _HEADER.match(piece):
        stated = _EXIT_CODE.search(header[0])
        piece, code = piece[header.end() :], int(stated[1]) if stated else None
        piece = "".join(_STILL_RUNNING.findall(header[0])) + piece
    elif piece == "{}":
        piece = ""
    elif piece.startswith("{") and (wrapper := records.decode(piece.encode())):
        details = mapping(wrapper.get("metadata")) or wrapper
        if "output" in wrapper and details.keys() & {"exit_code", "wall_time_seconds"}:
            piece, code = text(wrapper["output"]), exit_code(details.get("exit_code"))
            if code is None and (process := count(details.get("session_id"))):
                piece = f"Process running with session ID {process}\n{piece}"
        elif wrapper.keys() <= _AGENT_FIELDS and wrapper.keys() - {"message", "status"}:
            piece = "\n".join(_field_lines(wrapper))
    if code is not None and not result.exit_code:  # of several commands, the first that failed
        result.exit_code = code
        result.failed |= code != 0
    return piece


def _field_lines(fields: Json) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _field_lines(value)
        elif value:
            yield f"{name.replace('_', ' ')}: {'yes' if value is True else value}"


def command_ended(event: Json) -> list[Entry]:
    """Its result and, for a failure that no call's result can show, a notice."""
    printed = text(event.get("aggregated_output")) or _streams(event)
    code = exit_code(event.get("exit_code"))
    failed = bool(code) or event.get("status") in ("failed", "declined")
    found = [
        Entry(
            Kind.RESULT,
            printed.removesuffix("\n"),
            call_id=_call_id(event),
            failed=failed,
            exit_code=code,
        )
    ]
    if code:
        command = tool_calls.command_line(event.get("command"))
        found.append(Entry(Kind.NOTICE, f"Exit code {code}: {command}"))
    return found


def patch_ended(event: Json) -> list[Entry]:
    failed = event.get("success") is False or event.get("status") in ("failed", "declined")
    changes = [
        _change(path, mapping(change)) for path, change in mapping(event.get("changes")).items()
    ]
    printed = _streams(event).removesuffix("\n")
    return [Entry(Kind.RESULT, printed, call_id=_call_id(event), failed=failed, changes=changes)]


def _change(path: str, change: Json) -> FileEdit:
    action = text(change.get("type"))
    if not action and change:  # once the only key
        action, details = next(iter(change.items()))
        change = mapping(details)
    if action == "add":
        return FileEdit(path, new=text(change.get("content")), action="create")
    if action == "delete":
        return FileEdit(path, old=text(change.get("content")), action="delete")
    return FileEdit(text(change.get("move_path")) or path, patch=text(change.get("unified_diff")))


def _streams(event: Json) -> str:
    return text(event.get("stdout")) + text(event.get("stderr"))


def _call_id(item: Json) -> str:
    return text(item.get("call_id")) or text(item.get("id"))
