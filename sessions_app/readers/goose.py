"""goose's store: sessions.db, and the JSONL file that each session had before it."""

import heapq
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Image, Json, Kind
from sessions_app.core.items import Facts, Item, SubagentSpawn, Title, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers import fields
from sessions_app.readers.base import Source
from sessions_app.readers.documents import Document, Listing
from sessions_app.readers.fields import amount, count, mapping, objects, text
from sessions_app.readers.files import read_records
from sessions_app.readers.formats import edits
from sessions_app.readers.parsing import GENERATED_TITLE
from sessions_app.readers.sqlite import SqliteReader, Tables

_TOOLS = {"view": "read", "str_replace": "edit", "insert": "edit", "tree": "ls", "delegate": "task"}
_ARGUMENTS = {"file_text": "content", "instructions": "prompt"}
_ARGUMENTS |= dict.fromkeys(("before", "old_str"), "old_string")
_ARGUMENTS |= dict.fromkeys(("after", "new_str"), "new_string")
# A session's row also holds its extensions' settings, which are left out of the archive.
_HEADER = re.compile(
    r"name|description|session_type|working_dir|created_at|parent_\w+|accumulated_\w+"
)
_DEFAULT_NAMES = ("CLI Session", "New Chat", "New session", "ACP Session", "Delegated task")
_SUBAGENT_ID = re.compile(r"\ASubagent ID: \S+\n\n")
_TOTALS = "totals"


class Message(Struct, tag="message"):
    role: str
    content: list[Json]
    created: Any = None
    metadata: Json = {}
    is_summary: bool = False


class Call(Struct, tag="call"):
    row: Json
    created: Any = None


class GooseReader(SqliteReader):
    version = 1
    databases = ("sessions.db",)
    documents = ("{key}.jsonl",)  # the first line is rewritten with every message
    tables = ("sessions", "messages", "usage_ledger")
    record_type = Message | Call

    def list_rows(self, database: Tables) -> Iterable[Listing]:
        title = "name" if "name" in database.columns("sessions") else "description"
        for row in database.rows(
            f"SELECT id, updated_at, {title}, accumulated_total_tokens, (SELECT count(*) || ' ' ||"
            " max(id) FROM messages WHERE session_id = sessions.id) AS messages FROM sessions"
        ):
            if row["messages"]:
                yield Listing(row["id"], list(row.values()), milliseconds(row["updated_at"]))

    def load_rows(self, database: Tables, key: str) -> Document:
        [session] = database.rows("SELECT * FROM sessions WHERE id = ?", key)
        query = "SELECT * FROM {} WHERE session_id = ? ORDER BY id"
        messages = [_message(row) for row in database.rows(query.format("messages"), key)]
        for message, following in pairwise(messages):
            said = text(next(iter(objects(following["content"])), {}).get("text"))
            if said.startswith(("Your context was compacted", "The previous message contains a")):
                message["is_summary"] = True
        has_ledger = database.columns("usage_ledger")
        rows = database.rows(query.format("usage_ledger"), key) if has_ledger else []
        calls = [{"type": "call", "row": row, "created": row["created_timestamp"]} for row in rows]
        header = {name: value for name, value in session.items() if _HEADER.fullmatch(name)}
        header["model"] = fields.json_object(session.get("model_config_json")).get("model_name")
        merged = heapq.merge(calls, messages, key=lambda each: count(each["created"]))
        return Document(header | {"has_calls": bool(calls)}, list(merged))

    def load(self, source: Source) -> Document:
        if not source.path.endswith(".jsonl"):
            return super().load(source)
        header, *messages = read_records(Path(source.path)) or [{}]
        kept = {name: value for name, value in (header or {}).items() if _HEADER.fullmatch(name)}
        return Document(kept, [each and {"type": "message"} | each for each in messages])

    def parse_context(self, context: Json) -> Iterator[Item]:
        created, parent = (
            milliseconds(context.get("created_at")),
            text(context.get("parent_session_id")),
        )
        yield Facts(cwd=text(context.get("working_dir")), created=created, time=created)
        if context.get("session_type") == "sub_agent":
            yield Facts(subagent=True, parent_key=parent or None)
        elif context.get("session_type") == "hidden":
            yield Facts(hidden=True)
        if (title := text(context.get("name") or context.get("description"))) not in (
            "",
            *_DEFAULT_NAMES,
        ):
            yield Title(title, GENERATED_TITLE)
        if not context.get("has_calls"):
            totals = {name.removeprefix("accumulated_"): value for name, value in context.items()}
            yield _usage(_TOTALS, totals, created)

    def time_of(self, record: Message | Call) -> int | None:
        return milliseconds(count(record.created) * 1000)

    def parse(self, record: Message | Call) -> Iterator[Item]:
        if isinstance(record, Call):
            is_total = record.row.get("cost_source") == "carried_forward"  # from before the ledger
            usage = _usage(_TOTALS if is_total else f"call {record.row.get('id')}", record.row)
            usage.outside_context = is_total or bool(record.row.get("is_compaction"))
            yield usage
        elif record.metadata.get("userVisible") is not False:
            yield from _shown(record)
        elif record.role == "user" and not record.metadata.get("turnContext"):
            yield Entry(
                Kind.COMPACTION if record.is_summary else Kind.CONTEXT, _texts(record.content)
            )


def _message(row: Json) -> Json:
    """A compaction writes all rows again, with new ids and hidden from the model."""
    metadata = fields.json_object(row.get("metadata_json"))
    return {
        "type": "message",
        "role": row["role"],
        "created": row["created_timestamp"],
        "content": fields.json_value(row["content_json"]),
        "metadata": {name: value for name, value in metadata.items() if name != "agentVisible"},
    }


def _shown(message: Message) -> Iterator[Item]:
    for block in message.content:
        match block.get("type"):
            case "text" if message.role == "assistant" and text(block.get("text")).strip():
                yield Entry(Kind.REPLY, block["text"])
            case "thinking" | "reasoning" if body := text(
                block.get("thinking") or block.get("text")
            ):
                yield Entry(Kind.THINKING, body)
            case "toolRequest" | "frontendToolRequest":
                yield _call(block)
            case "toolResponse":
                yield from _result(text(block.get("id")), mapping(block.get("toolResult")))
            case "systemNotification" | "summarizationRequested" | "conversationCompacted":
                yield Entry(Kind.NOTICE, text(block.get("msg")))
            case "error" | "contextLengthExceeded":
                yield Entry(Kind.ERROR, text(block.get("message") or block.get("msg")))
    if message.role == "user":
        typed = _SUBAGENT_ID.sub("", _texts(message.content))
        is_command = typed in ("/compact", "/summarize", "/clear")
        yield from (
            [Entry(Kind.NOTICE, typed)]
            if is_command
            else fields.user_entries(typed, images=_images(message.content))
        )


def _call(block: Json) -> Entry:
    call = mapping(mapping(block.get("toolCall")).get("value"))
    name, arguments = text(call.get("name")) or "invalid", mapping(call.get("arguments"))
    own = name.removeprefix("developer__").removeprefix("summon__")
    own = text(arguments.get("command")) if own == "text_editor" else own
    names = tool_calls.ToolNames({name.lower(): _TOOLS.get(own, own)}, _ARGUMENTS)
    entry = tool_calls.call(name, arguments, text(block.get("id")), names=names)
    entry.changes = (
        edits.from_diff(text(arguments.get("path")), text(arguments.get("diff"))) or entry.changes
    )
    return entry


def _result(call_id: str, outcome: Json) -> Iterator[Item]:
    value = mapping(outcome.get("value"))
    blocks = objects(value.get("content", outcome.get("value")))
    # Older tools answer twice: for the model, and for the user.
    sent = [each for each in blocks if mapping(each.get("annotations")).get("audience") != ["user"]]
    entry = Entry(
        Kind.RESULT, _texts(sent or blocks) or text(outcome.get("error")), call_id=call_id
    )
    entry.images, entry.failed = _images(blocks), bool(value.get("isError") or "error" in outcome)
    entry.exit_code = fields.exit_code(mapping(value.get("structuredContent")).get("exit_code"))
    entry.text = entry.text.removesuffix(f"\n\nCommand exited with code {entry.exit_code}")
    yield entry
    if child := text(mapping(value.get("_meta")).get("subagent_session_id")):
        yield SubagentSpawn(call_id, child)


def _texts(blocks: list[Json]) -> str:
    found = (text(mapping(each.get("resource", each)).get("text")) for each in blocks)
    return "\n".join(filter(None, found))


def _images(blocks: list[Json]) -> list[Image]:
    found = (each for each in blocks if each.get("type") == "image")
    return [Image(text(each.get("mimeType")), text(each.get("data"))) for each in found]


def _usage(key: str, row: Json, time: int | None = None) -> Usage:
    sent, read, written, output = (
        count(row.get(f"{name}_tokens"))
        for name in ("input", "cache_read", "cache_write", "output")
    )
    return Usage(
        key,
        text(row.get("model")),
        time,
        input=sent - read - written if sent >= read + written else sent,
        cache_read=read,
        cache_write=written,
        output=output,
        cost=amount(row.get("cost")),
    )
