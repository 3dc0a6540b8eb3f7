"""Writes a session's journal, and keeps the state that its records fold to."""

import asyncio
import logging
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from sessions_app import paths
from sessions_app.errors import Conflict, NewerFormat
from sessions_app.indexing.service import indexer
from sessions_app.stores import records
from sessions_app.stores.journal import schema
from sessions_app.stores.journal.reader import check_version
from sessions_app.stores.journal.state import ENDED, State, apply, begin

logger = logging.getLogger(__name__)
_RETRY_SECONDS = 2


class Unwritable(Conflict):
    status = 507


class Journal:
    def __init__(self, state: State, torn: bool = False) -> None:
        self.state = state
        self.id = state.opened.id
        self._path = paths.journal(self.id)
        self._unwritten = bytearray(b"\n" if torn else b"")
        self._retry: asyncio.TimerHandle | None = None

    @classmethod
    def create(cls, opened: schema.Opened, *first: schema.AnyRecord) -> "Journal":
        journal = cls(begin(opened))
        try:
            journal.require(opened, *first)
        except Unwritable:
            journal._path.unlink(missing_ok=True)
            raise
        return journal

    @classmethod
    def read(cls, session_id: str) -> "Journal | None":
        """Blocks. A damaged line costs only itself."""
        path = paths.journal(session_id)
        opened = opening(path)
        if opened is None:
            return None
        state, line = begin(opened), b""
        with path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    apply(state, schema.parse(records.decode(line) or {}))
        return cls(state, torn=not line.endswith(b"\n"))

    def append(self, record: schema.AnyRecord) -> None:
        """Note what has happened. If the disk is full, the record waits in memory for room."""
        self._unwritten += msgspec.json.encode(record) + b"\n"
        apply(self.state, record)
        self._write_or_retry()

    def require(self, *wanted: schema.AnyRecord) -> None:
        """Note what the user asks for, or refuse it and change nothing."""
        try:
            self._write_waiting()
            self._write(b"".join(msgspec.json.encode(record) + b"\n" for record in wanted))
        except OSError as error:
            raise Unwritable(f"Cannot write {self._path}: {error.strerror}") from None
        for record in wanted:
            apply(self.state, record)

    def _write_or_retry(self) -> None:
        failed_before, self._retry = self._retry, None
        if failed_before:
            failed_before.cancel()
        try:
            self._write_waiting()
        except OSError as error:
            if not failed_before:
                logger.warning("Cannot write %s: %s. Will try again.", self._path, error.strerror)
            loop = asyncio.get_running_loop()
            self._retry = loop.call_later(_RETRY_SECONDS, self._write_or_retry)

    def _write_waiting(self) -> None:
        if self._unwritten:
            self._write(bytes(self._unwritten))
            self._unwritten.clear()

    def _write(self, lines: bytes) -> None:
        """All of the lines, or none."""
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            size = os.fstat(descriptor).st_size
            try:
                while lines:
                    lines = lines[os.write(descriptor, lines) :]
            except OSError:
                os.ftruncate(descriptor, size)
                raise
        finally:
            os.close(descriptor)
        indexer.journal_changed(self.id)


def opening(path: Path) -> schema.Opened | None:
    try:
        with path.open("rb") as file:
            first = records.decode(file.readline()) or {}
        check_version(path, first)
        record = schema.parse(first)
    except (FileNotFoundError, ValueError):
        return None
    return record if isinstance(record, schema.Opened) and record.id == path.stem else None


def openings() -> Iterator[schema.Opened]:
    """The first record of every journal that this version can read."""
    for path in paths.journals().glob("*.jsonl"):
        with suppress(NewerFormat, OSError):
            if opened := opening(path):
                yield opened


def unended() -> list[str]:
    """The sessions that were open when the last server stopped, found without folding any."""
    found = []
    for path in paths.journals().glob("*.jsonl"):
        with suppress(OSError, ValueError):  # an empty file cannot be mapped
            if _last_phase(path) not in ENDED:
                found.append(path.stem)
    return found


def _last_phase(path: Path) -> object:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        content.seek(content.rfind(b'\n{"type":"moved"') + 1)
        return (records.decode(content.readline()) or {}).get("phase")
