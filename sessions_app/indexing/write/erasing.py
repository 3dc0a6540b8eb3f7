"""Take what is left of deleted sessions out of the index file, in steps that hold nothing up.

SQLite zeroes the pages that it frees. Text can still remain in three places: in search segments,
until they are merged; in the unused middle of a page whose rows were moved; and in search shards,
until they are built again.
"""

import sqlite3

from sessions_app.indexing.state import ERASING
from sessions_app.indexing.write.database import CacheLost, is_out_of_space
from sessions_app.indexing.write.fulltext import OUTPUT, PROSE, STALE_ROWS, TITLES, FullText

_MERGED_PAGES, _REWRITTEN_PAGES = 200, 2000  # in one step
_SEARCH_TABLES = (TITLES, PROSE, OUTPUT)
_TABLES_WITH_TEXT = (
    *("session", "source", "file_touch", "child_link", "external_title", "event", "setting"),
    *(f"{TITLES}_content", *(f"{table}_idx" for table in _SEARCH_TABLES)),
)
# An action, its table, and the id from which it goes on.
Step = tuple[str, str, int]
_STEPS: list[Step] = [
    *((action, table, 0) for table in _SEARCH_TABLES for action in ("start merge", "merge")),
    *(("rewrite segments", f"{table}_data", 0) for table in _SEARCH_TABLES),
    *(("rewrite", table, 0) for table in _TABLES_WITH_TEXT),
    ("empty log", "", 0),
]


class Eraser:
    def __init__(self, fulltext: FullText) -> None:
        self._database, self._shards = fulltext.database, fulltext.shards
        self.retry()

    def schedule(self) -> None:
        self._shards.outdate_stale()
        self._database.set_setting(ERASING, _STEPS)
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
        current, *later = database.setting(ERASING)
        try:
            left = [*self._perform(*current), *later]
            if left[:1] != [tuple(current)]:
                database.set_setting(ERASING, left)
            self.is_due = bool(left)
            database.commit()
        except sqlite3.OperationalError as error:
            if not is_out_of_space(error):
                raise
            database.rollback()
            self.is_due = False

    def _perform(self, action: str, table: str, start: int) -> list[Step]:
        """Return what is left of the step."""
        database, again = self._database, [(action, table, start)]
        if action == "empty log":
            return again if database.value("PRAGMA wal_checkpoint(TRUNCATE)") else []
        database.begin()
        if action == "rewrite":
            self._rewrite(table)
            return []
        if action == "rewrite segments":
            after = f"SELECT id FROM {table} WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?"
            end = database.value(after, start, _REWRITTEN_PAGES)
            self._rewrite(table, f"WHERE id >= {start}" + (f" AND id < {end}" if end else ""))
            return [(action, table, end)] if end else []
        # A negative number begins a merge of all segments, and a positive one goes on with it.
        pages, before = _MERGED_PAGES, database.value("SELECT total_changes()")
        merge = f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)"
        database.run(merge, pages if action == "merge" else -pages)
        has_merged = database.value("SELECT total_changes()") - before >= 2
        return again if action == "merge" and has_merged else []

    def _rewrite(self, table: str, where: str = "") -> None:
        """Free, and so zero, the pages of these rows."""
        self._database.run(f"CREATE TEMP TABLE copy AS SELECT * FROM {table} {where}")
        self._database.run(f"DELETE FROM {table} {where}")
        self._database.run(f"INSERT INTO {table} SELECT * FROM copy")
        self._database.run("DROP TABLE copy")
