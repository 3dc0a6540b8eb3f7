"""Write a portion's entries: number them, replace restated ones, pair calls with results."""

import posixpath
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import astuple

from sessions_app.archive.frames import ArchiveDamaged
from sessions_app.archive.loader import RecordLoader
from sessions_app.core.entries import Kind
from sessions_app.core.text import indexed_text
from sessions_app.indexing.parse.batch import (
    PendingAbandon,
    PendingEntry,
    PendingFileTouch,
    PendingModelCall,
    PendingRemoval,
    SessionDelta,
)
from sessions_app.indexing.write.aggregate import SessionAggregate
from sessions_app.indexing.write.database import Database, json_array
from sessions_app.indexing.write.fulltext import FullText
from sessions_app.models import Session, SourceRow
from sessions_app.readers.registry import JOURNAL

_PAIRING_REACH = 5000  # entries between a call and its result


class EntryValues(Struct, gc=False):
    id: int
    session_id: int
    seq: int
    kind: int
    time: int | None
    source_id: int
    frame: int
    start: int
    part: int
    key: int | None
    message: int | None
    call: int | None
    pair: int | None
    failed: bool
    abandoned: bool
    revision: int


_COLUMNS = ", ".join(EntryValues.__struct_fields__)


def find_rows(database: Database, where: str, *values: object) -> Iterable[EntryValues]:
    return (
        EntryValues(*row) for row in database.run(f"SELECT {_COLUMNS} FROM entry {where}", *values)
    )


def unindex(fulltext: FullText, loader: RecordLoader, source: SourceRow, row: EntryValues) -> None:
    if fulltext.withdraw(source.reader, row.kind, row.id):
        return
    try:
        entry = loader.entry(source.archive, source.reader, row.frame, row.start, row.part)
    except ArchiveDamaged:
        fulltext.note_stale_words()
        return
    fulltext.remove(source.reader, row.kind, row.id, indexed_text(entry))


class EntryWriter:
    def __init__(
        self, fulltext: FullText, source: SourceRow, session: Session, notes: SessionAggregate
    ) -> None:
        self.database, self.fulltext = fulltext.database, fulltext
        self.source, self.session, self.notes = source, session, notes
        self.spends: list[
            tuple[int, PendingModelCall]
        ] = []  # each with the entry count at that point
        self._loader = RecordLoader()
        self._unsaved: dict[int, EntryValues] = {}
        self._by_key: dict[int, EntryValues] = {}
        self._calls: dict[int, EntryValues] = {}
        self._touches: dict[int, tuple[int | None, list[PendingFileTouch]]] = {}
        self._overwriting_calls: set[int] = set()
        self._taken: set[int] = set()
        self._last_id = self.database.value("SELECT seq FROM sqlite_sequence WHERE name = 'entry'")

    def write(self, portion: SessionDelta) -> None:
        if not portion.steps:
            return
        self.session.revision += 1
        self._load_restated(portion)
        for step in portion.steps:
            if isinstance(step, PendingEntry):
                self._add(step)
            elif isinstance(step, PendingModelCall):
                self.spends.append((self.notes.next_seq, step))
            elif isinstance(step, PendingRemoval):
                self._retract(step)
            else:
                self._abandon(step)
        self._save()
        self._save_touches()

    def _load_restated(self, portion: SessionDelta) -> None:
        if not self.session.entry_count:
            return
        keys = json_array(
            step.key for step in portion.steps if isinstance(step, PendingEntry | PendingRemoval)
        )
        where = (
            "INDEXED BY entry_by_key WHERE session_id = ? AND source_id = ?"
            " AND key IN (SELECT value FROM json_each(?))"
        )
        rows = find_rows(self.database, where, self.session.row, self.source.row, keys)
        self._by_key = {row.key: row for row in rows if row.key is not None}
        if self.session.entry_count > self.notes.next_seq:  # a journal has taken later places
            later = "SELECT seq FROM entry WHERE session_id = ? AND seq >= ?"
            self._taken = set(self.database.column(later, self.session.row, self.notes.next_seq))

    def _add(self, draft: PendingEntry) -> None:
        old = self._remove(draft.key)
        self._last_id = (self._last_id or 0) + 1
        seq = old.seq if old else self._place(draft.position)
        row = EntryValues(
            self._last_id, self.session.row, seq, draft.kind, draft.time, self.source.row,
            draft.frame, draft.start, draft.part, draft.key, draft.message, draft.call,
            old.pair if old else None, draft.failed, False, self.session.revision,
        )  # fmt: skip
        self._unsaved[seq] = row
        self.fulltext.add(self.source.reader, row.kind, row.id, draft.text)
        if row.key is not None:
            self._by_key[row.key] = row
        if row.kind == Kind.CALL:
            self._add_call(row, old, draft)
        elif row.kind == Kind.RESULT:
            self._add_result(row, draft)
        elif draft.touches:
            self._touches[seq] = (row.time, draft.touches)

    def _remove(self, key: int | None) -> EntryValues | None:
        old = None if key is None else self._by_key.pop(key, None)
        if old is None:
            return None
        old = self._unsaved.pop(old.seq, old)
        unindex(self.fulltext, self._loader, self.source, old)
        self.database.run("DELETE FROM entry WHERE id = ?", old.id)
        if old.call is not None and old.kind == Kind.CALL:
            self._calls.pop(old.call, None)
        if old.kind == Kind.CALL and old.seq >= self.session.copied_count:
            self.session.tool_calls -= 1
        return old

    def _retract(self, retract: PendingRemoval) -> None:
        if old := self._remove(retract.key):
            self._touches[old.seq] = (None, [])
            if old.revision < self.session.revision:
                self.session.epoch += 1  # open pages show it

    def _place(self, wanted: int | None) -> int:
        if wanted is None:
            seq = self.notes.next_seq
            while seq in self._taken:
                seq += 1
            self.notes.next_seq = seq + 1
        elif wanted < self.notes.next_seq or wanted in self._taken:
            seq = self.session.entry_count
            self._taken.add(seq)
        else:
            seq = wanted
            self._taken.add(seq)
            if self.source.reader != JOURNAL:
                self.notes.next_seq = seq + 1
        self.session.entry_count = max(self.session.entry_count, seq + 1)
        return seq

    def _add_call(self, row: EntryValues, old: EntryValues | None, draft: PendingEntry) -> None:
        if row.call is not None:
            self._calls[row.call] = row
        if row.seq >= self.session.copied_count:
            self.session.tool_calls += 1
        if old and old.pair is not None:
            row.failed |= old.failed  # its result has had the last word, on its files too
        elif draft.touches or old:
            self._touches[row.seq] = (row.time, draft.touches)

    def _add_result(self, row: EntryValues, draft: PendingEntry) -> None:
        call = None if row.call is None else self._calls.get(row.call) or self._stored_call(row)
        if call:
            row.pair, call.pair = call.seq, row.seq
            call.failed, call.revision = row.failed, row.revision
            self._unsaved[call.seq] = call
            if draft.overwrote:
                self._overwriting_calls.add(call.seq)
        if row.failed or draft.touches:
            owner = call or row
            self._touches[owner.seq] = (owner.time, [] if row.failed else draft.touches)

    def _stored_call(self, result: EntryValues) -> EntryValues | None:
        where = (
            "INDEXED BY entry_by_seq WHERE session_id = ? AND seq BETWEEN ? AND ?"
            " AND kind = ? AND call = ? ORDER BY seq DESC LIMIT 1"
        )
        reach = (result.seq - _PAIRING_REACH, result.seq)
        rows = find_rows(self.database, where, self.session.row, *reach, Kind.CALL, result.call)
        return next(iter(rows), None)

    def _abandon(self, drop: PendingAbandon) -> None:
        self._save()
        session = self.session
        first = "(SELECT min(seq) FROM entry WHERE session_id = ?1 AND message = ?2)"
        dropped = self.database.column(
            "UPDATE entry SET abandoned = 1, revision = ?3 WHERE session_id = ?1 AND source_id = ?4"
            f" AND NOT abandoned AND {f'seq >= {first}' if drop.onward else 'message = ?2'}"
            " RETURNING seq",
            *(session.row, drop.message, session.revision, self.source.row),
        )
        # Rows held here may be saved again.
        seqs = set(dropped)
        for row in (*self._calls.values(), *self._by_key.values()) if seqs else ():
            row.abandoned |= row.seq in seqs

    def _save(self) -> None:
        self.database.insert(
            "entry", EntryValues.__struct_fields__, map(astuple, self._unsaved.values())
        )
        self._unsaved.clear()

    def _save_touches(self) -> None:
        if not (self._touches or self._overwriting_calls):
            return
        session, cwd = self.session, self.notes.store.facts.cwd or self.session.cwd
        self.database.run(
            "DELETE FROM file_touch"
            " WHERE session_id = ? AND seq IN (SELECT value FROM json_each(?))",
            *(session.row, json_array(self._touches)),
        )
        self.database.insert(
            "file_touch",
            ("session_id", "seq", "time", *PendingFileTouch.__struct_fields__),
            (
                (session.row, seq, time, _absolute(cwd, touch.path), *astuple(touch)[1:])
                for seq, (time, touches) in self._touches.items()
                for touch in touches
            ),
        )
        self.database.run(
            "UPDATE file_touch SET overwrote = whole"
            " WHERE session_id = ? AND seq IN (SELECT value FROM json_each(?))",
            *(session.row, json_array(self._overwriting_calls)),
        )
        count_files(self.database, session)


def count_files(database: Database, session: Session) -> None:
    counts = database.run(
        "SELECT count(DISTINCT path), coalesce(sum(added), 0), coalesce(sum(removed), 0),"
        " coalesce(sum(overwrote), 0) FROM file_touch"
        " WHERE session_id = ? AND changed AND seq >= ?",
        *(session.row, session.copied_count),
    ).fetchone()
    session.files_changed, session.lines_added, session.lines_removed, session.overwrites = counts


def _absolute(cwd: str, path: str) -> str:
    return path if path.startswith(("/", "~")) else posixpath.normpath(posixpath.join(cwd, path))
