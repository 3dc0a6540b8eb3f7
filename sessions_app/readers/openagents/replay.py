"""The events of REPLAY.jsonl, in the writer's, the runtime's and the type/ts dialect."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Facts, Item, Title, Turn, UnknownRecord
from sessions_app.core.records import milliseconds
from sessions_app.core.text import counted
from sessions_app.readers import fields

_TURNS: dict[str, Turn] = {"success": "completed", "cancelled": "cancelled"}  # else an error
_TASK = re.compile(r"^Task:[ \t]*(\S.*)$", re.MULTILINE)
_FIRST_PROSE = re.compile(r"^(?:[-*] +)?([^#\s].*)$", re.MULTILINE)


class _Event(Struct):
    session_id: str | None = None
    issue_number: int | None = None
    step_count: int = 0
    id: str | None = None
    step_id: str | int | None = None
    tool: str = "tool"
    params: Any = None
    output: Any = None
    output_preview: str | None = None
    ok: bool | None = None
    exit_code: int | None = None
    status: str = ""
    confidence: float | None = None
    command: str | None = None
    commands: list[str] = []
    exit_codes: list[int | None] = []
    runtime_event_type: str = ""
    payload: Any = None
    amount_msats: int = 0
    rail: str = ""

    @property
    def call_id(self) -> str:
        return self.id or str(self.step_id)


def event_type(record: Json) -> str:
    return str(record.get("event") or record.get("type") or "record without a kind")


def entries(record: Json) -> list[Entry]:
    if event_type(record) not in _ENTRIES:
        return []
    parsed = _ENTRIES[event_type(record)](msgspec.convert(record, _Event))
    return fields.with_time(parsed, record.get("t") or record.get("ts"))


def items(record: Json, parsed: list[Entry]) -> Iterator[Item]:
    kind = event_type(record)
    if kind == "ReplayHeader":
        yield Facts(time=milliseconds(record.get("created_at")), turn="open")
    elif kind not in _ENTRIES:
        yield UnknownRecord(kind)
    elif kind == "SessionStart":
        event = msgspec.convert(record, _Event)
        yield Facts(native_id=event.session_id or None)
        if event.issue_number is not None:
            yield Title(f"Issue #{event.issue_number}", rank=2)
    elif kind == "SessionEnd":
        status = msgspec.convert(record, _Event).status or "success"
        yield Facts(turn=_TURNS.get(status.lower(), "error"))
    yield from parsed


def task_in(summary: str) -> str:
    found = _TASK.search(summary)
    return found[1].strip() if found else ""


def title_in(summary: str) -> str:
    """Only the writer's outline names the task; the others open with what was changed."""
    found = _FIRST_PROSE.search(summary)
    return task_in(summary) or (found[1].strip() if found else "")


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.format(msgspec.json.encode(value)).decode()


def _session_start(event: _Event) -> list[Entry]:
    issue = "" if event.issue_number is None else f" on issue #{event.issue_number}"
    return [Entry(Kind.NOTICE, f"Started{issue}. A replay keeps tool calls, but no conversation.")]


def _plan_start(event: _Event) -> list[Entry]:
    return [Entry(Kind.NOTICE, f"Planned {counted(event.step_count, 'step')}")]


def _tool_call(event: _Event) -> list[Entry]:
    return [tool_calls.call(event.tool, event.params, event.call_id)]


def _tool_result(event: _Event) -> list[Entry]:
    output = as_text(event.output or event.output_preview)
    code = fields.exit_code(event.exit_code)
    failed = event.ok is False or bool(code)
    return [Entry(Kind.RESULT, output, call_id=event.call_id, failed=failed, exit_code=code)]


def _step_complete(event: _Event) -> list[Entry]:
    if event.status.lower() == "success":
        return []
    return [Entry(Kind.NOTICE, f"{event.step_id}: {event.status}")]


def _verification(event: _Event) -> list[Entry]:
    checks = [(event.command, event.exit_code)] if event.command else []
    checks += zip(event.commands, event.exit_codes, strict=False)
    return [
        Entry(Kind.NOTICE, f"Verification passed: {command}")
        if code == 0
        else Entry(Kind.ERROR, f"Verification failed (exit {code}): {command}")
        for command, code in checks
    ]


def _session_end(event: _Event) -> list[Entry]:
    confidence = "" if event.confidence is None else f", confidence {event.confidence:.2f}"
    return [Entry(Kind.NOTICE, f"Ended: {event.status or 'no status'}{confidence}")]


def _payment(event: _Event) -> list[Entry]:
    text = f"Payment of {event.amount_msats} msats over {event.rail}: {event.status}"
    return [Entry(Kind.NOTICE, text)]


def _runtime_event(event: _Event) -> list[Entry]:
    return [Entry(Kind.CONTEXT, f"{event.runtime_event_type}\n{as_text(event.payload)}".strip())]


_ENTRIES = {
    "SessionStart": _session_start,
    "PlanStart": _plan_start,
    "ToolCall": _tool_call,
    "ToolResult": _tool_result,
    "StepComplete": _step_complete,
    "Verification": _verification,
    "SessionEnd": _session_end,
    "Payment": _payment,
    "RuntimeEvent": _runtime_event,
}
