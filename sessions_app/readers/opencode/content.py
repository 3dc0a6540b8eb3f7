"""The entries of one record of an OpenCode session's log."""

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, FileEdit, Image, Json, Kind
from sessions_app.core.records import milliseconds
from sessions_app.readers.fields import exit_code, inline_image, is_wrapped, mapping, objects, text
from sessions_app.readers.opencode import messages

_INJECTED = ("synthetic", "system", "skill")
_MALFORMED_CALL = "invalid"  # OpenCode runs this tool in its place, and calls that completed


def entries(record: Json) -> list[Entry]:
    if "part" in record:
        of = record["of"]
        found, time = _part(record["part"], of), milliseconds(of.get("time"))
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
    role, said = messages.role(info), text(info.get("text"))
    if info.get("error"):
        ended = messages.time(info, "completed")
        if messages.was_cancelled(info):
            return [Entry(Kind.INTERRUPTION, "Interrupted", ended)]
        return [Entry(Kind.ERROR, messages.error_text(info["error"]), ended)]
    if role == "user":
        prompt = [_user_text(said)] if said else []
        return prompt + [_file(file, Kind.PROMPT) for file in objects(info.get("files"))]
    if role in _INJECTED:
        return [Entry(Kind.CONTEXT, said)] if said else []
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


def _part(part: Json, of: Json) -> list[Entry]:
    form, is_users = part.get("type"), of.get("role") == "user"
    if form == "tool":
        return _tool(part, of)
    if form == "tool-invocation":
        return _tool(_as_tool(mapping(part.get("toolInvocation")), mapping(of.get("tool"))), of)
    if form == "file":
        return [_file(part, Kind.PROMPT if is_users else Kind.REPLY)]
    if form == "subtask":
        return [Entry(Kind.PROMPT, text(part.get("prompt")))]
    if form == "compaction":
        return [Entry(Kind.COMPACTION)]
    if form == "retry":
        return [Entry(Kind.ERROR, messages.error_text(part.get("error")), messages.time(part))]
    said = text(part.get("text")) or text(part.get("reasoning"))
    if form not in ("text", "reasoning") or not said.strip():
        return []
    if part.get("synthetic") or part.get("ignored"):
        return [Entry(Kind.CONTEXT, said)]
    if is_users:
        return [_user_text(said)]
    if "summarises" in of:
        return [Entry(Kind.COMPACTION, said)]
    kind = Kind.REPLY if form == "text" else Kind.THINKING
    time = messages.time(part, "start")
    return [Entry(kind, said, time, model=text(of.get("model")), cut=bool(of.get("cut")))]


def _user_text(said: str) -> Entry:
    """Plugins send messages as the user, without marking them synthetic."""
    return Entry(Kind.CONTEXT if is_wrapped(said) else Kind.PROMPT, said)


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


def _tool(part: Json, of: Json) -> list[Entry]:
    """One part holds both the call and, once there is one, its result."""
    state = mapping(part.get("state"))
    call_id = text(part.get("callID")) or text(part.get("id"))
    name = text(part.get("tool")) or text(part.get("name"))
    started = messages.time(state, "start") or messages.time(part)
    call = tool_calls.call(name, state.get("input"), call_id, started)
    call.model = text(of.get("model"))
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
        result.changes = _applied(call.changes, metadata)
        result.overwrote = metadata.get("exists") is True and not result.changes
    return [call, result]


def _applied(asked: list[FileEdit], metadata: Json) -> list[FileEdit]:
    """The diff that the tool really made, where it gives one."""
    diff = text(metadata.get("diff"))
    is_edit = len(asked) == 1 and (asked[0].action == "edit" or metadata.get("exists") is True)
    if is_edit and "\n@@" in diff:
        return [FileEdit(asked[0].path, patch=diff)]
    return []
