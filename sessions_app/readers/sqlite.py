"""The base of a reader whose sessions are rows in a database that its agent may have open."""

import re
import sqlite3
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from sessions_app.core.entries import Json
from sessions_app.readers import databases, patterns
from sessions_app.readers.base import Problem, Source
from sessions_app.readers.documents import Document, DocumentReader, Listing

_SIDE_FILE = re.compile(r"-(wal|shm|journal)$")
_SCHEMA = ("sqlite_master", "sqlite_schema")


class Tables:
    """One read transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def rows(self, sql: str, *values: object) -> list[Json]:
        found = self._connection.execute(sql, values)
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found]

    def columns(self, table: str) -> set[str]:
        """Empty if there is no such table."""
        return {row["name"] for row in self.rows(f'PRAGMA table_info("{table}")')}


class SqliteReader(DocumentReader):
    """A store may have `logs` and `documents` beside its databases, which outrank them."""

    databases: ClassVar[tuple[str, ...]] = ()  # patterns
    # SQLite itself refuses to read any other, so credentials beside them are out of reach.
    tables: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def list_rows(self, database: Tables) -> Iterable[Listing]:
        """Every session. It runs after each commit, so it must not read the messages' text."""

    @abstractmethod
    def load_rows(self, database: Tables, key: str) -> Document: ...

    @property
    def collection_patterns(self) -> tuple[str, ...]:
        return (*self.databases, *self.collections)

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        return super().locate(root, Path(_SIDE_FILE.sub("", str(changed))))

    def collection_state(self, file: Source) -> str:
        return f"{file.signature} {databases.file_state(Path(file.path))}"

    def list_sessions(self, path: Path) -> Iterable[Listing]:
        with self.reading(path) as database:
            return list(self.list_rows(database))

    def load(self, source: Source) -> Document:
        if not patterns.fits_end(self.databases, Path(source.path)):
            return super().load(source)
        with self.reading(Path(source.path)) as database:
            return self.load_rows(database, source.key)

    @contextmanager
    def reading(self, path: Path) -> Iterator[Tables]:
        with databases.reading(path) as connection:
            connection.set_authorizer(self._authorize)
            try:
                yield Tables(connection)
            finally:
                connection.set_authorizer(None)

    def _authorize(self, action: int, table: str | None, *_: str | None) -> int:
        is_refused = action == sqlite3.SQLITE_READ and table not in (*self.tables, *_SCHEMA)
        return sqlite3.SQLITE_DENY if is_refused else sqlite3.SQLITE_OK
