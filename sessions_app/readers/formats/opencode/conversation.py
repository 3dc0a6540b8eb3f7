"""Derive a session's metadata, turn state and usage from the records of its OpenCode log."""

import re

from msgspec import Struct

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import (
    AbandonMessage,
    Facts,
    Item,
    SubagentSpawn,
    Title,
    Turn,
    UnknownRecord,
    Usage,
)
from sessions_app.readers.fields import amount, count, mapping, text
from sessions_app.readers.formats.opencode import messages

_PLACEHOLDER_TITLE = re.compile(r"(New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z")
_FORK_TITLE = re.compile(r" \(fork #\d+\)$")
_SUBAGENT_TITLE = re.compile(r"\(@([\w.-]{1,100}) subagent\)$")
_QUOTED = re.compile(r'"((?:[^"\\]|\\"?)*+)"\n?')
_PROMPT_RANK, _STORED_TITLE_RANK = 1, 2
_REJECTED = "The user rejected permission"
_PARTS = (
    *("text", "reasoning", "tool", "tool-invocation", "file", "subtask", "compaction", "retry"),
    *("step-start", "step-finish", "snapshot", "patch", "agent", "source-url"),
)
_ROLES = (
    *("user", "assistant", "synthetic", "system", "skill", "shell", "compaction"),
    *("agent-switched", "model-switched", "location-switched", "idle"),
)


class OpenCodeState(Struct, omit_defaults=True):
    cwd: str = ""
    created: int = 0
    fork: bool = False
    prompted: bool = False
    place: int = 0  # of the last message; a rewritten earlier one does not change the turn
    turn: Turn | None = None
    rejected: str = ""  # the last message with a call that the user refused


def digest(state: OpenCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    if "part" in record:
        return _part(state, record, entries)
    if "message" in record:
        return _message(state, record, entries)
    if "session" in record:
        return _session(state, record["session"])
    return [AbandonMessage(text(record["revert"]))]


def _session(state: OpenCodeState, info: Json) -> list[Item]:
    title, parent = text(info.get("title")).strip(), text(info.get("parentID"))
    state.cwd = text(info.get("directory")) or state.cwd
    state.created = messages.time(info) or 0
    state.fork = state.fork or bool(info.get("forkSessionID") or _FORK_TITLE.search(title))
    facts = Facts(
        agent_version=text(info.get("version")) or None,
        created=state.created or None,
        time=state.created or None,
        fork=state.fork,
    )
    if parent:
        named = _SUBAGENT_TITLE.search(title)
        facts.subagent, facts.parent_key = True, parent
        facts.subagent_type = named[1] if named else text(info.get("agent")) or None
    return (
        [facts, Title(title, _STORED_TITLE_RANK)]
        if title and not _PLACEHOLDER_TITLE.fullmatch(title)
        else [facts]
    )


def _part(state: OpenCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    part, message = record["part"], record["of"]
    part_type, message_id = text(part.get("type")), text(message.get("id"))
    _set_keys(entries, text(record["key"]), message_id)
    items: list[Item] = [*entries]
    for entry in entries:
        if entry.kind is Kind.COMPACTION:  # the summary takes the place of the request for it
            entry.key = f"compaction:{message.get('summarises', message_id)}"
        elif entry.kind is Kind.PROMPT and not state.prompted:
            state.prompted = True
            if quoted := _QUOTED.fullmatch(entry.text):  # as `opencode run` stores a prompt
                items.append(Title(quoted[1].replace('\\"', '"'), _PROMPT_RANK))
        elif entry.tool and entry.tool.kind == "subagent":
            metadata = mapping(mapping(part.get("state")).get("metadata"))
            if child := text(metadata.get("sessionId")) or text(metadata.get("sessionID")):
                items.append(SubagentSpawn(entry.call_id, child))
        elif entry.failed and entry.text.startswith(_REJECTED):
            state.rejected = message_id
    return items if part_type in _PARTS else [UnknownRecord(f"part {part_type}")]


def _message(state: OpenCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    info = messages.flattened(record["message"])
    role, message_id, place = messages.role(info), text(info["id"]), count(record.get("place"))
    if role not in _ROLES:
        return [UnknownRecord(f"message {role}")]
    _set_keys(entries, message_id, message_id)
    state.cwd = state.cwd or text(mapping(info.get("path")).get("cwd"))
    if place >= state.place and role in ("user", "assistant"):
        state.place, state.turn = place, _turn(state, info)
    ended = Facts(time=messages.time(info, "completed"))
    return [*entries, *_usage(state, info, count(record.get("content"))), ended]


def _set_keys(entries: list[Entry], key: str, message_id: str) -> None:
    for number, entry in enumerate(entries):
        entry.key, entry.message = f"{key}/{number}", message_id


def _turn(state: OpenCodeState, info: Json) -> Turn:
    if info.get("error"):
        return "cancelled" if messages.was_cancelled(info) else "error"
    finish = info.get("finish")
    if messages.role(info) == "user" or not (finish or messages.time(info, "completed")):
        return "open"
    if finish in ("length", "content-filter", "error"):
        return "error"
    # A refused call ends the turn, though the model had meant to go on.
    return "open" if finish == "tool-calls" and state.rejected != info["id"] else "completed"


def _usage(state: OpenCodeState, info: Json, content: int) -> list[Item]:
    """The message is the one source: its step-finish parts and the session's row repeat it."""
    tokens, time = mapping(info.get("tokens")), messages.time(info)
    cache = mapping(tokens.get("cache"))
    usage = Usage(
        text(info["id"]),
        messages.model(info),
        time,
        input=count(tokens.get("input")),
        cache_read=count(cache.get("read")),
        cache_write=count(cache.get("write")),
        output=count(tokens.get("output")),
        cost=amount(info.get("cost")),
        provider=messages.provider(info),
        copied=state.fork and time is not None and time < state.created,
        outside_context=info.get("summary") is True,  # the call that compacts the conversation
    )
    counted = usage.input + usage.cache_read + usage.cache_write + usage.output
    if count(tokens.get("total")) != counted:  # else the output includes the reasoning already
        usage.output += count(tokens.get("reasoning"))
    if time:
        usage.origin = f"{time} {messages.time(info, 'completed')} {counted} {content}"
    return [usage] if counted or usage.output else []
