"""Write a session's entries: number them, replace updated ones, pair calls with results."""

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
    file_name_key,
)
from sessions_app.indexing.write.aggregate import SessionAggregate
from sessions_app.indexing.write.database import Database, json_array
from sessions_app.indexing.write.fulltext import FullText
from sessions_app.models import Session, SourceRow
from sessions_app.readers.registry import JOURNAL

_PAIRING_DISTANCE = 5000  # entries between a call and its result
_LAST_ID = "SELECT seq FROM sqlite_sequence WHERE name = 'entry'"
_CALL, _RESULT = int(Kind.CALL), int(Kind.RESULT)  # an enum's members are slow to look up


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
    shard: int | None


_COLUMNS = ", ".join(EntryValues.__struct_fields__)


def find_rows(database: Database, where: str, *values: object) -> Iterable[EntryValues]:
    return (
        EntryValues(*row) for row in database.run(f"SELECT {_COLUMNS} FROM entry {where}", *values)
    )


def unindex(fulltext: FullText, loader: RecordLoader, source: SourceRow, row: EntryValues) -> None:
    if row.shard:
        fulltext.shards.remove_entry(row.shard)
        return
    if fulltext.withdraw(row.kind, row.id):
        return
    try:
        entry = loader.entry(source.archive, source.reader, row.frame, row.start, row.part)
    except ArchiveDamaged:
        fulltext.add_stale_rows(1)
        return
    fulltext.remove(row.kind, row.id, indexed_text(entry))


class EntryWriter:
    def __init__(
        self, fulltext: FullText, source: SourceRow, session: Session, aggregate: SessionAggregate
    ) -> None:
        self.database, self.fulltext = fulltext.database, fulltext
        self.source, self.session, self.aggregate = source, session, aggregate
        # Each with the number of entries that precede it.
        self.pending_calls: list[tuple[int, PendingModelCall]] = []
        self._loader = RecordLoader()
        self._unsaved: dict[int, EntryValues] = {}
        self._by_key: dict[int, EntryValues] = {}
        self._calls: dict[int, EntryValues] = {}
        self._touches: dict[int, tuple[int | None, list[PendingFileTouch]]] = {}
        self._overwriting_calls: set[int] = set()
        self._taken: set[int] = set()
        self._last_id: int = self.database.value(_LAST_ID) or 0
        self._shard: int | None = None

    def write(self, delta: SessionDelta) -> None:
        if not delta.steps:
            return
        self.session.revision += 1
        self._load_replaced(delta)
        if delta.deferred_bytes:
            self._choose_shard(delta)
        for step in delta.steps:
            if isinstance(step, PendingEntry):
                self._add(step)
            elif isinstance(step, PendingModelCall):
                self.pending_calls.append((self.aggregate.next_seq, step))
            elif isinstance(step, PendingRemoval):
                self._apply_removal(step)
            else:
                self._abandon(step)
        self._save()
        self._save_touches()

    def _load_replaced(self, delta: SessionDelta) -> None:
        """Load the stored rows that this delta replaces or removes, and the numbers in use."""
        if not self.session.entry_count:
            return
        keys = json_array(
            step.key for step in delta.steps if isinstance(step, PendingEntry | PendingRemoval)
        )
        where = (
            "INDEXED BY entry_by_key WHERE session_id = ? AND source_id = ?"
            " AND key IN (SELECT value FROM json_each(?))"
        )
        rows = find_rows(self.database, where, self.session.row, self.source.row, keys)
        self._by_key = {row.key: row for row in rows if row.key is not None}
        if self.session.entry_count > self.aggregate.next_seq:  # the journal has used later numbers
            later = "SELECT seq FROM entry WHERE session_id = ? AND seq >= ?"
            self._taken = set(
                self.database.column(later, self.session.row, self.aggregate.next_seq)
            )

    def _choose_shard(self, delta: SessionDelta) -> None:
        entries = [step for step in delta.steps if isinstance(step, PendingEntry)]
        ids = [n for n, entry in enumerate(entries, self._last_id + 1) if entry.text is None]
        self._shard = self.fulltext.shards.add_entries(ids, delta.deferred_bytes)

    def _add(self, pending: PendingEntry) -> None:
        old = self._remove(pending.key) if pending.key in self._by_key else None
        self._last_id += 1
        seq = old.seq if old else self._assign_seq(pending.position)
        row = EntryValues(
            self._last_id, self.session.row, seq, pending.kind, pending.time, self.source.row,
            pending.frame, pending.start, pending.part, pending.key, pending.message, pending.call,
            old.pair if old else None, pending.failed, False, self.session.revision, None,
        )  # fmt: skip
        self._unsaved[seq] = row
        if pending.text is None:
            row.shard = self._shard
        else:
            self.fulltext.add(row.kind, row.id, pending.text)
        if row.key is not None:
            self._by_key[row.key] = row
        if row.kind == _CALL:
            self._add_call(row, old, pending)
        elif row.kind == _RESULT:
            self._add_result(row, pending)
        elif pending.touches:
            self._touches[seq] = (row.time, pending.touches)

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

    def _apply_removal(self, removal: PendingRemoval) -> None:
        if old := self._remove(removal.key):
            self._touches[old.seq] = (None, [])
            if old.revision < self.session.revision:
                self.session.epoch += 1  # open pages may show it, and must reload

    def _assign_seq(self, wanted: int | None) -> int:
        """Choose a new entry's `seq`, its position in the session.

        Two sources write to a driven session, and either may be read first. The agent's store
        numbers its entries consecutively from `next_seq`. The journal adds what the store lacks,
        such as a reply that was cut off, at the position (`wanted`) that it had then. The store's
        entries skip those positions, so both orders give the same result. If the position is
        already in use the entry goes to the end: entries are never renumbered, because links and
        open pages refer to them by number.

        An imported entry also names its position, and the next entry follows it.
        """
        if wanted is None:
            seq = self.aggregate.next_seq
            while seq in self._taken:
                seq += 1
            self.aggregate.next_seq = seq + 1
        elif wanted < self.aggregate.next_seq or wanted in self._taken:
            seq = self.session.entry_count
            self._taken.add(seq)
        else:
            seq = wanted
            self._taken.add(seq)
            if self.source.reader != JOURNAL:
                self.aggregate.next_seq = seq + 1
        self.session.entry_count = max(self.session.entry_count, seq + 1)
        return seq

    def _add_call(self, row: EntryValues, old: EntryValues | None, pending: PendingEntry) -> None:
        if row.call is not None:
            self._calls[row.call] = row
        if row.seq >= self.session.copied_count:
            self.session.tool_calls += 1
        if old and old.pair is not None:
            row.failed |= old.failed  # keep the failure flag and files from the stored result
        elif pending.touches or old:
            self._touches[row.seq] = (row.time, pending.touches)

    def _add_result(self, row: EntryValues, pending: PendingEntry) -> None:
        call = None if row.call is None else self._calls.get(row.call) or self._stored_call(row)
        if call:
            row.pair, call.pair = call.seq, row.seq
            call.failed, call.revision = row.failed, row.revision
            self._unsaved[call.seq] = call
            if pending.overwrote:
                self._overwriting_calls.add(call.seq)
        if row.failed or pending.touches:
            owner = call or row
            self._touches[owner.seq] = (owner.time, [] if row.failed else pending.touches)

    def _stored_call(self, result: EntryValues) -> EntryValues | None:
        where = (
            "INDEXED BY entry_by_seq WHERE session_id = ? AND seq BETWEEN ? AND ?"
            " AND kind = ? AND call = ? ORDER BY seq DESC LIMIT 1"
        )
        reach = (result.seq - _PAIRING_DISTANCE, result.seq)
        rows = find_rows(self.database, where, self.session.row, *reach, Kind.CALL, result.call)
        return next(iter(rows), None)

    def _abandon(self, abandon: PendingAbandon) -> None:
        self._save()
        session = self.session
        first = "(SELECT min(seq) FROM entry WHERE session_id = ?1 AND message = ?2)"
        dropped = self.database.column(
            "UPDATE entry SET abandoned = 1, revision = ?3 WHERE session_id = ?1 AND source_id = ?4"
            f" AND NOT abandoned AND {f'seq >= {first}' if abandon.onward else 'message = ?2'}"
            " RETURNING seq",
            *(session.row, abandon.message, session.revision, self.source.row),
        )
        # Update the rows cached in memory too, or saving them again would undo this.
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
        session, cwd = self.session, self.aggregate.store.facts.cwd or self.session.cwd
        self.database.run(
            "DELETE FROM file_touch"
            " WHERE session_id = ? AND seq IN (SELECT value FROM json_each(?))",
            *(session.row, json_array(self._touches)),
        )
        self.database.insert(
            "file_touch",
            ("session_id", "seq", "time", "name_key", *PendingFileTouch.__struct_fields__),
            (
                (session.row, seq, time, file_name_key(path), path, *astuple(touch)[1:])
                for seq, (time, touches) in self._touches.items()
                for touch in touches
                for path in [_absolute(cwd, touch.path)]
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
