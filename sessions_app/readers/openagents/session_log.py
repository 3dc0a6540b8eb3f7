"""The session logs that came before bundles: sessions/YYYYMMDD/ID.jsonl."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Facts, Item, Turn, UnknownRecord
from sessions_app.readers.fields import with_time
from sessions_app.readers.openagents.replay import as_text

_TURN_AFTER: dict[str, Turn | None] = {
    "phase_start": "open",
    "phase_end": "completed",
    "tool_use": "open",
    "tool_result": "open",
    "user": "open",
    "assistant": None,
    "result": "completed",
    "raw_message": None,
    "error": "error",
}


class _Line(Struct):
    event_type: str
    phase: str = ""
    timestamp: Any = None
    data: Any = None


def entries(record: Json) -> list[Entry]:
    line = msgspec.convert(record, _Line)
    return with_time(_entries(line), line.timestamp)


def items(record: Json, parsed: list[Entry]) -> Iterator[Item]:
    kind = record["event_type"]
    yield from parsed
    yield Facts(turn=_TURN_AFTER[kind]) if kind in _TURN_AFTER else UnknownRecord(kind)


def _entries(line: _Line) -> list[Entry]:
    data = line.data
    match line.event_type:
        case "phase_start":
            return [Entry(Kind.NOTICE, f"Phase {line.phase} started")]
        case "phase_end":
            summary = as_text(data.get("summary"))
            return [Entry(Kind.NOTICE, f"Phase {line.phase} ended: {summary}".removesuffix(": "))]
        case "tool_use":
            # There are no call ids: a result belongs to the tool's latest call.
            name = as_text(data["tool"])
            return [tool_calls.call(name, data.get("input"), call_id=name)]
        case "tool_result":
            return [Entry(Kind.RESULT, as_text(data.get("result")), call_id=as_text(data["tool"]))]
        case "error":
            return [Entry(Kind.ERROR, as_text(data.get("error")))]
        case "user" | "assistant" if text := _message_text(data):
            return [Entry(Kind.PROMPT if line.event_type == "user" else Kind.REPLY, text)]
        case "user" | "assistant" | "result" | "raw_message" if data:
            return [Entry(Kind.CONTEXT, as_text(data))]
    return []


def _message_text(data: object) -> str:
    """The prose of a message, which the log keeps in whatever shape the backend gave it."""
    if isinstance(data, list):
        return "\n\n".join(filter(None, map(_message_text, data)))
    if isinstance(data, dict) and data.get("type") != "tool_result":
        return _message_text(data.get("text") or data.get("content") or data.get("message"))
    return data if isinstance(data, str) else ""
