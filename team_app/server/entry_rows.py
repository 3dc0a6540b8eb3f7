"""Write a batch's entries, file touches and model calls."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import zstandard
from django.db import connection, models
from msgspec.structs import astuple

from sessions_app.core.errors import TooLarge, UserError
from sessions_app.core.text import plain_text
from team_app import protocol
from team_app.models import StoredCall, StoredEntry, StoredSession, StoredTouch
from team_app.protocol import CallRecord, EntryRecord, SessionUpdate, TouchRecord
from team_app.server.words import words_of

_MAX_NESTING = 110  # the masker cuts at 100; much deeper, and pages would fail to show it
_ENTRY_COLUMNS = (
    "session_id", "revision",
    "seq", "kind", "time", "call", "pair", "failed", "abandoned", "digest", "content", "words",
)  # fmt: skip


class Prepared(NamedTuple):
    update: SessionUpdate
    entries: list[tuple[object, ...]]


def prepare(update: SessionUpdate) -> Prepared:
    """Check, compress and split into words. It is the slow part, so it holds no lock."""
    seqs, keys = {each.seq for each in update.entries}, {each.key for each in update.calls}
    if (len(seqs), len(keys)) != (len(update.entries), len(update.calls)):
        raise UserError(f"The session {update.id} has two entries or calls with the same number.")
    if len(msgspec.json.encode(update.header)) > 2 * protocol.MAX_REQUESTS_BYTES:
        raise TooLarge(f"The requests and the plan of the session {update.id} are too large.")
    compressor = zstandard.ZstdCompressor(level=1)
    return Prepared(update, [_values(update, record, compressor) for record in update.entries])


def _values(
    update: SessionUpdate, record: EntryRecord, compressor: zstandard.ZstdCompressor
) -> tuple[object, ...]:
    entry, place = record.entry, f"Entry {record.seq} of the session {update.id}"
    if entry.images:
        raise UserError(f"{place} has an image, which cannot be masked.")
    if entry.tool and _is_too_deep(entry.tool.input):
        raise UserError(f"{place} is nested deeper than {_MAX_NESTING} levels.")
    content = msgspec.json.encode(entry)
    if len(content) > protocol.MAX_ENTRY_BYTES:
        raise TooLarge(f"{place} is past the limit of {protocol.MAX_ENTRY_BYTES >> 20} MB.")
    return (
        record.seq, entry.kind.value, record.time, record.call, record.pair, record.failed,
        record.abandoned, record.digest, compressor.compress(content), words_of(plain_text(entry)),
    )  # fmt: skip


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(_MAX_NESTING):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [inner for each in members for inner in each if isinstance(inner, dict | list)]  # type: ignore[attr-defined]
        if not level:
            return False
    return True


def clear_replaced(session: StoredSession, update: SessionUpdate) -> None:
    if seqs := [*update.removed_entries, *(each.seq for each in update.entries)]:
        _delete(StoredEntry, session, "seq", seqs)
        _delete(StoredTouch, session, "seq", seqs)
    if keys := [*update.removed_calls, *(each.key for each in update.calls)]:
        _delete(StoredCall, session, "key", keys)


def insert(batch: list[tuple[StoredSession, Prepared]]) -> None:
    entries = [(s.row, s.revision, *values) for s, each in batch for values in each.entries]
    _copy(StoredEntry, _ENTRY_COLUMNS, entries)
    touches = [
        (session.row, record.seq, *astuple(touch))
        for session, each in batch
        for record in each.update.entries
        for touch in record.touches
    ]
    _copy(StoredTouch, ("session_id", "seq", *TouchRecord.__struct_fields__), touches)
    calls = [(s.row, *astuple(call)) for s, each in batch for call in each.update.calls]
    _copy(StoredCall, ("session_id", *CallRecord.__struct_fields__), calls)


def _delete(
    model: type[models.Model], session: StoredSession, column: str, keys: list[int]
) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            f"DELETE FROM {model._meta.db_table} WHERE session_id = %s AND {column} = ANY(%s)",
            [session.row, keys],
        )


def _copy(
    model: type[models.Model], columns: Sequence[str], rows: list[tuple[object, ...]]
) -> None:
    """COPY is several times as fast as the ORM's INSERT."""
    if not rows:
        return
    names = ", ".join(map(connection.ops.quote_name, columns))
    statement = f"COPY {model._meta.db_table} ({names}) FROM STDIN"
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(statement) as copy,
    ):
        for row in rows:
            copy.write_row(row)
