"""The entries of one record of an OpenCode session's log."""

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, FileEdit, Image, Json, Kind
from sessions_app.core.records import milliseconds
from sessions_app.readers.fields import (
    exit_code,
    inline_image,
    mapping,
    objects,
    text,
    user_entries,
)
from sessions_app.readers.formats.opencode import messages

_INJECTED = ("synthetic", "system", "skill")
_MALFORMED_CALL = "invalid"  # OpenCode runs this tool in its place, and calls that completed


def entries(record: Json) -> list[Entry]:
    if "part" in record:
        message = record["of"]
        found, time = (_part(record["part"], message), milliseconds(message.get("time")))
    elif "message" in record:
        info = messages.flattened(record["message"])
        found, time = _message(info), messages.time(info)
    else:
        return []
    for entry in found:
        entry.time = entry.time or time
    return found


def _message(info: Json) -> list[Entry]:
    """Before 2.x, a message itself shows no more than how it failed."""
    role, body = messages.role(info), text(info.get("text"))
    if info.get("error"):
        ended = messages.time(info, "completed")
        if messages.was_cancelled(info):
            return [Entry(Kind.INTERRUPTION, "Interrupted", ended)]
        return [Entry(Kind.ERROR, messages.error_text(info["error"]), ended)]
    if role == "user":
        return user_entries(body) + [
            _file(file, Kind.PROMPT) for file in objects(info.get("files"))
        ]
    if role in _INJECTED:
        return [Entry(Kind.CONTEXT, body)] if body else []
    if role == "compaction":
        return [Entry(Kind.COMPACTION, text(info.get("summary")))]
    if role == "shell":
        output = text(info.get("output")) or text(mapping(info.get("output")).get("output"))
        command = Entry(Kind.NOTICE, f"! {text(info.get('command'))}")
        return [command, Entry(Kind.CONTEXT, output)] if output else [command]
    if role == "model-switched":
        return [Entry(Kind.NOTICE, f"Switched to the model {messages.model(info)}")]
    if role == "agent-switched":
        return [Entry(Kind.NOTICE, f"Switched to the agent {text(info.get('agent'))}")]
    return []


def _part(part: Json, message: Json) -> list[Entry]:
    part_type, is_from_user = part.get("type"), message.get("role") == "user"
    if part_type == "tool":
        return _tool(part, message)
    if part_type == "tool-invocation":
        return _tool(
            _as_tool(mapping(part.get("toolInvocation")), mapping(message.get("tool"))), message
        )
    if part_type == "file":
        return [_file(part, Kind.PROMPT if is_from_user else Kind.REPLY)]
    if part_type == "subtask":
        return [Entry(Kind.PROMPT, text(part.get("prompt")))]
    if part_type == "compaction":
        return [Entry(Kind.COMPACTION)]
    if part_type == "retry":
        return [Entry(Kind.ERROR, messages.error_text(part.get("error")), messages.time(part))]
    body = text(part.get("text")) or text(part.get("reasoning"))
    if part_type not in ("text", "reasoning") or not body.strip():
        return []
    if part.get("synthetic") or part.get("ignored"):
        return [Entry(Kind.CONTEXT, body)]
    if is_from_user:
        return user_entries(body)  # plugins inject text without marking it synthetic
    if "summarises" in message:
        return [Entry(Kind.COMPACTION, body)]
    kind = Kind.REPLY if part_type == "text" else Kind.THINKING
    time = messages.time(part, "start")
    return [Entry(kind, body, time, model=text(message.get("model")), cut=bool(message.get("cut")))]


def _file(file: Json, speaker: Kind) -> Entry:
    if images := _images([file]):
        return Entry(speaker, images=images)
    return Entry(Kind.CONTEXT, f"Attached {text(file.get('filename')) or text(file.get('name'))}")


def _images(files: list[Json]) -> list[Image]:
    images = []
    for file in files:
        url, media_type = text(file.get("url")) or text(file.get("uri")), text(file.get("mime"))
        if image := inline_image(url):
            images.append(image)
        elif media_type.startswith("image/") and (data := text(file.get("data"))):
            images.append(Image(media_type, data))
    return images


def _as_tool(invocation: Json, metadata: Json) -> Json:
    """The earliest form of a tool part, in the later one."""
    ended = "error" if metadata.get("error") else "completed"
    state = {
        "status": ended if invocation.get("state") == "result" else "running",
        "input": invocation.get("args"),
        "output": invocation.get("result"),
        "metadata": metadata,
        "time": metadata.get("time"),
    }
    return {
        "callID": invocation.get("toolCallId"),
        "tool": invocation.get("toolName"),
        "state": state,
    }


def _tool(part: Json, message: Json) -> list[Entry]:
    """One part holds both the call and, once there is one, its result."""
    state = mapping(part.get("state"))
    call_id = text(part.get("callID")) or text(part.get("id"))
    name = text(part.get("tool")) or text(part.get("name"))
    started = messages.time(state, "start") or messages.time(part)
    call = tool_calls.call(name, state.get("input"), call_id, started)
    call.model = text(message.get("model"))
    if state.get("status") not in ("completed", "error"):
        return [call]
    metadata, content = mapping(state.get("metadata")), objects(state.get("content"))
    texts = [state.get("output"), *(each.get("text") for each in content)]
    result = Entry(
        Kind.RESULT,
        "\n".join(filter(None, [*map(text, texts), messages.error_text(state.get("error"))])),
        messages.time(state, "end") or messages.time(part, "completed"),
        call_id=call_id,
        exit_code=exit_code(metadata.get("exit")),
        images=_images(content + objects(state.get("attachments"))),
    )
    result.failed = state["status"] == "error" or bool(result.exit_code) or name == _MALFORMED_CALL
    if not result.failed:
        result.changes = _applied_changes(call.changes, metadata)
        result.overwrote = metadata.get("exists") is True and not result.changes
    return [call, result]


def _applied_changes(requested: list[FileEdit], metadata: Json) -> list[FileEdit]:
    """The diff that the tool really made, where it gives one."""
    diff = text(metadata.get("diff"))
    is_edit = len(requested) == 1 and (
        requested[0].action == "edit" or metadata.get("exists") is True
    )
    if is_edit and "\n@@" in diff:
        return [FileEdit(requested[0].path, patch=diff)]
    return []
