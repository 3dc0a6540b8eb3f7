"""The writer's side of search: contentless FTS5 tables, two for each reader.

Before SQLite 3.43 such a row can only be deleted with its old text. A new version of a reader
may give other text, so its tables are dropped instead. Row ids are never used twice: a row that
could not be deleted matches no entry.
"""

from collections import defaultdict

from sessions_app.core.text import PROSE_KINDS, TOKENIZER, searchable
from sessions_app.indexing.write.database import Database
from sessions_app.readers.registry import READERS

TITLES = "search_titles"
STALE_WORDS = "stale_words"  # a setting


def table_name(reader: str, prose: bool) -> str:
    return f"search_{reader.replace('-', '_')}_{'prose' if prose else 'output'}"


class FullText:
    """Changes are buffered until the commit, since other statements make FTS5 flush a segment."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.buffered_bytes = 0
        self._tables = set(database.column("SELECT name FROM sqlite_master"))
        self._added: dict[tuple[str, bool], dict[int, bytes]] = defaultdict(dict)
        self._removed: dict[tuple[str, bool], dict[int, bytes]] = defaultdict(dict)
        database.run(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {TITLES} "
            f"USING fts5(text, columnsize=0, tokenize='{TOKENIZER}')"
        )

    def add(self, reader: str, kind: int, row_id: int, text: bytes) -> None:
        self._added[reader, kind in PROSE_KINDS][row_id] = text
        self.buffered_bytes += len(text)

    def withdraw(self, reader: str, kind: int, row_id: int) -> bool:
        """Cancel an addition that is still buffered. Return whether there was one."""
        return self._added[reader, kind in PROSE_KINDS].pop(row_id, None) is not None

    def remove(self, reader: str, kind: int, row_id: int, text: bytes) -> None:
        self._removed[reader, kind in PROSE_KINDS][row_id] = text
        self.buffered_bytes += len(text)

    def flag_stale_words(self) -> None:
        """Record that a row's text is lost, so its words stay in the index. They match nothing."""
        self.database.set_setting(STALE_WORDS, True)

    def set_title(self, session_row: int, title: str) -> None:
        self.database.run(f"DELETE FROM {TITLES} WHERE rowid = ?", session_row)
        if title:
            insert = f"INSERT INTO {TITLES} (rowid, text) VALUES (?, ?)"
            self.database.run(insert, session_row, searchable(title).decode())

    def flush(self) -> None:
        for (reader, prose), rows in self._removed.items():
            table = self._table(reader, prose)
            delete = f"INSERT INTO {table} ({table}, rowid, text) VALUES ('delete', ?, ?)"
            self.database.run_many(delete, sorted(rows.items()))
        for (reader, prose), rows in self._added.items():
            table = self._table(reader, prose)
            self.database.run_many(f"INSERT INTO {table} (rowid, text) VALUES (?, ?)", rows.items())
        self.discard_buffered()

    def discard_buffered(self) -> None:
        self._added.clear()
        self._removed.clear()
        self.buffered_bytes = 0

    def drop(self, reader: str) -> None:
        for prose in (True, False):
            self.database.run(f"DROP TABLE IF EXISTS {table_name(reader, prose)}")
            self._tables.discard(table_name(reader, prose))

    def erase_removed(self, readers: set[str]) -> None:
        """A deleted row's words stay in the file until the segments that hold them are merged."""
        self.flush()
        names = {table_name(reader, prose) for reader in readers for prose in (True, False)}
        for table in (TITLES, *(names & self._tables)):
            self.database.run(f"INSERT INTO {table} ({table}) VALUES ('optimize')")

    def _table(self, reader: str, prose: bool) -> str:
        assert reader in READERS
        table = table_name(reader, prose)
        if table not in self._tables:
            self.database.run(
                f"CREATE VIRTUAL TABLE {table} "
                f"USING fts5(text, content='', columnsize=0, tokenize='{TOKENIZER}')"
            )
            # Few large segments and few merges: both halve the time of a cold index.
            settings = (("hashsize", 32 * 2**20), ("automerge", 16), ("crisismerge", 32))
            self.database.run_many(f"INSERT INTO {table} ({table}, rank) VALUES (?, ?)", settings)
            self._tables.add(table)
        return table
