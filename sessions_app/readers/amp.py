"""Amp's store: threads/<id>.json, a document that is rewritten as the thread grows."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Image, Json, Kind
from sessions_app.core.items import Facts, Item, Title, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import Source
from sessions_app.readers.documents import Document, DocumentReader
from sessions_app.readers.fields import (
    amount,
    count,
    exit_code,
    mapping,
    objects,
    text,
    uri_path,
    user_entries,
)
from sessions_app.readers.formats import anthropic, edits
from sessions_app.readers.parsing import GENERATED_TITLE

_TOOLS = tool_calls.ToolNames(
    tools={"create_file": "write", "read_web_page": "webfetch", "finder": "grep"},
    arguments={"old_str": "old_string", "new_str": "new_string", "filePattern": "pattern"},
)
_FAILED_RUNS = ("error", "cancelled", "rejected-by-user")
_UNFINISHED_RUNS = ("in-progress", "queued", "blocked-on-user")
_CREDITS_PER_DOLLAR = 100


class Message(Struct):
    role: str
    content: Any = None
    meta: Json = {}
    state: Json = {}
    usage: Json = {}


class AmpReader(DocumentReader):
    version = anthropic.FORMAT_VERSION
    documents = ("{key}.json",)
    record_type = Message

    def load(self, source: Source) -> Document:
        thread, messages = super().load(source)
        start = mapping(mapping(thread.get("env")).get("initial"))
        tree = next(iter(objects(start.get("trees"))), {})
        repository, ledger = mapping(tree.get("repository")), mapping(thread.get("usageLedger"))
        header = {name: thread.get(name) for name in ("title", "created", "mainThreadID")} | {
            "cwd": uri_path(tree.get("uri")),
            "branch": text(repository.get("ref")).removeprefix("refs/heads/"),
            "version": mapping(start.get("platform")).get("clientVersion"),
            # The ledger repeats the messages' calls, without their cached tokens.
            "side_calls": [
                call
                for call in objects(ledger.get("events"))
                if call.get("operationType") not in (None, "inference")
            ],
        }
        return Document(header, messages)

    def parse_context(self, context: Json) -> Iterator[Item]:
        created, parent = milliseconds(context.get("created")), text(context.get("mainThreadID"))
        yield Facts(
            cwd=text(context.get("cwd")),
            branch=text(context.get("branch")) or None,
            agent_version=text(context.get("version")) or None,
            created=created,
            time=created,
            subagent=bool(parent) or None,
            parent_key=parent or None,
        )
        if title := text(context.get("title")):
            yield Title(title, GENERATED_TITLE)
        for call in objects(context.get("side_calls")):
            tokens = mapping(call.get("tokens"))
            yield Usage(
                "",
                text(call.get("model")),
                milliseconds(call.get("timestamp")),
                input=count(tokens.get("input")),
                output=count(tokens.get("output")),
                cost=_cost(call),
            )

    def time_of(self, record: Message) -> int | None:
        return milliseconds(record.meta.get("sentAt") or record.usage.get("timestamp"))

    def parse(self, record: Message) -> Iterator[Item]:
        if record.role == "assistant":
            yield from _reply(record)
            return
        blocks = anthropic.blocks(record.content)
        for block in blocks:
            yield from _reported(block)
        typed = [text(block.get("text")) for block in blocks if block.get("type") == "text"]
        if record.role == "user":
            yield from user_entries(*typed, images=_images(blocks))
        elif any(typed):
            yield Entry(Kind.CONTEXT, "\n".join(typed))


def _reply(message: Message) -> Iterator[Item]:
    ending, counts = message.state.get("type"), message.usage
    model = text(counts.get("model"))
    for entry in anthropic.entries("assistant", message.content, _TOOLS):
        entry.model, entry.cut = model, ending == "cancelled"
        yield entry
    if ending == "cancelled":
        yield Entry(Kind.INTERRUPTION)
    elif ending == "error":
        yield Entry(Kind.ERROR, text(mapping(message.state.get("error")).get("message")))
    elif ending == "streaming":
        yield Facts(turn="open")
    yield Facts(context_limit=count(counts.get("maxInputTokens")) or None)
    sent, written = count(counts.get("inputTokens")), count(counts.get("cacheCreationInputTokens"))
    if model.startswith("gpt-"):  # Amp calls their uncached input a cache write
        sent, written = sent + written, 0
    yield Usage(
        "",
        model,
        input=sent,
        cache_read=count(counts.get("cacheReadInputTokens")),
        cache_write=written,
        output=count(counts.get("outputTokens")),
        cost=_cost(counts),
    )


def _cost(call: Json) -> float | None:
    credits = amount(call.get("credits"))
    return credits and credits / _CREDITS_PER_DOLLAR


def _reported(block: Json) -> Iterator[Entry]:
    match block.get("type"):
        case "tool_result" if "run" not in block:
            yield anthropic.result(block)
        case "tool_result" if mapping(block["run"]).get("status") not in _UNFINISHED_RUNS:
            yield _result(text(block.get("toolUseID")), mapping(block["run"]))
        case "summary":
            yield Entry(Kind.COMPACTION, text(mapping(block.get("summary")).get("summary")))
        case "manual_bash_invocation":
            yield Entry(Kind.NOTICE, f"$ {text(mapping(block.get('args')).get('cmd'))}")
            if output := _result("", mapping(block.get("toolRun"))).text:
                yield Entry(Kind.CONTEXT, output)


def _result(call_id: str, run: Json) -> Entry:
    result = run.get("result")
    details = mapping(result)
    reason = text(mapping(run.get("error")).get("message")) or text(run.get("reason"))
    entry = Entry(Kind.RESULT, reason or _output(result), call_id=call_id)
    entry.exit_code, entry.images = exit_code(details.get("exitCode")), _images(objects(result))
    entry.failed = run.get("status") in _FAILED_RUNS or bool(entry.exit_code)
    files = run.get("trackFiles")
    if isinstance(files, list) and len(files) == 1:
        entry.changes = edits.from_diff(uri_path(files[0]), text(details.get("diff")))
    return entry


def _output(result: object) -> str:
    if isinstance(result, list) and all(isinstance(line, str) for line in result):
        return "\n".join(result)
    for name in ("output", "content", "diff"):
        if isinstance(found := mapping(result).get(name), str):
            return "" if mapping(result).get("isImage") else found
    if not result or isinstance(result, str) or _images(objects(result)):
        return text(result)
    return msgspec.json.encode(result).decode()


def _images(blocks: list[Json]) -> list[Image]:
    sources = (mapping(each.get("source", each)) for each in blocks if each.get("type") == "image")
    return [
        Image(text(each.get("mediaType") or each.get("mimeType")), data)
        for each in sources
        if (data := text(each.get("data")))
    ]
