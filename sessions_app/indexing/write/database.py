"""The writer's connection to the index.

The models declare the tables, and their instances carry rows here too, but the SQL is plain:
through the ORM a session's row costs about a millisecond, which a backlog cannot afford.
"""

import ctypes
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from django.apps import apps
from django.db import connection, models
from django.db.models.base import ModelState

from sessions_app.core import clock, paths
from sessions_app.indexing.write.usage_sums import TRIGGERS
from sessions_app.models import IndexSetting

CACHE_VERSION = 6  # raise it when rows change their meaning; a change of columns is noticed
ModelT = TypeVar("ModelT", bound=models.Model)
_ROWS_PER_INSERT = (128, 64, 32, 16, 8, 4, 2, 1)  # few sizes, so that each statement is cached
_BLANKS = {"TextField": "", "BinaryField": b"", "BooleanField": False}


class CacheLost(Exception):
    """The index is missing or damaged, or has to be rebuilt for another reason."""


class Database:
    def __init__(self) -> None:
        paths.prepare()
        if not is_current():
            discard()
            _create()
        self._inode = paths.database().stat().st_ino
        self._connection = sqlite3.connect(
            paths.database(), isolation_level=None, timeout=30, cached_statements=256
        )
        self._connection.executescript(
            "PRAGMA synchronous=NORMAL; PRAGMA cache_size=-16000; PRAGMA secure_delete=ON;"
            "PRAGMA temp_store=MEMORY; PRAGMA wal_autocheckpoint=8000;"
            "PRAGMA journal_size_limit=1000000"
        )

    def close(self) -> None:
        self._connection.close()

    def still_in_place(self) -> bool:
        return paths.database().exists() and paths.database().stat().st_ino == self._inode

    def begin(self) -> None:
        if not self._connection.in_transaction:
            self._connection.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        self._connection.commit()

    def rollback(self) -> None:
        self._connection.rollback()

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)

    def insert(
        self, table: str, columns: tuple[str, ...], rows: Iterable[Sequence[object]]
    ) -> None:
        """Insert many rows per statement, since each statement releases the GIL."""
        values, start = list(chain.from_iterable(rows)), 0
        for count in _ROWS_PER_INSERT if values else ():
            while (end := start + count * len(columns)) <= len(values):
                self._connection.execute(_insert_sql(table, columns, count), values[start:end])
                start = end

    def checkpoint(self) -> None:
        """Release the memory and shrink the write-ahead log after a backlog."""
        self.run("PRAGMA wal_checkpoint(PASSIVE)")
        self.set_setting("checkpointed_at", clock.now())  # the next write is what shortens the log
        self.run("PRAGMA shrink_memory")
        with suppress(AttributeError):  # only glibc has it, and it keeps freed memory otherwise
            ctypes.CDLL(None).malloc_trim(0)

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.run(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        row = self.run(sql, *values).fetchone()
        return row and row[0]

    def find(self, model: type[ModelT], where: str, *values: object) -> list[ModelT]:
        table = _table(model)
        found = []
        for row in map(list, self.run(f"{table.select} WHERE {where}", *values)):
            for position in table.json_positions:
                row[position] = row[position] and msgspec.json.decode(row[position])
            found.append(_instance(model, zip(table.blanks, row, strict=True)))
        return found

    def first(self, model: type[ModelT], where: str, *values: object) -> ModelT | None:
        return next(iter(self.find(model, f"{where} LIMIT 1", *values)), None)

    def save(self, instance: models.Model) -> None:
        table = _table(type(instance))
        row = list(table.values(instance))
        for position in table.json_positions:
            if row[position] is not None:
                row[position] = msgspec.json.encode(row[position]).decode()
        inserted = self._connection.execute(table.replace, row)
        if instance.pk is None:
            instance.pk = inserted.lastrowid

    def setting(self, name: str) -> Any:
        found = self.first(IndexSetting, "name = ?", name)
        return found and found.value["value"]

    def set_setting(self, name: str, value: object) -> None:
        self.save(IndexSetting(name, {"value": value}))


def blank(model: type[ModelT], **values: object) -> ModelT:
    """A new row with every other column empty, zero or null."""
    blanks = _table(model).blanks
    return _instance(model, blanks | {name: values[name] for name in values.keys() & blanks})


def snapshot(instance: ModelT) -> ModelT:
    """A shallow copy, to compare with after a change."""
    return _instance(type(instance), vars(instance))


def _instance(
    model: type[ModelT], columns: Mapping[str, object] | Iterable[tuple[str, object]]
) -> ModelT:
    """Made as unpickling makes it, which is ten times as fast as a model's constructor."""
    instance = model.__new__(model)
    vars(instance).update(columns, _state=ModelState())
    return instance


@cache
def _insert_sql(table: str, columns: tuple[str, ...], rows: int) -> str:
    placeholders = ",".join([f"({','.join('?' * len(columns))})"] * rows)
    return f"REPLACE INTO {table} ({','.join(columns)}) VALUES {placeholders}"


def column_values(instance: models.Model) -> tuple[object, ...]:
    return _table(type(instance)).values(instance)


def json_array(values: Iterable[object]) -> str:
    """A parameter for `IN (SELECT value FROM json_each(?))`, which takes any number of values."""
    return msgspec.json.encode(list(values)).decode()


def discard() -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{paths.database()}{suffix}").unlink(missing_ok=True)
    shutil.rmtree(paths.search_shards(), ignore_errors=True)


def is_intact() -> bool:
    """Run SQLite's integrity check on a new connection, which has no cached pages."""
    with closing(sqlite3.connect(paths.database())) as fresh:
        return bool(fresh.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))


def is_corruption(error: BaseException) -> bool:
    """Whether the error means that the file is corrupt, rather than a disk or query error."""
    codes = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return isinstance(error, CacheLost) or _code(error) in codes


def is_out_of_space(error: BaseException) -> bool:
    """A quota or a limit on file size shows as an I/O error."""
    return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def _code(error: BaseException) -> int:
    return getattr(error.__cause__ or error, "sqlite_errorcode", 0) & 0xFF


class _Table:
    def __init__(self, model: type[models.Model]) -> None:
        fields = model._meta.fields
        columns = ", ".join(f'"{field.column}"' for field in fields)
        name = model._meta.db_table
        self.select = f"SELECT {columns} FROM {name}"
        self.replace = f"REPLACE INTO {name} ({columns}) VALUES ({', '.join('?' * len(fields))})"
        self.values: attrgetter[tuple[object, ...]] = attrgetter(*(f.attname for f in fields))
        self.json_positions = [n for n, f in enumerate(fields) if isinstance(f, models.JSONField)]
        self.blanks = {
            f.attname: None if f.null or f.primary_key else _BLANKS.get(f.get_internal_type(), 0)
            for f in fields
        }


@cache
def _table(model: type[models.Model]) -> _Table:
    return _Table(model)


def _models() -> list[type[models.Model]]:
    return list(apps.get_app_config("sessions_app").get_models())


def _schema_checksum() -> int:
    shapes = [(_table(model).select, model._meta.indexes) for model in _models()]
    return zlib.crc32(repr((CACHE_VERSION, shapes, TRIGGERS)).encode()) >> 1


def is_current() -> bool:
    try:
        with closing(sqlite3.connect(paths.database(), timeout=30)) as existing:
            return bool(existing.execute("PRAGMA user_version").fetchone()[0] == _schema_checksum())
    except sqlite3.DatabaseError as error:
        if is_corruption(error):
            return False
        raise


def _create() -> None:
    # The editor only writes the statements. It is not entered, which would need a connection.
    editor = connection.SchemaEditorClass(connection, collect_sql=True)
    editor.deferred_sql = []
    for model in _models():
        editor.create_model(model)
    statements = [*editor.collected_sql, *(f"{each};" for each in editor.deferred_sql), *TRIGGERS]
    # Event numbers start at the current time, so a cursor from an earlier index is never valid.
    first_event = clock.now()
    with closing(sqlite3.connect(paths.database(), isolation_level=None)) as new:
        new.executescript(
            f"PRAGMA page_size=8192; PRAGMA journal_mode=WAL; BEGIN; {' '.join(statements)}"
            f"INSERT INTO sqlite_sequence VALUES ('event', {first_event});"
            f"PRAGMA user_version={_schema_checksum()}; COMMIT"
        )
