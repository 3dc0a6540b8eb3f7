"""pi's store: --<directory>--/<time>_<session>.jsonl, a tree of records linked by their ids."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, FileEdit, Image, Json, Kind
from sessions_app.core.items import Facts, Item, Title, Turn, UnknownRecord, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import Source
from sessions_app.readers.fields import (
    amount,
    count,
    exit_code,
    mapping,
    objects,
    text,
    user_entries,
)
from sessions_app.readers.files import first_record
from sessions_app.readers.formats import anthropic
from sessions_app.readers.jsonl import JsonlReader
from sessions_app.readers.parsing import GIVEN_TITLE, ParsingState
from sessions_app.readers.state import follow_branch

_TOOLS = tool_calls.ToolNames(tools={"find": "glob"})
_EXIT_CODE = re.compile(r"\s*Command exited with code (-?\d{1,9})\Z")
_PATCHED_FILE = re.compile(r"--- (.+)\n")
_ENDINGS: dict[str, Turn] = {
    "toolUse": "open",
    "stop": "completed",
    "aborted": "cancelled",
    "error": "error",
    "length": "error",
}


class Message(Struct, rename="camel"):
    role: str
    content: Any = None
    model: str = ""
    provider: str = ""
    usage: Json = {}
    timestamp: Any = None
    response_id: str = ""
    stop_reason: str = ""
    error_message: str = ""
    tool_call_id: str = ""
    is_error: bool = False
    details: Any = None
    command: str = ""  # these three are of a command that the user ran with "!"
    output: str = ""
    exit_code: int | None = None


class Record(Struct, rename="camel"):
    """Every type of record is a node of the tree, even one that shows nothing."""

    type: str
    id: str = ""
    parent_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    parent_session: str = ""
    message: Message | None = None
    content: Any = None
    summary: str = ""
    name: str = ""
    model: str = ""
    provider: str = ""
    usage: Json = {}


class PiState(ParsingState, kw_only=True):
    branch_nodes: dict[str, bool] = {}


class PiReader(JsonlReader):
    version = anthropic.FORMAT_VERSION
    logs = ("**/*Z_{key}.jsonl", "**/*.jsonl")  # --session and extensions choose other names
    record_type = Record
    state_type = PiState

    def identify(self, source: Source) -> str:
        header = first_record(Path(source.path))
        return text(header.get("id")) if header.get("type") == "session" else ""

    def parse(self, record: Record) -> Iterator[Item]:
        match record.type:
            case "session":
                time = milliseconds(record.timestamp)
                yield Facts(
                    cwd=record.cwd, created=time, time=time, fork=bool(record.parent_session)
                )
            case "message" if record.message:
                yield from _message(record, record.message)
            case "compaction":
                yield Entry(Kind.COMPACTION, record.summary)
            case "branch_summary":
                yield Entry(Kind.CONTEXT, record.summary)
            case "custom_message":
                yield Entry(Kind.CONTEXT, anthropic.plain_text(record.content))
            case "session_info":
                yield Title(record.name, GIVEN_TITLE)
            case "model_change" | "thinking_level_change" | "label" | "custom" | "context_edit":
                pass
            case other if other != "usage":
                yield UnknownRecord(other)
        if record.usage:  # of a summary, or of keeping the cache warm
            yield _usage(record, record, outside_context=True)

    def track(self, state: PiState, record: Record, items: list[Item]) -> Iterable[Item]:
        if record.type == "session" or not record.id:  # the first format had no tree
            return items
        return follow_branch(state.branch_nodes, record.id, record.parent_id, items)


def _message(record: Record, message: Message) -> Iterator[Item]:
    body = anthropic.plain_text(message.content)
    match message.role:
        case "user":
            yield from user_entries(body, images=_images(message.content))
        case "assistant":
            yield from _reply(message)
        case "toolResult":
            yield _result(message, body)
        case "bashExecution":
            status = f"\nExit code {code}" if (code := exit_code(message.exit_code)) else ""
            yield Entry(Kind.NOTICE, f"! {message.command}")
            yield Entry(Kind.CONTEXT, f"{message.output.rstrip()}{status}".strip() or "(no output)")
        case "custom" | "hookMessage":
            yield Entry(Kind.CONTEXT, body)
        case other if other != "system":
            yield UnknownRecord(f"message/{other}")
    if message.usage:  # a tool's is that of the calls that it made itself
        yield _usage(record, message, outside_context=message.role != "assistant")


def _reply(message: Message) -> Iterator[Item]:
    was_stopped = message.stop_reason == "aborted"
    for block in anthropic.blocks(message.content):
        entry = anthropic.assistant_block(block)
        if block.get("type") == "toolCall":
            name, call_id = text(block.get("name")), text(block.get("id"))
            entry = tool_calls.call(name, block.get("arguments"), call_id, names=_TOOLS)
        if entry:
            entry.model, entry.cut = message.model, was_stopped
            yield entry
    if was_stopped:
        yield Entry(Kind.INTERRUPTION)
    elif message.error_message:
        yield Entry(Kind.ERROR, message.error_message)
    yield Facts(turn=_ENDINGS.get(message.stop_reason))


def _result(message: Message, output: str) -> Entry:
    entry = Entry(Kind.RESULT, output, call_id=message.tool_call_id, failed=message.is_error)
    entry.images = _images(message.content)
    if message.is_error and (stated := _EXIT_CODE.search(output[-100:])):
        entry.text, entry.exit_code = output.removesuffix(stated[0]), int(stated[1])
    patch = text(mapping(message.details).get("patch"))
    if file := _PATCHED_FILE.match(patch):
        entry.changes = [FileEdit(file[1], patch=patch)]
    return entry


def _images(content: object) -> list[Image]:
    blocks = (block for block in objects(content) if block.get("type") == "image")
    return [Image(text(block.get("mimeType")), text(block.get("data"))) for block in blocks]


def _usage(record: Record, call: Record | Message, outside_context: bool) -> Usage:
    written = count(call.usage.get("cacheWrite"))
    # A fork keeps a message as it is, though not always the id of its record.
    name = call.response_id or call.tool_call_id if isinstance(call, Message) else record.id
    sent, cached, output = (count(call.usage.get(n)) for n in ("input", "cacheRead", "output"))
    return Usage(
        record.id,
        call.model,
        input=sent,
        cache_read=cached,
        cache_write=written,
        cache_write_hour=min(count(call.usage.get("cacheWrite1h")), written),
        output=output,
        cost=amount(mapping(call.usage.get("cost")).get("total")),
        provider=call.provider,
        origin=f"pi {call.timestamp} {name} {sent} {cached} {output}" if call.timestamp else "",
        outside_context=outside_context,
    )
