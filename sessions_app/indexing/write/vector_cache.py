"""The file that holds the vectors for search by meaning."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from sessions_app.core import paths

_SCHEMA = """
PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON;
CREATE TABLE IF NOT EXISTS embedded (session TEXT PRIMARY KEY, version TEXT);
CREATE TABLE IF NOT EXISTS vector (session TEXT, seq INT, value BLOB, PRIMARY KEY (session, seq));
"""


@contextmanager
def connect() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(paths.vectors(), timeout=30)) as database:
        database.executescript(_SCHEMA)
        yield database


def forget(database: sqlite3.Connection, session_ids: Iterable[str]) -> None:
    rows = [(each,) for each in session_ids]
    for table in ("embedded", "vector"):
        database.executemany(f"DELETE FROM {table} WHERE session = ?", rows)
