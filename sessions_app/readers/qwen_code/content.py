"""The entries of one Qwen Code record."""

from collections.abc import Callable

from msgspec.structs import replace

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.readers.fields import mapping, objects, text, with_time
from sessions_app.readers.formats.gemini import parts

SUBAGENT_MESSAGE = "subagent"  # the Entry.message of a subagent's entries inside a tool result
_TYPED_SUBTYPES = (None, "mid_turn_user_message", "realtime_message")
_PROGRAMS = ("system", "goal_runtime", "goal_control")
_AFTER_SUMMARY = "Resume the prior task using the summary above."
_MAIN_PROMPT = "########"  # in the prompt id of a request that is no subagent's or side task's


def entries(record: Json) -> list[Entry]:
    parse = _PARSERS.get(text(record.get("type")))
    return with_time(parse(record), record.get("timestamp")) if parse else []


def main_request(record: Json) -> Json:
    """The telemetry event of a record, if it is about the session's own conversation."""
    event = mapping(mapping(record.get("systemPayload")).get("uiEvent"))
    return event if _MAIN_PROMPT in text(event.get("prompt_id")) else {}


def finished_task(record: Json) -> Json:
    """What a result says of the subagent that it ran."""
    display = mapping(mapping(record.get("toolCallResult")).get("resultDisplay"))
    return display if "executionSummary" in display else {}


def _parts(record: Json) -> list[Json]:
    return parts.as_parts(mapping(record.get("message")).get("parts"))


def _user(record: Json) -> list[Entry]:
    content = _parts(record)
    is_relayed = record.get("externalInputKind") or record.get("provenance") in _PROGRAMS
    if record.get("subtype") not in _TYPED_SUBTYPES or is_relayed:
        return [Entry(Kind.CONTEXT, parts.plain_text(content))]
    displayed = text(mapping(record.get("systemPayload")).get("displayText"))
    if record.get("subtype") == "mid_turn_user_message" and displayed:
        return [Entry(Kind.PROMPT, displayed, images=parts.images(content))]
    return parts.user_entries(content, displayed)


def _assistant(record: Json) -> list[Entry]:
    """A reply without usage may have been cut short. Return both versions; `digest` picks one."""
    found = parts.model_entries(_parts(record), _call)
    for entry in found:
        entry.model = text(record.get("model"))
    if any(entry.tool for entry in found) or record.get("usageMetadata"):
        return found
    return found + [replace(entry, cut=True) for entry in found]


def _call(call: Json) -> Entry:
    name, arguments = text(call.get("name")), call.get("args")
    # MCP tools are reached through this bridge.
    if name == "tool_call" and (inner := text(mapping(arguments).get("name"))):
        name, arguments = inner, mapping(arguments).get("arguments")
    return tool_calls.call(name, arguments, _call_id(call))


def _call_id(call: Json) -> str:
    return text(call.get("id")) or text(call.get("name"))


def _tool_result(record: Json) -> list[Entry]:
    content, outcome = _parts(record), mapping(record.get("toolCallResult"))
    responses = objects([part.get("functionResponse") for part in content])
    if len(responses) > 1:  # the outcome is then only one of theirs
        return [parts.result(_call_id(each), {"functionResponse": each}, {}) for each in responses]
    call_id = _call_id(responses[0]) if responses else text(outcome.get("callId"))
    return [parts.result(call_id, content, outcome), *_subagent_entries(finished_task(record))]


def _subagent_entries(task: Json) -> list[Entry]:
    if not task:
        return []
    found = [Entry(Kind.PROMPT, text(task.get("taskPrompt") or task.get("taskDescription")))]
    for call in objects(task.get("toolCalls")):
        call_id = text(call.get("callId")) or text(call.get("name"))
        found.append(tool_calls.call(text(call.get("name")), call.get("args"), call_id))
        output = call.get("responseParts") or call.get("error") or call.get("result")
        found.append(parts.result(call_id, output, call))
        found[-1].failed |= call.get("status") == "failed"
    if result := text(task.get("result")):
        found.append(Entry(Kind.REPLY, result))
    for entry in found:
        entry.message = SUBAGENT_MESSAGE
    return found


def _system(record: Json) -> list[Entry]:
    subtype, payload = record.get("subtype"), mapping(record.get("systemPayload"))
    if subtype == "ui_telemetry":
        event = main_request(record)
        if event.get("event.name") == "qwen-code.api_error":
            return [Entry(Kind.ERROR, text(event.get("error_message") or event.get("error")))]
    elif subtype == "chat_compression":
        return [Entry(Kind.COMPACTION, _summary(payload))]
    elif subtype == "slash_command" and payload.get("phase") == "invocation":
        return [Entry(Kind.NOTICE, text(payload.get("rawCommand")))]
    elif subtype == "agent_launch_prompt":
        return [Entry(Kind.CONTEXT, text(payload.get("displayText")))]
    return []


def _summary(compression: Json) -> str:
    """The snapshot also repeats the latest turns."""
    for message in objects(compression.get("compressedHistory")):
        body = parts.plain_text(message.get("parts"))
        if "<state_snapshot>" in body or _AFTER_SUMMARY in body:
            return body.partition(_AFTER_SUMMARY)[0].strip()
    return ""


_PARSERS: dict[str, Callable[[Json], list[Entry]]] = {
    "user": _user,
    "assistant": _assistant,
    "tool_result": _tool_result,
    "system": _system,
}
