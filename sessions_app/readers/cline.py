"""Cline's store: sessions/<id>/<id>.messages.json, and the task folders that came before."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, FileEdit, Image, Json, Kind
from sessions_app.core.items import Facts, Item, SubagentSpawn, Title, Turn, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import Source
from sessions_app.readers.documents import Document, DocumentReader
from sessions_app.readers.fields import (
    amount,
    count,
    json_value,
    mapping,
    objects,
    text,
    user_entries,
)
from sessions_app.readers.files import read_optional_json
from sessions_app.readers.formats import anthropic
from sessions_app.readers.formats.cline_tasks import TaskReader
from sessions_app.readers.parsing import GENERATED_TITLE, convert

_SUFFIX = ".messages.json"
_TOOLS = tool_calls.ToolNames(
    tools={
        "run_commands": "bash",
        "read_files": "read",
        "editor": "edit",
        "search_codebase": "grep",
        "fetch_web_content": "webfetch",
    }
)
# These tools take a list of things to do: its name, and that of the subject in each member.
_BATCHES = {
    "run_commands": ("commands", "command"),
    "read_files": ("files", "path"),
    "search_codebase": ("queries", "query"),
    "fetch_web_content": ("requests", "url"),
}
_WRAPPER = re.compile(r"</?user_(?:input|command)\b[^<>]{0,200}>")
_MODE_NOTICE = re.compile(r"<mode_notice>[^<]{0,2000}</mode_notice>\s*")
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,9})")
_ENDINGS: dict[object, Turn] = {"failed": "error", "cancelled": "cancelled"}


class Message(Struct, rename="camel"):
    role: str
    content: Any = None
    model_info: Json = {}
    metrics: Json = {}
    metadata: Json = {}


class ClineReader(TaskReader):
    version = 1 + TaskReader.version + anthropic.FORMAT_VERSION
    documents = (
        f"sessions/{{key}}/{{key}}{_SUFFIX}",
        f"sessions/{{parent}}/{{key}}{_SUFFIX}",
        *TaskReader.documents,
    )

    def sidecar_paths(self, transcript: Path) -> list[Path]:
        if transcript.name.endswith(_SUFFIX):
            return [_manifest(transcript)]
        return super().sidecar_paths(transcript)

    def load(self, source: Source) -> Document:
        path = Path(source.path)
        if not path.name.endswith(_SUFFIX):
            return super().load(source)
        header, messages = DocumentReader.load(self, source)
        manifest = read_optional_json(_manifest(path))
        kept = {"cwd": manifest.get("cwd"), "version": mapping(header.get("origin")).get("version")}
        if "/" not in source.key:  # a subagent shares its root's manifest
            kept |= {name: manifest.get(name) for name in ("status", "started_at", "prompt")}
            kept["title"] = mapping(manifest.get("metadata")).get("title")
        kept["branch"] = mapping(mapping(manifest.get("metadata")).get("git")).get("branch")
        return Document(kept, messages)

    def parse_context(self, context: Json) -> Iterator[Item]:
        yield from super().parse_context(context)
        started = milliseconds(context.get("started_at"))
        yield Facts(created=started, time=started, turn=_ENDINGS.get(text(context.get("status"))))
        yield Facts(branch=text(context.get("branch")) or None)
        title = text(context.get("title"))
        if title and not _typed(text(context.get("prompt"))).startswith(title):
            yield Title(title, GENERATED_TITLE)

    def parse(self, record: Json) -> Iterator[Item]:
        if "role" not in record:
            yield from super().parse(record)
            return
        message: Message = convert(record, Message)
        if message.metadata.get("displayRole") == "error":
            yield Entry(Kind.ERROR, anthropic.plain_text(message.content))
        elif message.role == "assistant":
            yield from _reply(message)
        else:
            yield from _user_message(message)


def _manifest(messages: Path) -> Path:
    return messages.with_name(f"{messages.parent.name}.json")


def _typed(prompt: str) -> str:
    return _MODE_NOTICE.sub("", _WRAPPER.sub("", prompt)).strip()


def _user_message(message: Message) -> Iterator[Entry]:
    blocks = anthropic.blocks(message.content)
    yield from (_result(block) for block in blocks if block.get("type") == "tool_result")
    for file in (block for block in blocks if block.get("type") == "file"):
        yield Entry(Kind.CONTEXT, f"{text(file.get('path'))}\n{text(file.get('content'))}")
    typed = [_typed(text(block.get("text"))) for block in blocks if block.get("type") == "text"]
    if message.metadata.get("kind") == "compaction_summary":
        yield Entry(Kind.COMPACTION, "\n".join(typed))
    elif message.metadata.get("displayRole") == "system" or "kind" in message.metadata:
        yield Entry(Kind.CONTEXT, "\n".join(typed))
    else:
        attached = (block for block in blocks if block.get("type") == "image" and "data" in block)
        images = [Image(text(each.get("mediaType")), text(each["data"])) for each in attached]
        yield from user_entries(*typed, images=images)


def _reply(message: Message) -> Iterator[Item]:
    model = text(message.model_info.get("id"))
    for block in anthropic.blocks(message.content):
        if not (entry := anthropic.assistant_block(block, _TOOLS)):
            continue
        entry.model = model
        yield _described(entry)
        if entry.tool and entry.tool.name == "spawn_agent":
            yield SubagentSpawn(entry.call_id, prompt=text(entry.tool.input.get("task")))
    sent, read, written, output = (
        count(message.metrics.get(f"{name}Tokens"))
        for name in ("input", "cacheRead", "cacheWrite", "output")
    )
    yield Usage(
        "",
        model,
        input=sent - read - written if sent >= read + written else sent,
        cache_read=read,
        cache_write=written,
        output=output,
        cost=amount(message.metrics.get("cost")),
        provider=text(message.model_info.get("provider")),
    )


def _described(entry: Entry) -> Entry:
    if (tool := entry.tool) is None:
        return entry
    if tool.name in _BATCHES:
        name, subject = _BATCHES[tool.name]
        given = tool.input.get(name)
        members = given if isinstance(given, list) else [given]
        subjects = [text(mapping(each).get(subject, each)) for each in members if each]
        tool.subject = ("\n" if tool.kind == "command" else ", ").join(subjects) or tool.subject
        tool.paths = subjects or tool.paths if tool.kind == "read" else []
    elif tool.name == "editor" and not (tool.input.get("old_text") or "insert_line" in tool.input):
        new = text(tool.input.get("new_text"))
        entry.changes = [FileEdit(tool.subject, new=new, action="create")]
    return entry


def _result(block: Json) -> Entry:
    """Cline's own tools answer with one outcome, or with one for each member of their list."""
    entry = anthropic.result(block)
    content = json_value(block.get("content"))
    outcomes = [each for each in objects(content) or [mapping(content)] if "success" in each]
    if outcomes:
        entry.text = "\n".join(
            anthropic.plain_text(each.get("result")) or text(each.get("error")) for each in outcomes
        )
        entry.failed |= not all(each["success"] for each in outcomes)
        if len(outcomes) == 1 and (stated := _EXIT_CODE.search(text(outcomes[0].get("error")))):
            entry.text = entry.text.removeprefix(f"[{stated[0]}]\n")
            entry.exit_code = int(stated[1])
    elif "finishReason" in mapping(content):  # a subagent's answer
        entry.text = text(mapping(content).get("text"))
    return entry
