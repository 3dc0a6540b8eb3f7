"""Kilo Code's stores: OpenCode's database from version 7, and Cline's task folders before it."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import Struct

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Item
from sessions_app.readers.base import CONTEXT, Fetched, Problem, Reader, Source
from sessions_app.readers.documents import POSITION, DocumentState
from sessions_app.readers.formats.cline_tasks import TaskReader
from sessions_app.readers.formats.opencode import OpenCodeStoreReader
from sessions_app.readers.formats.opencode.conversation import OpenCodeState


class _Sessions(OpenCodeStoreReader):
    program = "kilo"


class _Tasks(TaskReader):
    input_has_cache_since = 1_761_955_200_000  # it followed Roo Code, of which it was a fork


class KiloState(Struct):
    session: OpenCodeState
    task: DocumentState


class KiloReader(Reader[KiloState]):
    version = _Sessions.version + _Tasks.version

    def __init__(self) -> None:
        self._sessions, self._tasks = _Sessions(), _Tasks()

    def watched_trees(self, root: Path) -> list[Path]:
        return self._sessions.watched_trees(root) + self._tasks.watched_trees(root)

    def watched_folders(self, root: Path) -> list[Path]:
        return self._sessions.watched_folders(root)

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        return chain(self._sessions.discover(root), self._tasks.discover(root))

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        return [*self._sessions.locate(root, changed), *self._tasks.locate(root, changed)]

    def fetch(self, source: Source, cursor: Json, budget: int) -> Fetched:
        is_task = Path(source.path).name == "ui_messages.json"
        return (self._tasks if is_task else self._sessions).fetch(source, cursor, budget)

    def entries(self, record: Json) -> list[Entry]:
        return self._reader_of(record).entries(record)

    def start(self, key: str) -> KiloState:
        return KiloState(self._sessions.start(key), self._tasks.start(key))

    def digest(self, state: KiloState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        reader = self._reader_of(record)
        return reader.digest(
            state.task if reader is self._tasks else state.session, record, entries
        )

    def finish(self, state: KiloState) -> Iterable[Item]:
        return [*self._sessions.finish(state.session), *self._tasks.finish(state.task)]

    def revised_at(self, record: Json) -> int:
        return self._reader_of(record).revised_at(record)

    def export(self, records: Iterator[Json]) -> object:
        first = next(records, {})
        return self._reader_of(first).export(chain([first] if first else [], records))

    def _reader_of(self, record: Json) -> Reader[Any]:
        return self._tasks if POSITION in record or CONTEXT in record else self._sessions
