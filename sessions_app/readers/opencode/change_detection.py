"""Which sessions of a database have changed, at a cost that does not grow with the database.

SQLite does not say which rows a commit touched. New rows are found by their rowids, and rows
that change in place or go are nearly always among the last messages of a session that was written
to lately: a glance looks only there. A check reads the stamps of those sessions' other messages,
and of a few other sessions in turn.
"""

import hashlib
import heapq
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from sessions_app.core import paths
from sessions_app.readers import databases
from sessions_app.readers.base import Source, UnreadableSource
from sessions_app.readers.opencode import log
from sessions_app.readers.opencode.tables import Tables, TableSession

FORMAT_VERSION = 1
_RECENT_MS = 60_000  # before the database's last write
_MAX_RECENT_SESSIONS = 32
# How many rows of quiet sessions are checked for changes in place.
_ROWS_PER_UNEXPLAINED_COMMIT = 200
_ROWS_PER_SCAN = 2_000


class ChangeDetector(Struct):
    version: int = FORMAT_VERSION
    file_state: str = ""
    sources: dict[str, Source] = {}  # those that were checked longest ago first
    unchecked: int = 0  # how many of them have not been checked since the last commit
    glanced: set[str] = set()  # those whose last look was a glance
    listed: dict[str, int] = {}  # a checksum of each session's row
    last_rows: dict[str, int] = {}
    unknown_tables: list[str] = []
    saved: bool = True

    def start(self, database: Path) -> list[Source]:
        """The first look of a run. If a scan does not explain a change, all is checked."""
        has_changed = databases.file_state(database) != self.file_state
        return self.scan(database) or (self._check(database, math.inf) if has_changed else [])

    def scan(self, database: Path) -> list[Source]:
        return self._check(database, _ROWS_PER_SCAN)

    def follow(self, database: Path) -> list[Source]:
        """The sources that a commit changed."""
        if databases.file_state(database) == self.file_state:
            return []  # opening the database can itself bring a file event
        return self._glance(database) or self._check(database, _ROWS_PER_UNEXPLAINED_COMMIT)

    def _glance(self, database: Path) -> list[Source]:
        state, seen = databases.file_state(database), dict[str, Source]()

        def look_at(keys: Iterable[str]) -> None:
            for key in keys:
                with suppress(UnreadableSource):  # it was deleted, which a check will find
                    seen[key] = TableSession(tables, key).source(
                        str(database), self.sources.get(key)
                    )

        with databases.reading(database) as opened:
            tables = Tables(opened)
            look_at(self._with_new_rows(tables))
            look_at(_recent((self.sources | seen).values()) - seen.keys())
            last_rows = _last_rows(tables)
        changed = [source for key, source in seen.items() if source != self.sources.get(key)]
        self.sources |= seen
        self.glanced |= seen.keys()
        self.unchecked = len(self.sources)
        self.file_state, self.last_rows, self.saved = state, last_rows, False
        return changed

    def _check(self, database: Path, row_budget: float) -> list[Source]:
        state = databases.file_state(database)
        if state == self.file_state and not (self.unchecked or self.glanced):
            return []
        with databases.reading(database) as opened:
            tables = Tables(opened)
            listed, last_rows = _listed(tables), _last_rows(tables)
            suspects = self._suspects(tables, listed) & listed.keys()
            checked = {key: TableSession(tables, key).source(str(database)) for key in suspects}
            others = [key for key in self.sources if key in listed and key not in checked]
            due = others if state != self.file_state else others[: self.unchecked]
            for key in due:
                row_budget -= 1 + self.sources[key].size / log.TYPICAL_ROW_BYTES
                if row_budget < 0 and len(checked) > len(suspects):
                    break
                checked[key] = TableSession(tables, key).source(str(database))
            self.unknown_tables = tables.unknown()
        changed = [source for key, source in checked.items() if source != self.sources.get(key)]
        self.sources = {key: self.sources[key] for key in others if key not in checked} | checked
        self.unchecked = len(due) - (len(checked) - len(suspects))
        self.file_state, self.listed, self.last_rows = state, listed, last_rows
        self.glanced, self.saved = set(), False
        return changed

    def _suspects(self, tables: Tables, listed: dict[str, int]) -> set[str]:
        suspects = {key for key, row in listed.items() if row != self.listed.get(key)}
        if self.sources:
            suspects |= self._with_new_rows(tables) | _recent(self.sources.values())
        return suspects | self.glanced

    def _with_new_rows(self, tables: Tables) -> set[str]:
        return {
            key
            for table in tables.of_rows
            for (key,) in tables.select(
                f"session_id FROM {table} WHERE rowid > ?", self.last_rows.get(table, 0)
            )
        }


def _recent(sources: Iterable[Source]) -> set[str]:
    latest = heapq.nlargest(_MAX_RECENT_SESSIONS, sources, lambda source: source.modified)
    return {each.key for each in latest if each.modified > latest[0].modified - _RECENT_MS}


def _listed(tables: Tables) -> dict[str, int]:
    return {
        key: log.checksum([table, time])
        for table in tables.of_sessions
        for key, time in tables.select(f"id, time_updated FROM {table} WHERE typeof(id) = 'text'")
    }


def _last_rows(tables: Tables) -> dict[str, int]:
    return {
        table: tables.select(f"coalesce(max(rowid), 0) FROM {table}")[0][0]
        for table in tables.of_rows
    }


def load(database: Path) -> ChangeDetector:
    """The survey that an earlier run saved, so that a start with nothing new reads no table."""
    with suppress(OSError, msgspec.DecodeError):
        saved = msgspec.json.decode(_cache_file(database).read_bytes(), type=ChangeDetector)
        if saved.version == FORMAT_VERSION:
            return saved
    return ChangeDetector()


def save(database: Path, survey: ChangeDetector) -> None:
    if survey.saved:
        return
    survey.saved = True
    with suppress(OSError):  # the next start is slower, and no more
        paths.write_atomically(_cache_file(database), msgspec.json.encode(survey))


def _cache_file(database: Path) -> Path:
    return paths.cache() / f"opencode-{hashlib.sha256(os.fsencode(database)).hexdigest()[:16]}.json"
