"""The writer's side of search: contentless FTS5 tables for prose and for tool output.

The output of a backlog goes to shards instead.

Before SQLite 3.43 such a row can only be deleted with its old text, which a new version of a reader
may no longer give. Those rows stay. Row ids are never used twice, so they match no entry.
"""

from collections import defaultdict

from sessions_app.core.text import PROSE_KINDS, searchable
from sessions_app.indexing.parse.search_tables import (
    OUTPUT,
    PROSE,
    TABLES_SQL,
    TITLES,
    add_sql,
    configure_sql,
    create_sql,
    table_of,
)
from sessions_app.indexing.write.database import CacheLost, Database
from sessions_app.indexing.write.shards import Shards

STALE_ROWS = "stale_search_rows"  # a setting: how many rows could not be deleted
_WITH_REMOVED_ROWS = "search_tables_with_removed_rows"  # a setting: they may still hold the words
_MOST_STALE_ROWS_PER_ENTRY = 2
# Few large segments and few merges: both halve the time of a cold index.
_TUNING = (("hashsize", 32 * 2**20), ("automerge", 16), ("crisismerge", 32))

Buffers = dict[str, dict[int, bytes]]  # texts by table and row id


def _table(kind: int, row_id: int) -> str:
    return table_of(PROSE if kind in PROSE_KINDS else OUTPUT, row_id)


class FullText:
    """Changes are buffered until the commit, since other statements make FTS5 flush a segment."""

    def __init__(self, database: Database) -> None:
        self.database, self.shards = database, Shards(database)
        self.buffered_bytes = 0
        self._added: Buffers = defaultdict(dict)
        self._removed: Buffers = defaultdict(dict)
        self._titles: dict[int, str] = {}  # by session row
        if not self._exists(TITLES):
            database.run(create_sql(TITLES, keeps_text=True))

    def add(self, kind: int, row_id: int, text: bytes) -> None:
        self._added[_table(kind, row_id)][row_id] = text
        self.buffered_bytes += len(text)

    def withdraw(self, kind: int, row_id: int) -> bool:
        """Cancel an addition that is still buffered. Return whether there was one."""
        return self._added.get(_table(kind, row_id), {}).pop(row_id, None) is not None

    def remove(self, kind: int, row_id: int, text: bytes) -> None:
        self._removed[_table(kind, row_id)][row_id] = text
        self.buffered_bytes += len(text)

    def add_stale_rows(self, count: int) -> None:
        """Record that the text of some rows is lost, so their words stay in the index."""
        self.database.set_setting(STALE_ROWS, (self.database.setting(STALE_ROWS) or 0) + count)

    def set_title(self, session_row: int, title: str) -> None:
        self._titles[session_row] = title

    def flush(self) -> None:
        database = self.database
        for table, rows in self._removed.items():
            delete = f"INSERT INTO {table} ({table}, rowid, text) VALUES ('delete', ?, ?)"
            database.run_many(delete, sorted(rows.items()))
        if self._removed:
            tables = {*self._removed, *(database.setting(_WITH_REMOVED_ROWS) or ())}
            database.set_setting(_WITH_REMOVED_ROWS, sorted(tables))
        for table, rows in self._added.items():
            if not self._exists(table):
                database.run(create_sql(table))
                database.run_many(configure_sql(table), _TUNING)
            database.run_many(add_sql(table), rows.items())
        if titles := sorted(self._titles.items()):
            database.run_many(f"DELETE FROM {TITLES} WHERE rowid = ?", [[row] for row, _ in titles])
            texts = [(row, searchable(title).decode()) for row, title in titles if title]
            database.run_many(add_sql(TITLES), texts)
        self.shards.save()
        self._empty_buffers()

    def take_tables_with_removed_rows(self) -> set[str]:
        """Those from which a row was removed since the last call."""
        self.flush()
        tables = set(self.database.setting(_WITH_REMOVED_ROWS) or ())
        self.database.set_setting(_WITH_REMOVED_ROWS, [])
        return tables

    def discard_buffered(self) -> None:
        """Call this after a rollback."""
        self.shards.reload()
        self._empty_buffers()

    def _empty_buffers(self) -> None:
        for buffer in (self._added, self._removed, self._titles):
            buffer.clear()
        self.buffered_bytes = 0

    def abandon(self, reader: str) -> None:
        """Give up the rows of a reader's entries, which the caller then removes.

        Raises CacheLost once so many rows are stale that they would slow searches down.
        """
        total, own = self.database.run(
            "SELECT count(*), count(*) FILTER"
            " (WHERE source_id IN (SELECT row FROM source WHERE reader = ?))"
            " FROM entry WHERE shard IS NULL",
            reader,
        ).fetchone()
        if own == total:
            for kind in (PROSE, OUTPUT):
                for table in self.database.column(TABLES_SQL, kind):
                    self.database.run(f"INSERT INTO {table} ({table}) VALUES ('delete-all')")
            self.database.set_setting(STALE_ROWS, 0)
            return
        self.add_stale_rows(own)
        if self.database.setting(STALE_ROWS) > _MOST_STALE_ROWS_PER_ENTRY * total:
            raise CacheLost

    def _exists(self, table: str) -> bool:
        return bool(self.database.value("SELECT 1 FROM sqlite_master WHERE name = ?", table))
