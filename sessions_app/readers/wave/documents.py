"""Serve a session that is one JSON file as a log: a header, its messages, then its metadata.

Two things show only beside the folder's other files, and are noted in context records: whether
an embedded subagent has a file too, and which messages a compression copied from another file.
"""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from sessions_app.core.entries import Json
from sessions_app.core.records import SHAPE_ERRORS, milliseconds
from sessions_app.readers import fields
from sessions_app.readers.base import CONTEXT, Fetched, Source, UnreadableSource
from sessions_app.readers.files import file_source, read_document, read_json
from sessions_app.readers.wave import messages

MAX_EMBEDDING_DEPTH = 32
_KEPT_BY_COMPRESSION = 64  # more than wave-agent has ever carried over


class Document(Struct):
    id: str
    messages: list[Json]
    metadata: Json
    header: Json  # the file's other members


class _FileSummary(Struct):
    """What the other files of a folder need to know of one."""

    id: str
    workdir: str | None
    started: int
    last_active: int
    prompt: str
    last_messages: frozenset[bytes]


def load(path: Path) -> Document:
    whole = read_json(path)
    state = whole.pop("state", None)  # where the earliest files keep their messages
    listed = whole.pop("messages", fields.mapping(state).get("messages"))
    metadata = whole.pop("metadata", None)
    if not isinstance(listed, list):
        raise UnreadableSource("unknown format: it has no list of messages")
    return Document(
        id=str(whole.get("id") or path.stem),
        messages=[each if isinstance(each, dict) else {"blocks": each} for each in listed],
        metadata=fields.mapping(metadata),
        header=whole,
    )


def fetch(source: Source, cursor: Json, subagent: bool) -> Fetched:
    document = load(Path(source.path))
    fetched = read_document(cursor, _Log(Path(source.path), document).records(subagent))
    # It changes with every save; inside the log it would make each one a rewrite.
    metadata = msgspec.json.encode({"metadata": document.metadata})
    if not fetched.restart:
        fetched.cursor["metadata"] = zlib.crc32(metadata)
        if fetched.lines or fetched.cursor["metadata"] != cursor.get("metadata"):
            fetched.lines.append(metadata)
    return fetched


class _Log:
    def __init__(self, path: Path, document: Document) -> None:
        self.path = path
        self.document = document
        self.own = _summarize(document)

    def records(self, subagent: bool) -> Iterator[Json]:
        yield {"document": self.document.header}
        yield {CONTEXT: {"subagent": subagent, "copied": self._copied_count()}}
        for record in self.document.messages:
            yield record
            yield from self._embedded(record, self.document.id, depth=1)

    @cached_property
    def siblings(self) -> list[_FileSummary]:
        """The folder's other sessions in the same working directory."""
        summaries = []
        for path in sorted(self.path.parent.glob("*.json")):
            # An unreadable sibling is reported when it is read itself.
            with suppress(OSError, UnreadableSource):
                summaries.append(_summarize_file(path, file_source(path).signature))
        own = self.own
        return [each for each in summaries if each.workdir == own.workdir and each.id != own.id]

    def _copied_count(self) -> int:
        """A compression starts a new file: its summary, then the old file's last messages."""
        listed = self.document.messages
        if not any(block.type == "compress" for first in listed[:1] for block in _blocks(first)):
            return 0
        earlier = [each for each in self.siblings if each.last_active <= self.own.last_active]
        known = {fingerprint for each in earlier for fingerprint in each.last_messages}
        fresh = (n for n, record in enumerate(listed) if n and _fingerprint(record) not in known)
        return next(fresh, len(listed)) - 1

    def _embedded(self, record: Json, parent: str, depth: int) -> Iterator[Json]:
        """A record for each message of a subagent that has no file of its own."""
        for block in _blocks(record):
            if not block.messages or self._has_file(block):
                continue
            if depth > MAX_EMBEDDING_DEPTH:
                raise UnreadableSource(f"subagents nest deeper than {MAX_EMBEDDING_DEPTH} levels")
            key = embedded_key(parent, block)
            subagent = {
                "key": key,
                "parent": parent,
                "id": block.session_id or block.subagent_id or key,
                "name": block.subagent_name,
                "status": block.status,
                "workdir": self.own.workdir,
                "time": self.own.started,
            }
            for number, inner in enumerate(block.messages):
                yield {CONTEXT: {"embedded": subagent, "number": number, "message": inner}}
                yield from self._embedded(inner, key, depth + 1)

    def _has_file(self, block: messages.WaveBlock) -> bool:
        if block.session_id:
            return any(each.id == block.session_id for each in self.siblings)
        prompt, own = _prompt(block.messages), self.own
        return bool(prompt) and any(
            each.prompt == prompt and own.started <= each.started <= own.last_active
            for each in self.siblings
        )


def embedded_key(parent: str, block: messages.WaveBlock) -> str:
    return block.session_id or f"{parent}/{block.subagent_id}"


def _blocks(record: Json) -> list[messages.WaveBlock]:
    try:
        return messages.parse(record).blocks
    except SHAPE_ERRORS:
        return []  # The indexer counts the record as damaged.


def _prompt(records: list[Json]) -> str:
    """What a subagent was asked: the text of its first message."""
    return next((b.content for first in records[:1] for b in _blocks(first) if b.content), "")


@lru_cache(maxsize=4096)
def _summarize_file(path: Path, signature: str) -> _FileSummary:
    return _summarize(load(path))


def _summarize(document: Document) -> _FileSummary:
    return _FileSummary(
        id=document.id,
        workdir=fields.text(document.metadata.get("workdir")) or None,
        started=milliseconds(document.metadata.get("startedAt")) or 0,
        last_active=milliseconds(document.metadata.get("lastActiveAt")) or 0,
        prompt=_prompt(document.messages),
        last_messages=frozenset(map(_fingerprint, document.messages[-_KEPT_BY_COMPRESSION:])),
    )


def _fingerprint(record: Json) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(record), digest_size=8).digest()
