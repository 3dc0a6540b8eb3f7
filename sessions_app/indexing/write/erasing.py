"""Take what is left of deleted sessions out of the index file, in steps that hold nothing up.

SQLite zeroes the pages that it frees. Text can still remain in three places: in search segments,
until they are merged; in the unused middle of a page whose rows were moved; and in search shards,
until they are built again.
"""

import sqlite3

import msgspec
from msgspec import Struct

from sessions_app.indexing.parse.search_tables import TITLES
from sessions_app.indexing.state import ERASING
from sessions_app.indexing.write.database import CacheLost, Database, is_out_of_space
from sessions_app.indexing.write.fulltext import STALE_ROWS, FullText

_MERGED_PAGES, _REWRITTEN_PAGES = 200, 2000  # in one step
_TABLES_WITH_TEXT = (
    *("session", "source", "file_touch", "child_link", "external_title", "event", "setting"),
    f"{TITLES}_content",
)


class _Merge(Struct, tag="merge"):
    """Merge all segments of a search table into one, which drops the deleted rows."""

    table: str
    has_begun: bool = False

    def perform(self, database: Database) -> "_Step | None":
        database.begin()
        before = database.value("SELECT total_changes()")
        # A negative number begins a merge of all segments, and a positive one goes on with it.
        database.run(
            f"INSERT INTO {self.table} ({self.table}, rank) VALUES ('merge', ?)",
            _MERGED_PAGES if self.has_begun else -_MERGED_PAGES,
        )
        has_merged = database.value("SELECT total_changes()") - before >= 2
        if has_merged or not self.has_begun:
            return _Merge(self.table, has_begun=True)
        return _RewriteSegments(self.table)


class _RewriteSegments(Struct, tag="rewrite segments"):
    """Follows the merge of a search table."""

    table: str
    first_id: int = 0

    def perform(self, database: Database) -> "_Step | None":
        after = f"SELECT id FROM {self.table}_data WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?"
        end = database.value(after, self.first_id, _REWRITTEN_PAGES)
        where = f"WHERE id >= {self.first_id}" + (f" AND id < {end}" if end else "")
        _rewrite(database, f"{self.table}_data", where)
        if end:
            return _RewriteSegments(self.table, end)
        _rewrite(database, f"{self.table}_idx")
        return None


class _RewriteTable(Struct, tag="rewrite table"):
    table: str

    def perform(self, database: Database) -> "_Step | None":
        _rewrite(database, self.table)
        return None


class _EmptyLog(Struct, tag="empty log"):
    def perform(self, database: Database) -> "_Step | None":
        is_being_read = database.value("PRAGMA wal_checkpoint(TRUNCATE)")
        return self if is_being_read else None


# Each does a little of its work in `perform`, and returns what is left of it.
_Step = _Merge | _RewriteSegments | _RewriteTable | _EmptyLog


class Eraser:
    def __init__(self, fulltext: FullText) -> None:
        self._fulltext, self._database, self._shards = fulltext, fulltext.database, fulltext.shards
        self.retry()

    def schedule(self) -> None:
        self._shards.outdate_stale()
        tables = {TITLES, *self._fulltext.take_tables_with_removed_rows()}
        tables |= {s.table for s in self._steps() if isinstance(s, _Merge | _RewriteSegments)}
        steps = [*map(_Merge, sorted(tables)), *map(_RewriteTable, _TABLES_WITH_TEXT), _EmptyLog()]
        self._database.set_setting(ERASING, steps)
        self.is_due = True

    def retry(self) -> None:
        self.is_due = bool(self._database.setting(ERASING))

    def step(self) -> None:
        """Call this between transactions, once no shard is being built.

        On a full disk, or if a shard could not be built, it waits for `retry`.
        """
        database = self._database
        if database.setting(STALE_ROWS):  # only rebuilding the index removes those
            raise CacheLost
        if self._shards.is_erasing():
            self.is_due = False
            return
        current, *later = self._steps()
        try:
            rest = current.perform(database)
            left = [rest, *later] if rest else later
            if rest != current:
                database.set_setting(ERASING, left)
            self.is_due = bool(left)
            database.commit()
        except sqlite3.OperationalError as error:
            if not is_out_of_space(error):
                raise
            database.rollback()
            self.is_due = False

    def _steps(self) -> list[_Step]:
        return msgspec.convert(self._database.setting(ERASING) or [], list[_Step])


def _rewrite(database: Database, table: str, where: str = "") -> None:
    """Free, and so zero, the pages of these rows."""
    database.begin()
    database.run(f"CREATE TEMP TABLE copy AS SELECT * FROM {table} {where}")
    database.run(f"DELETE FROM {table} {where}")
    database.run(f"INSERT INTO {table} SELECT * FROM copy")
    database.run("DROP TABLE copy")
