"""A bubble of the editor's chat: a prompt, a reply, a thought, or a call with its result."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, FileEdit, Json, Kind
from sessions_app.core.items import Item, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers.cursor import tools
from sessions_app.readers.fields import (
    count,
    exit_code,
    json_object,
    mapping,
    objects,
    text,
    user_entries,
)
from sessions_app.readers.parsing import convert

_USER = 1
_OUTPUT_FIELDS = ("output", "contents", "resultForModel", "markdown", "result")


class Call(Struct, rename="camel"):
    name: str = ""
    tool_call_id: str = ""
    status: str = ""
    raw_args: Any = None
    params: Any = None
    result: Any = None
    error: Any = None
    user_decision: str = ""
    additional_data: Json = {}


class Bubble(Struct, rename="camel"):
    type: int
    bubble_id: str = ""
    text: str = ""
    thinking: Any = None
    tool_former_data: Call | None = None
    error_details: Json = {}
    token_count: Json = {}
    usage_uuid: str = ""
    model_info: Json = {}
    before: str | None = None
    after: str | None = None


def time_of(record: Json) -> int | None:
    """Some versions time a bubble from the editor's start, which is no date."""
    timing = mapping(record.get("timingInfo"))
    times = (record.get("createdAt"), record.get("timestamp"), timing.get("clientRpcSendTime"))
    return next((time for time in map(milliseconds, times) if time and time > 10**12), None)


def parse(record: Json) -> Iterator[Item]:
    bubble: Bubble = convert(record, Bubble)
    model = text(bubble.model_info.get("modelName")).replace("default", "auto")
    if bubble.type == _USER:
        yield from user_entries(bubble.text)
    else:
        if thought := text(mapping(bubble.thinking).get("text")).strip():
            yield Entry(Kind.THINKING, thought)
        if bubble.text.strip():
            yield Entry(Kind.REPLY, bubble.text, model=model)
    if (call := bubble.tool_former_data) and call.name:
        yield from _call(bubble, call)
    if bubble.error_details:
        yield Entry(Kind.ERROR, text(bubble.error_details.get("message")))
    sent, output = (count(bubble.token_count.get(f"{name}Tokens")) for name in ("input", "output"))
    origin = bubble.usage_uuid and f"cursor {bubble.usage_uuid} {sent} {output}"
    yield Usage("", model, input=sent, output=output, origin=origin)


def _call(bubble: Bubble, call: Call) -> Iterator[Entry]:
    call_id = call.tool_call_id or bubble.bubble_id
    arguments = json_object(call.raw_args) or json_object(call.params)
    entry = tool_calls.call(call.name, arguments, call_id, names=tools.NAMES)
    path = entry.tool.subject if entry.tool and entry.tool.kind == "edit" else ""
    patch = tool_calls.patch_changes(text(arguments.get("patch")))
    has_text = (each for each in entry.changes if each.old or each.new or each.action != "edit")
    entry.changes = patch or list(has_text)
    yield entry
    if call.status == "loading":
        return
    result = json_object(call.result)
    answer = Entry(Kind.RESULT, _output(call, result), call_id=call_id)
    answer.exit_code = exit_code(result.get("exitCodeV2", result.get("exitCode")))
    statuses = {call.status, text(call.additional_data.get("status")), call.user_decision}
    answer.failed = bool(
        statuses & {"error", "cancelled", "rejected"} or answer.exit_code or result.get("rejected")
    )
    if path:
        answer.changes = _changes(path, bubble, result)
    yield answer


def _output(call: Call, result: Json) -> str:
    if call.error:
        error = json_object(call.error)
        return text(error.get("modelVisibleErrorMessage")) or text(call.error)
    for name in _OUTPUT_FIELDS:
        if isinstance(output := result.get(name), str):
            return output
    if result.keys() & {"diff", "afterContentId"}:
        return ""
    return msgspec.json.encode(result).decode() if result else text(call.result).strip("{}")


def _changes(path: str, bubble: Bubble, result: Json) -> list[FileEdit]:
    if bubble.before is not None and bubble.after is not None:
        return [
            FileEdit(
                path, bubble.before, bubble.after, action="edit" if bubble.before else "create"
            )
        ]
    lines = []
    for chunk in objects(mapping(result.get("diff")).get("chunks")):
        old, new = (
            f"{count(chunk.get(f'{side}Start'))},{count(chunk.get(f'{side}Lines'))}"
            for side in ("old", "new")
        )
        # A space follows each line's mark.
        body = [line[:1] + line[2:] for line in text(chunk.get("diffString")).split("\n")]
        if body[0] == "-" and old == "1,1":  # a new file's one empty line
            content = "".join(f"{line[1:]}\n" for line in body[1:])
            return [FileEdit(path, new=content, action="create")]
        lines += [f"@@ -{old} +{new} @@", *body]
    return [FileEdit(path, patch="\n".join(lines))] if lines else []
