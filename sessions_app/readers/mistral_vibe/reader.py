"""Mistral Vibe's store: a document in version 1, a log in 2, and a snapshot and journal in 3."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Facts, Item, SubagentSpawn, Title, Turn, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import Problem, Source
from sessions_app.readers.documents import Document, DocumentReader
from sessions_app.readers.fields import amount, count, mapping, objects, text
from sessions_app.readers.files import first_record, read_json, read_optional_json
from sessions_app.readers.formats import openai
from sessions_app.readers.mistral_vibe import tools, unified
from sessions_app.readers.parsing import GENERATED_TITLE

_META = "meta.json"
_FAILURE = re.compile(r"<(tool_error|user_cancellation)>(.*)</\1>", re.DOTALL)
_EXIT_CODE = re.compile(r"^(?:Return code|returncode): (-?\d{1,9})$", re.MULTILINE)
_SCRATCHPAD = re.compile(r"\AScratchpad directory: .*\n.*\n\n")  # before a subagent's task
_ENDINGS: dict[str, Turn] = {
    "in_progress": "open",
    "completed": "completed",
    "failed": "error",
    "interrupted": "cancelled",
}


class MistralVibeReader(DocumentReader):
    version = openai.FORMAT_VERSION
    logs = ("*/messages.jsonl", "*/agents/*/messages.jsonl")
    documents = (f"unified/{{key}}/{unified.POINTER}", "session_*.json")
    sidecars = (_META,)

    @property
    def transcript_patterns(self) -> tuple[str, ...]:
        return (*self.documents, *self.logs)  # version 3 imports a session that it resumes

    def sidecar_paths(self, transcript: Path) -> list[Path]:
        return super().sidecar_paths(transcript) + unified.journals(transcript.parent)

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        is_journal = changed.parent.name == "journal"
        return super().locate(root, changed.parents[1] / unified.POINTER if is_journal else changed)

    def identify(self, source: Source) -> str:
        path = Path(source.path)
        if source.key:
            return source.key
        if path.suffix == ".json":
            return text(mapping(read_json(path).get("metadata")).get("session_id")) or path.stem
        meta = path.with_name(_META)  # it is written after the first messages
        named = text(read_optional_json(meta).get("session_id"))
        return named or (path.parent.name if meta.exists() else "")

    def context(self, source: Source) -> Json:
        path = Path(source.path)
        if path.suffix != ".jsonl":
            return {}
        meta = read_optional_json(path.with_name(_META))
        header = _header(meta)
        if (earlier := text(meta.get("parent_session_id"))) and first_record(path).get("injected"):
            header |= _since_compaction(header, path.parents[1], earlier)
        if path.parents[1].name == "agents":
            header["parent"] = read_optional_json(path.parents[2] / _META).get("session_id")
        return header

    def load(self, source: Source) -> Document:
        path = Path(source.path)
        if path.name == unified.POINTER:
            return unified.load(path.parent)
        document, messages = super().load(source)
        return Document(_header(mapping(document.get("metadata"))), messages)

    def parse_context(self, context: Json) -> Iterator[Item]:
        started, parent = milliseconds(context.get("started")), text(context.get("parent"))
        yield Facts(
            cwd=text(context.get("cwd")),
            branch=text(context.get("branch")) or None,
            created=started,
            time=started,
            subagent=bool(parent) or None,
            parent_key=parent or None,
            turn=_ENDINGS.get(text(context.get("turn"))),
        )
        yield Facts(time=milliseconds(context.get("updated")))
        if title := text(context.get("title")):
            yield Title(title, GENERATED_TITLE)
        sent, cached = count(context.get("sent")), count(context.get("cached"))
        yield Usage(
            "",
            text(context.get("model")),
            started,
            input=max(sent - cached, 0),
            cache_read=cached,
            output=count(context.get("received")),
            cost=amount(context.get("cost")),
        )

    def time_of(self, record: Json) -> int | None:
        return milliseconds(record.get("createdAt"))

    def parse(self, record: Json) -> Iterable[Item]:
        return unified.parse(record) if "type" in record else _message(record)


def _header(meta: Json) -> Json:
    """The rest of the metadata is the user's whole configuration."""
    stats, config = (
        mapping(meta.get("stats")),
        mapping(meta.get("config") or meta.get("agent_config")),
    )
    alias, title = config.get("active_model"), text(meta.get("title"))
    names = (
        each.get("name") for each in objects(config.get("models")) if each.get("alias") == alias
    )
    return {
        "cwd": mapping(meta.get("environment")).get("working_directory"),
        "branch": meta.get("git_branch"),
        "started": meta.get("start_time"),
        "updated": meta.get("end_time"),
        "title": None if title.endswith("…") else title,  # that is the first prompt, cut short
        "model": next(names, alias) or meta.get("model"),
        "sent": stats.get("session_prompt_tokens"),
        "cached": stats.get("session_cached_tokens"),
        "received": stats.get("session_completion_tokens"),
        "cost": stats.get("session_cost"),
    }


def _since_compaction(header: Json, store: Path, earlier: str) -> Json:
    """A compaction starts a new session, whose totals go on from the earlier one's."""
    names = ("sent", "cached", "received", "cost")
    for meta in store.glob(f"*_{earlier[:8]}/{_META}") if earlier[:8].isalnum() else ():
        before = _header(read_optional_json(meta))
        own = {name: (amount(header[name]) or 0) - (amount(before[name]) or 0) for name in names}
        if min(own.values()) >= 0:
            return own
    return {}


def _message(message: Json) -> Iterator[Item]:
    for entry in openai.entries(message):
        if entry.tool:
            yield tools.call(entry.tool.name, entry.tool.input, entry.call_id)
            if entry.tool.name == "task":
                yield SubagentSpawn(entry.call_id, prompt=text(entry.tool.input.get("task")))
        elif entry.kind is Kind.RESULT:
            yield _result(entry, text(message.get("name")))
        elif entry.kind is not Kind.PROMPT:
            yield entry
        elif entry.text.startswith("<user_cancellation>"):
            yield Entry(Kind.INTERRUPTION)
        elif message.get("injected") or entry.text.startswith("<vibe_"):
            yield Entry(Kind.CONTEXT, entry.text)
        else:
            yield Entry(Kind.PROMPT, _SCRATCHPAD.sub("", entry.text), images=entry.images)


def _result(entry: Entry, tool: str) -> Entry:
    if failure := _FAILURE.match(entry.text):
        entry.text, entry.failed = failure[2], True
    if tool == "bash" and (codes := _EXIT_CODE.findall(entry.text)):
        entry.exit_code = int(codes[0 if failure else -1])  # the output follows or precedes it
    entry.overwrote = tool == "write_file" and "\nfile_existed: True\n" in entry.text[:2000]
    return entry
