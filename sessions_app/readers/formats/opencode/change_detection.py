"""Find the changed sessions of a database, at a cost that does not grow with its size.

SQLite does not report which rows a commit touched. New rows are found by rowid. Updated and deleted
rows are nearly always among the last messages of a recently written session, so a quick check reads
only those. A full check reads the stamps of all messages of those sessions, and of a few other
sessions in rotation.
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
from sessions_app.readers.formats.opencode import log
from sessions_app.readers.formats.opencode.tables import Tables, TableSession

FORMAT_VERSION = 2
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
    quick_checked: set[str] = set()  # those whose last check was a quick one
    listed: dict[str, int] = {}  # a checksum of each session's row
    last_rows: dict[str, int] = {}
    unknown_tables: list[str] = []
    saved: bool = True

    def start(self, database: Path) -> list[Source]:
        """The first check after startup. If a scan does not explain a change, check everything."""
        has_changed = databases.file_state(database) != self.file_state
        return self.scan(database) or (self._full_check(database, math.inf) if has_changed else [])

    def scan(self, database: Path) -> list[Source]:
        return self._full_check(database, _ROWS_PER_SCAN)

    def follow(self, database: Path) -> list[Source]:
        """The sources that a commit changed."""
        if databases.file_state(database) == self.file_state:
            return []  # opening the database can itself bring a file event
        return self._quick_check(database) or self._full_check(
            database, _ROWS_PER_UNEXPLAINED_COMMIT
        )

    def _quick_check(self, database: Path) -> list[Source]:
        state, seen = databases.file_state(database), dict[str, Source]()

        def refresh(keys: Iterable[str]) -> None:
            for key in keys:
                with suppress(UnreadableSource):  # it was deleted, which a full check will find
                    seen[key] = TableSession(tables, key).source(
                        str(database), self.sources.get(key)
                    )

        with databases.reading(database) as opened:
            tables = Tables(opened)
            refresh(self._with_new_rows(tables))
            refresh(_recent((self.sources | seen).values()) - seen.keys())
            last_rows = _last_rows(tables)
        changed = [source for key, source in seen.items() if source != self.sources.get(key)]
        self.sources |= seen
        self.quick_checked |= seen.keys()
        self.unchecked = len(self.sources)
        self.file_state, self.last_rows, self.saved = state, last_rows, False
        return changed

    def _full_check(self, database: Path, row_budget: float) -> list[Source]:
        """Check the likely sessions, then others in rotation until `row_budget` is used up."""
        state = databases.file_state(database)
        if state == self.file_state and not (self.unchecked or self.quick_checked):
            return []
        with databases.reading(database) as opened:
            tables = Tables(opened)
            listed, last_rows = _session_checksums(tables), _last_rows(tables)
            candidates = self._likely_changed(tables, listed) & listed.keys()
            checked = {key: TableSession(tables, key).source(str(database)) for key in candidates}
            others = [key for key in self.sources if key in listed and key not in checked]
            due = others if state != self.file_state else others[: self.unchecked]
            for key in due:
                row_budget -= 1 + self.sources[key].size / log.TYPICAL_ROW_BYTES
                if row_budget < 0 and len(checked) > len(candidates):
                    break
                checked[key] = TableSession(tables, key).source(str(database))
            self.unknown_tables = tables.unknown()
        changed = [source for key, source in checked.items() if source != self.sources.get(key)]
        self.sources = {key: self.sources[key] for key in others if key not in checked} | checked
        self.unchecked = len(due) - (len(checked) - len(candidates))
        self.file_state, self.listed, self.last_rows = state, listed, last_rows
        self.quick_checked, self.saved = set(), False
        return changed

    def _likely_changed(self, tables: Tables, listed: dict[str, int]) -> set[str]:
        candidates = {key for key, row in listed.items() if row != self.listed.get(key)}
        if self.sources:
            candidates |= self._with_new_rows(tables) | _recent(self.sources.values())
        return candidates | self.quick_checked

    def _with_new_rows(self, tables: Tables) -> set[str]:
        return {
            key
            for table in tables.message_tables
            for (key,) in tables.select(
                f"session_id FROM {table} WHERE rowid > ?", self.last_rows.get(table, 0)
            )
        }


def _recent(sources: Iterable[Source]) -> set[str]:
    latest = heapq.nlargest(_MAX_RECENT_SESSIONS, sources, lambda source: source.modified)
    return {each.key for each in latest if each.modified > latest[0].modified - _RECENT_MS}


def _session_checksums(tables: Tables) -> dict[str, int]:
    return {
        key: log.checksum([table, time])
        for table in tables.session_tables
        for key, time in tables.select(f"id, time_updated FROM {table} WHERE typeof(id) = 'text'")
    }


def _last_rows(tables: Tables) -> dict[str, int]:
    return {
        table: tables.select(f"coalesce(max(rowid), 0) FROM {table}")[0][0]
        for table in tables.message_tables
    }


def load(database: Path) -> ChangeDetector:
    """Load the state that an earlier run saved, so that an unchanged database is not read."""
    with suppress(OSError, msgspec.DecodeError):
        saved = msgspec.json.decode(_cache_file(database).read_bytes(), type=ChangeDetector)
        if saved.version == FORMAT_VERSION:
            return saved
    return ChangeDetector()


def save(database: Path, detector: ChangeDetector) -> None:
    if detector.saved:
        return
    detector.saved = True
    with suppress(OSError):  # this only makes the next start slower
        paths.write_atomically(_cache_file(database), msgspec.json.encode(detector))


def _cache_file(database: Path) -> Path:
    return paths.cache() / f"opencode-{hashlib.sha256(os.fsencode(database)).hexdigest()[:16]}.json"
