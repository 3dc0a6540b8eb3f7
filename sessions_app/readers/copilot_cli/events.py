"""What each of Copilot CLI's events shows."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Image, Json, Kind
from sessions_app.core.items import AbandonMessage, Facts, Item, Title, UnknownRecord
from sessions_app.core.records import milliseconds
from sessions_app.readers.fields import exit_code, mapping, objects, text, user_entries
from sessions_app.readers.formats import edits
from sessions_app.readers.parsing import GENERATED_TITLE

_TOOLS = tool_calls.ToolNames(
    tools={
        "view": "read",
        "create": "write",
        "str_replace": "edit",
        "insert": "edit",
        "rg": "grep",
    },
    arguments={"old_str": "old_string", "new_str": "new_string", "file_text": "content"},
)
_EXIT_CODE = re.compile(r"\n?<(?:exited|shellId: \S+ completed) with exit code (-?\d{1,9})>\s*\Z")
# There are over a hundred types, which mostly drive the screen. Only a new family is reported.
_FAMILIES = (
    *("session", "assistant", "tool", "subagent", "system", "model", "hook", "permission"),
    *("skill", "command", "mcp", "user_input", "elicitation", "exit_plan_mode", "external_tool"),
    *("agent", "sandbox", "workflow", "human_response", "tool_search", "auto_mode_switch"),
)


class Event(Struct, rename="camel"):
    type: str
    data: Json = {}
    id: str = ""
    timestamp: Any = None
    agent_id: str = ""


def parse(event: Event) -> Iterator[Item]:
    data = event.data
    content = text(data.get("content"))
    match event.type:
        case "session.start" | "session.resume" | "session.context_changed":
            yield _facts(data)
        case "user.message":
            yield from _user_message(data, content)
        case "assistant.message":
            yield from _reply(data, content)
        case "assistant.reasoning" if content.strip():
            yield Entry(Kind.THINKING, content)
        case "tool.execution_start" if not data.get("isUserRequested"):
            yield _call(text(data.get("toolName")), data)
        case "tool.user_requested":
            yield Entry(Kind.NOTICE, f"! {text(mapping(data.get('arguments')).get('command'))}")
        case "tool.execution_complete" if data.get("isUserRequested"):
            yield Entry(Kind.CONTEXT, _result(data).text or "(no output)")
        case "tool.execution_complete":
            yield _result(data)
        case "abort":
            yield Entry(Kind.INTERRUPTION)
        case "session.error":
            is_of_a_server = data.get("errorType") == "mcp"  # the turn goes on
            yield Entry(Kind.NOTICE if is_of_a_server else Kind.ERROR, text(data.get("message")))
        case "subagent.failed":
            yield Entry(Kind.ERROR, text(data.get("error")))
        case "subagent.completed":
            yield Facts(turn="completed")
        case "session.task_complete":
            yield Entry(Kind.REPLY, text(data.get("summary")))
        case "session.compaction_complete" if data.get("success"):
            yield Entry(Kind.COMPACTION, text(data.get("summaryContent")))
        case "system.notification":
            yield Entry(Kind.CONTEXT, content)
        case "session.title_changed":
            yield Title(text(data.get("title")), GENERATED_TITLE)
        case "session.snapshot_rewind":
            yield AbandonMessage(text(data.get("upToEventId")))
        case other if other.partition(".")[0] not in _FAMILIES:
            yield UnknownRecord(other)


def from_line(line: Json) -> Iterator[Json]:
    """The first versions saved the lines of the screen in one document."""
    said, call = line.get("text"), {"toolCallId": line.get("callId")}
    result = mapping(line.get("result"))
    forms: dict[str, Json] = {
        "user": {"user.message": {"content": said}},
        "copilot": {"assistant.message": {"content": said}},
        "error": {"session.error": {"message": said}},
        "tool_call_completed": {
            "tool.execution_start": call
            | {"toolName": line.get("name"), "arguments": line.get("arguments")},
            "tool.execution_complete": call
            | {
                "success": result.get("type") == "success",
                "result": {"content": result.get("log")},
            },
        },
    }
    for name, data in forms.get(text(line.get("type")), {}).items():
        yield {"type": name, "data": data, "timestamp": line.get("timestamp")}


def _facts(data: Json) -> Facts:
    place, started = mapping(data.get("context", data)), milliseconds(data.get("startTime"))
    return Facts(
        cwd=text(place.get("cwd")),
        branch=text(place.get("branch")) or None,
        agent_version=text(data.get("copilotVersion")) or None,
        created=started,
        time=started,
    )


def _user_message(data: Json, content: str) -> list[Entry]:
    source = text(data.get("source"))
    is_task = source.startswith("agent-")  # of a subagent
    if data.get("isAutopilotContinuation") or (source not in ("", "user") and not is_task):
        return [Entry(Kind.CONTEXT, content)] if content else []
    images = [
        Image(text(each.get("mimeType")), text(each.get("data")))
        for each in objects(data.get("attachments"))
        if each.get("data") and text(each.get("mimeType")).startswith("image/")
    ]
    return user_entries(content, images=images)


def _reply(data: Json, content: str) -> Iterator[Entry]:
    for kind, body in ((Kind.THINKING, text(data.get("reasoningText"))), (Kind.REPLY, content)):
        if body.strip():
            yield Entry(kind, body, model=text(data.get("model")))
    yield from (_call(text(each.get("name")), each) for each in objects(data.get("toolRequests")))


def _call(name: str, call: Json) -> Entry:
    arguments, names = call.get("arguments"), _TOOLS
    if name == "str_replace_editor":  # the first versions had one tool for all files
        usual = _TOOLS.tools.get(text(mapping(arguments).get("command")), "edit")
        names = _TOOLS._replace(tools={name: usual})
    return tool_calls.call(name, arguments, text(call.get("toolCallId")), names=names)


def _result(data: Json) -> Entry:
    result = mapping(data.get("result"))
    output = text(result.get("content") or data.get("result"))
    output = output or text(mapping(data.get("error")).get("message"))
    entry = Entry(Kind.RESULT, output, call_id=text(data.get("toolCallId")))
    entry.exit_code = exit_code(mapping(data.get("shellExecution")).get("exitCode"))
    if stated := _EXIT_CODE.search(output[-200:]):
        entry.text, entry.exit_code = output.removesuffix(stated[0]), int(stated[1])
    entry.failed = data.get("success") is False or bool(entry.exit_code)
    edited = objects(data.get("fileEdits"))
    if len(edited) == 1 and edited[0].get("kind") == "edit":
        diff = text(result.get("detailedContent"))
        entry.changes = edits.from_diff(text(edited[0].get("path")), diff)
    return entry
