"""Derive a session's usage, turn state and subagents from wave-agent's records."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import (
    Facts,
    InlineSession,
    Item,
    SubagentSpawn,
    Turn,
    UnknownRecord,
    Usage,
)
from sessions_app.core.records import milliseconds
from sessions_app.readers import fields
from sessions_app.readers.base import CONTEXT
from sessions_app.readers.formats import openai
from sessions_app.readers.wave import messages
from sessions_app.readers.wave.documents import embedded_key

_TURN_AFTER: dict[Kind, Turn] = {
    Kind.PROMPT: "open",
    Kind.CALL: "open",
    Kind.RESULT: "open",
    Kind.REPLY: "completed",
    Kind.ERROR: "error",
}
_SUBAGENT_TURNS: dict[str, Turn] = {
    "active": "open",
    "completed": "completed",
    "error": "error",
    "aborted": "cancelled",
}


class WaveState(Struct):
    key: str
    count: int = 0  # of messages so far
    copied: int = 0  # this many messages after the first are another file's
    last_delegation: str = ""


class _Header(Struct, rename="camel"):
    """A JSONL file's first line in either form, or a JSON file's metadata."""

    workdir: str | None = None
    git_branch: str | None = None
    session_type: str | None = None
    parent_session_id: str | None = None
    subagent_type: str | None = None
    started_at: object = None
    created_at: object = None
    last_active_at: object = None


class _Embedded(Struct):
    key: str
    parent: str
    id: str
    name: str
    status: str
    workdir: str | None
    time: int


class _Context(Struct):
    subagent: bool = False
    workdir: str | None = None
    copied: int = 0
    embedded: _Embedded | None = None
    number: int = 0


def parse_message(record: Json) -> messages.WaveMessage | None:
    if CONTEXT in record:
        embedded = record[CONTEXT].get("message")
        return None if embedded is None else messages.parse(embedded)
    return messages.parse(record) if "blocks" in record else None


def digest(state: WaveState, record: Json, entries: list[Entry]) -> Iterator[Item]:
    message = parse_message(record)
    if CONTEXT in record:
        context = msgspec.convert(record[CONTEXT], _Context)
        if context.embedded and message:
            yield from _embedded_items(context.embedded, context.number, message, entries)
        else:
            state.copied = fields.count(context.copied)
            yield Facts(subagent=context.subagent or None, cwd=context.workdir)
    elif message:
        yield from _message_items(state, message, entries)
    elif record.get("__meta__") or record.get("type") == "metadata":
        yield from _header_items(record)
    elif "metadata" in record:
        yield from _header_items(record["metadata"])
    elif "document" not in record:
        yield UnknownRecord(str(record.get("type", "record without blocks")))


def _header_items(record: Json) -> Iterator[Item]:
    header = msgspec.convert(record, _Header)
    started = milliseconds(header.started_at or header.created_at)
    is_subagent = header.session_type == "subagent"
    yield Facts(
        cwd=header.workdir,
        branch=header.git_branch,
        time=started,
        created=started,
        subagent=is_subagent or None,
        subagent_type=header.subagent_type,
        # On a main session this names the one before a compaction, which is no parent.
        parent_key=header.parent_session_id if is_subagent else None,
    )
    yield Facts(time=milliseconds(header.last_active_at))


def _embedded_items(
    subagent: _Embedded, number: int, message: messages.WaveMessage, entries: list[Entry]
) -> Iterator[Item]:
    yield InlineSession(subagent.key)
    yield from _message_items(WaveState(subagent.key, count=number), message, entries)
    yield Facts(
        native_id=subagent.id,
        parent_key=subagent.parent,
        subagent=True,
        subagent_type=subagent.name,
        cwd=subagent.workdir,
        time=subagent.time or None,
        turn=_SUBAGENT_TURNS.get(subagent.status),
    )


def _message_items(
    state: WaveState, message: messages.WaveMessage, entries: list[Entry]
) -> Iterator[Item]:
    # A compaction repeats the latest messages with their ids; the keys make those count once.
    key = message.id or f"#{state.count}"
    if message.id:
        for number, entry in enumerate(entries):
            entry.key = f"{key}:{number}"
    yield from entries
    yield from _spawns(state, message, entries)
    for block in message.blocks:
        if block.type not in messages.KNOWN_BLOCKS:
            yield UnknownRecord(f"block {block.type}")
    if message.usage:
        yield _usage(key, message, copied=0 < state.count <= state.copied)
    turns = [_TURN_AFTER[entry.kind] for entry in entries if entry.kind in _TURN_AFTER]
    # A file that goes on after a compaction may hold no prompt, and is a session all the same.
    is_continuation = any(entry.kind is Kind.COMPACTION for entry in entries)
    yield Facts(turn=turns[-1] if turns else None, hidden=False if is_continuation else None)
    state.count += 1


def _spawns(
    state: WaveState, message: messages.WaveMessage, entries: list[Entry]
) -> Iterator[SubagentSpawn]:
    """Each delegating call by its prompt, and by the child's key where a block names it."""
    waiting: dict[str, object] = {}
    for entry in entries:
        if entry.tool and entry.tool.kind == "subagent":
            waiting[entry.call_id] = entry.tool.input.get("subagent_type")
            if isinstance(prompt := entry.tool.input.get("prompt"), str):
                yield SubagentSpawn(entry.call_id, prompt=prompt)
    for block in message.blocks:
        if block.type != "subagent":
            continue
        same_type = [call for call, name in waiting.items() if name == block.subagent_name]
        call_id = next(iter(same_type or waiting), state.last_delegation)
        waiting.pop(call_id, None)
        if block.session_id or block.messages:
            yield SubagentSpawn(call_id, key=embedded_key(state.key, block))
    state.last_delegation = next(reversed(waiting), state.last_delegation)


def _usage(key: str, message: messages.WaveMessage, copied: bool) -> Usage:
    usage = openai.usage(message.usage, key, fields.text(message.usage.get("model")))
    usage.time, usage.copied = milliseconds(message.timestamp), copied
    if message.id and usage.time:
        prompt = fields.count(message.usage.get("prompt_tokens"))
        usage.origin = f"{message.id} {usage.time} {prompt} {usage.output}"
    return usage
