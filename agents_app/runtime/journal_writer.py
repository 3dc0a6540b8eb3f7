"""Appends to a session's journal, and keeps the resulting JournalState in memory."""

import asyncio
import logging
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from sessions_app.core import paths, records
from sessions_app.core.entries import Json
from sessions_app.core.errors import Conflict, NewerFormat
from sessions_app.journal import schema
from sessions_app.journal.schema import check_version
from sessions_app.journal.state import JournalState, apply, begin

logger = logging.getLogger(__name__)
_RETRY_SECONDS = 2
_STREAM_WRITE_SECONDS = 0.5  # pages get streamed text from memory, so the file can lag


class Unwritable(Conflict):
    status = 507


class JournalWriter:
    def __init__(self, state: JournalState, has_partial_line: bool = False) -> None:
        self.state = state
        self.id = state.opened.id
        self._path = paths.journal(self.id)
        self._buffer = bytearray(b"\n" if has_partial_line else b"")
        self._retry: asyncio.TimerHandle | None = None
        self._streamed: dict[str, schema.Streamed] = {}  # not yet written, by segment
        self._stream_timer: asyncio.TimerHandle | None = None
        self.is_deleted = False  # the user has deleted the session, so nothing more is written
        self.on_write: Callable[[str], None] | None = None
        self.on_stream: Callable[[str], None] | None = None

    @classmethod
    def create(cls, opened: schema.Opened, *first: schema.AnyRecord) -> "JournalWriter":
        journal = cls(begin(opened))
        try:
            journal.require(opened, *first)
        except Unwritable:
            journal._path.unlink(missing_ok=True)
            raise
        return journal

    @classmethod
    def read(cls, session_id: str) -> "JournalWriter | None":
        """Load a journal, skipping damaged lines. This blocks, so call it from a thread."""
        path = paths.journal(session_id)
        opened = read_header(path)
        if opened is None:
            return None
        state, line = begin(opened), b""
        with path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    apply(state, schema.parse(records.decode(line) or {}))
        return cls(state, has_partial_line=not line.endswith(b"\n"))

    def append(self, record: schema.AnyRecord) -> None:
        """Record something that has happened. If the disk is full, buffer it and retry later."""
        self._encode_streamed()
        self._buffer += _encode(record)
        apply(self.state, record)
        self._write_or_retry()

    def stream(self, record: schema.Streamed) -> None:
        """Record streamed text: in the state at once, and in the file at most twice a second."""
        apply(self.state, record)
        if (pending := self._streamed.setdefault(record.segment, record)) is not record:
            pending.text += record.text
        if self._stream_timer is None:
            self._write_streamed()
        if self.on_stream:
            self.on_stream(self.id)

    def require(self, *new_records: schema.AnyRecord) -> None:
        """Record what the user asks for and sync it to disk, or refuse it and change nothing.

        The sync blocks the event loop, but happens only once for each action of a user.
        """
        self._encode_streamed()
        try:
            self._flush()
            self._write(b"".join(map(_encode, new_records)), sync=True)
        except OSError as error:
            raise Unwritable(f"Cannot write {self._path}: {error.strerror}") from None
        for record in new_records:
            apply(self.state, record)

    def _encode_streamed(self) -> None:
        self._buffer += b"".join(map(_encode, self._streamed.values()))
        self._streamed.clear()

    def _write_streamed(self) -> None:
        self._stream_timer = None
        if self._streamed:
            self._encode_streamed()
            self._write_or_retry()
            loop = asyncio.get_running_loop()
            self._stream_timer = loop.call_later(_STREAM_WRITE_SECONDS, self._write_streamed)

    def _write_or_retry(self) -> None:
        failed_before, self._retry = self._retry, None
        if failed_before:
            failed_before.cancel()
        try:
            self._flush()
        except OSError as error:
            if not failed_before:
                logger.warning("Cannot write %s: %s. Will try again.", self._path, error.strerror)
            loop = asyncio.get_running_loop()
            self._retry = loop.call_later(_RETRY_SECONDS, self._write_or_retry)

    def _flush(self) -> None:
        if self._buffer:
            self._write(bytes(self._buffer))
            self._buffer.clear()

    def _write(self, lines: bytes, sync: bool = False) -> None:
        """Write all of the lines, or none."""
        if self.is_deleted:
            return
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            size = os.fstat(descriptor).st_size
            try:
                while lines:
                    lines = lines[os.write(descriptor, lines) :]
                if sync:
                    os.fsync(descriptor)
                    if not size:
                        paths.sync_directory(self._path.parent)
            except OSError:
                os.ftruncate(descriptor, size)
                raise
        finally:
            os.close(descriptor)
        if self.on_write:
            self.on_write(self.id)


def _encode(record: schema.AnyRecord) -> bytes:
    return msgspec.json.encode(record) + b"\n"


def read_header(path: Path) -> schema.Opened | None:
    try:
        with path.open("rb") as file:
            first = records.decode(file.readline()) or {}
        check_version(path, first)
        record = schema.parse(first)
    except (FileNotFoundError, ValueError):
        return None
    return record if isinstance(record, schema.Opened) and record.id == path.stem else None


def read_headers() -> Iterator[schema.Opened]:
    """The first record of every journal that this version can read."""
    for path in paths.journals().glob("*.jsonl"):
        with suppress(NewerFormat, OSError):
            if opened := read_header(path):
                yield opened


def unfinished_session_ids() -> list[str]:
    """The sessions that the previous server left open, or with text not yet reconciled."""
    found = []
    for path in paths.journals().glob("*.jsonl"):
        with suppress(OSError, ValueError):  # an empty file cannot be mapped
            if _is_unfinished(path):
                found.append(path.stem)
    return found


def _is_unfinished(path: Path) -> bool:
    """Read only the last records of two types, so that startup does not replay every journal."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def last(record_type: bytes) -> Json:
            content.seek(content.rfind(b'\n{"type":"%s"' % record_type, 0) + 1)
            return records.decode(content.readline()) or {}

        if schema.Phase(last(b"moved").get("phase", schema.Phase.QUEUED)).is_open:
            return True
        unconfirmed = last(b"finished").get("unconfirmed", False)
        return unconfirmed and content.find(b'{"type":"confirmed"', content.tell()) < 0
