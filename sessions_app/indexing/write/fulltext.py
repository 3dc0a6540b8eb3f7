"""The writer's side of search: one contentless FTS5 table for prose, and one for tool output.

The output of a backlog goes to shards instead.

Before SQLite 3.43 such a row can only be deleted with its old text, which a new version of a reader
may no longer give. Those rows stay. Row ids are never used twice, so they match no entry.
"""

from sessions_app.core.text import PROSE_KINDS, searchable
from sessions_app.indexing.parse.search_tables import (
    OUTPUT,
    PROSE,
    TITLES,
    add_sql,
    configure_sql,
    create_sql,
)
from sessions_app.indexing.write.database import CacheLost, Database
from sessions_app.indexing.write.shards import Shards

STALE_ROWS = "stale_search_rows"  # a setting: how many rows could not be deleted
_MOST_STALE_ROWS_PER_ENTRY = 2
# Few large segments and few merges: both halve the time of a cold index.
_TUNING = (("hashsize", 32 * 2**20), ("automerge", 16), ("crisismerge", 32))

Buffers = dict[str, dict[int, bytes]]  # texts by table and row id


def _table(kind: int) -> str:
    return PROSE if kind in PROSE_KINDS else OUTPUT


class FullText:
    """Changes are buffered until the commit, since other statements make FTS5 flush a segment."""

    def __init__(self, database: Database) -> None:
        self.database, self.shards = database, Shards(database)
        self.buffered_bytes = 0
        self._added: Buffers = {PROSE: {}, OUTPUT: {}}
        self._removed: Buffers = {PROSE: {}, OUTPUT: {}}
        self._titles: dict[int, str] = {}  # by session row
        if not database.value("SELECT 1 FROM sqlite_master WHERE name = ?", TITLES):
            self._create_tables()

    def add(self, kind: int, row_id: int, text: bytes) -> None:
        self._added[_table(kind)][row_id] = text
        self.buffered_bytes += len(text)

    def withdraw(self, kind: int, row_id: int) -> bool:
        """Cancel an addition that is still buffered. Return whether there was one."""
        return self._added[_table(kind)].pop(row_id, None) is not None

    def remove(self, kind: int, row_id: int, text: bytes) -> None:
        self._removed[_table(kind)][row_id] = text
        self.buffered_bytes += len(text)

    def add_stale_rows(self, count: int) -> None:
        """Record that the text of some rows is lost, so their words stay in the index."""
        self.database.set_setting(STALE_ROWS, (self.database.setting(STALE_ROWS) or 0) + count)

    def set_title(self, session_row: int, title: str) -> None:
        self._titles[session_row] = title

    def flush(self) -> None:
        database = self.database
        for table, rows in self._removed.items():
            if rows:
                delete = f"INSERT INTO {table} ({table}, rowid, text) VALUES ('delete', ?, ?)"
                database.run_many(delete, sorted(rows.items()))
        for table, rows in self._added.items():
            if rows:
                database.run_many(add_sql(table), rows.items())
        if titles := sorted(self._titles.items()):
            database.run_many(f"DELETE FROM {TITLES} WHERE rowid = ?", [[row] for row, _ in titles])
            texts = [(row, searchable(title).decode()) for row, title in titles if title]
            database.run_many(add_sql(TITLES), texts)
        self.shards.save()
        self._empty_buffers()

    def discard_buffered(self) -> None:
        """Call this after a rollback."""
        self.shards.reload()
        self._empty_buffers()

    def _empty_buffers(self) -> None:
        for rows in (*self._added.values(), *self._removed.values()):
            rows.clear()
        self._titles.clear()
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
            for table in (PROSE, OUTPUT):
                self.database.run(f"INSERT INTO {table} ({table}) VALUES ('delete-all')")
            self.database.set_setting(STALE_ROWS, 0)
            return
        self.add_stale_rows(own)
        if self.database.setting(STALE_ROWS) > _MOST_STALE_ROWS_PER_ENTRY * total:
            raise CacheLost

    def _create_tables(self) -> None:
        database = self.database
        database.begin()
        database.run(create_sql(TITLES, keeps_text=True))
        for table in (PROSE, OUTPUT):
            database.run(create_sql(table))
            database.run_many(configure_sql(table), _TUNING)
        database.commit()
