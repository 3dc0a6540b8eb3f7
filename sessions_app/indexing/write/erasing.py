"""Take what is left of deleted sessions out of the index file, in steps that hold nothing up.

SQLite zeroes the pages that it frees. Text can still remain in three places: in search segments,
until they are merged; in the unused middle of a page whose rows were moved; and in search shards,
until they are built again.
"""

import sqlite3

from sessions_app.indexing.state import ERASING
from sessions_app.indexing.write.database import CacheLost, is_out_of_space
from sessions_app.indexing.write.fulltext import OUTPUT, PROSE, STALE_ROWS, TITLES, FullText

_MERGED_PAGES = 200  # in one step
_SEARCH_TABLES = (TITLES, PROSE, OUTPUT)
_TABLES_WITH_TEXT = (
    *("session", "source", "file_touch", "child_link", "external_title", "event", "setting"),
    *(f"{TITLES}_content", *(f"{table}_idx" for table in _SEARCH_TABLES)),
)
_STEPS = [
    *([action, table] for table in _SEARCH_TABLES for action in ("start merge", "merge")),
    *(["rewrite", table] for table in _TABLES_WITH_TEXT),
    ["empty log", ""],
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
        (action, table), *later = database.setting(ERASING)
        try:
            if self._is_finished_after(action, table):
                database.set_setting(ERASING, later)
                self.is_due = bool(later)
            database.commit()
        except sqlite3.OperationalError as error:
            if not is_out_of_space(error):
                raise
            database.rollback()
            self.is_due = False

    def _is_finished_after(self, action: str, table: str) -> bool:
        database = self._database
        if action == "empty log":
            return not database.value("PRAGMA wal_checkpoint(TRUNCATE)")
        database.begin()
        if action == "rewrite":
            database.run(f"CREATE TEMP TABLE copy AS SELECT * FROM {table}")
            database.run(f"DELETE FROM {table}")
            database.run(f"INSERT INTO {table} SELECT * FROM copy")
            database.run("DROP TABLE copy")
            return True
        # A negative number begins a merge of all segments, and a positive one goes on with it.
        pages, before = _MERGED_PAGES, database.value("SELECT total_changes()")
        merge = f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)"
        database.run(merge, pages if action == "merge" else -pages)
        return action != "merge" or database.value("SELECT total_changes()") - before < 2
