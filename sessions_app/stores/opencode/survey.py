"""Which sessions of a database have changed, at a cost that does not grow with the database.

SQLite does not say which rows a commit touched. New rows are found by their rowids, and rows
that change in place or go are nearly always in a session that was written to lately. All other
sessions are checked in turn, a few at each look.
"""

import hashlib
import heapq
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from sessions_app import paths
from sessions_app.stores.opencode import connection, log
from sessions_app.stores.opencode.tables import Tables, TableSession
from sessions_app.stores.reader import Source

FORMAT_VERSION = 1
_RECENT_SESSIONS = 4


class Survey(Struct):
    version: int = FORMAT_VERSION
    file_state: str = ""
    sources: dict[str, Source] = {}  # those that were checked longest ago first
    unchecked: int = 0  # how many of them have not been checked since the last commit
    listed: dict[str, int] = {}  # a checksum of each session's row
    last_rows: dict[str, int] = {}
    unknown_tables: list[str] = []
    saved: bool = True

    def update(self, database: Path, row_budget: float) -> list[Source]:
        """The sources that changed since the last look."""
        state = connection.file_state(database)
        if state == self.file_state and not self.unchecked:
            return []
        with connection.reading(database) as opened:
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
        self.saved = False
        return changed

    def _suspects(self, tables: Tables, listed: dict[str, int]) -> set[str]:
        suspects = {key for key, row in listed.items() if row != self.listed.get(key)}
        for table in tables.of_rows if self.sources else ():
            query = f"session_id FROM {table} WHERE rowid > ?"
            suspects.update(key for (key,) in tables.select(query, self.last_rows.get(table, 0)))
        recent = heapq.nlargest(_RECENT_SESSIONS, self.sources.values(), lambda s: s.modified)
        return suspects.union(source.key for source in recent)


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


def load(database: Path) -> Survey:
    """The survey that an earlier run saved, so that a start with nothing new reads no table."""
    with suppress(OSError, msgspec.DecodeError):
        saved = msgspec.json.decode(_cache_file(database).read_bytes(), type=Survey)
        if saved.version == FORMAT_VERSION:
            return saved
    return Survey()


def save(database: Path, survey: Survey) -> None:
    if survey.saved:
        return
    survey.saved = True
    with suppress(OSError):  # the next start is slower, and no more
        paths.write_atomically(_cache_file(database), msgspec.json.encode(survey))


def _cache_file(database: Path) -> Path:
    return paths.cache() / f"opencode-{hashlib.sha256(os.fsencode(database)).hexdigest()[:16]}.json"
