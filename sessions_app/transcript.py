"""A session's entries with their content, loaded from the archive."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import QuerySet

from sessions_app import backend
from sessions_app.archive.frames import ArchiveDamaged, read_records
from sessions_app.archive.loader import RecordLoader
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.errors import Conflict
from sessions_app.models import EntryRow, Session, SourceRow
from sessions_app.readers import registry

_BATCH = 200


@dataclass(frozen=True, slots=True)
class LoadedEntry:
    """An entry's row and content. The row has the time that counts."""

    row: EntryRow
    entry: Entry
    damage: str = ""  # why the content could not be read; `entry` then only says so


def load(rows: Iterable[EntryRow]) -> list[LoadedEntry]:
    """The content of any rows, of one session or of several, in their order."""
    return list(_load_each(list(rows), RecordLoader()))


def _load_each(rows: list[EntryRow], loader: RecordLoader) -> Iterator[LoadedEntry]:
    if backend.team:
        found = backend.team.entries([row.id for row in rows])
        gone = Entry(Kind.ERROR, "This entry has just been replaced or removed.")
        for row in rows:
            yield LoadedEntry(row, found.get(row.id, gone), "" if row.id in found else "it is gone")
        return
    sources = _sources(rows)
    for row in rows:
        archive, reader = sources.get(row.source_id, ("", ""))
        try:
            entry = loader.entry(archive, reader, row.frame, row.start, row.part)
        except ArchiveDamaged as error:
            yield LoadedEntry(
                row, Entry(Kind.ERROR, f"This entry cannot be read: {error}"), str(error)
            )
        else:
            yield LoadedEntry(row, entry)


def rows(session: Session) -> QuerySet[EntryRow]:
    """The session's rows in order. Filter them, slice them, and pass them to `load`."""
    return EntryRow.objects.filter(session=session).order_by("seq")


def last_reply(session: Session) -> str | None:
    """Of the latest turn; None if that turn has none."""
    last = rows(session).filter(kind__in=(Kind.PROMPT, Kind.REPLY), abandoned=False).last()
    return load([last])[0].entry.text if last and last.kind == Kind.REPLY else None


def stream(session: Session, start: int = 0) -> Iterator[LoadedEntry]:
    """Every entry that the session had when it was fetched, holding one at a time."""
    loader = RecordLoader()
    for first in range(start, session.entry_count, _BATCH):
        stop = min(first + _BATCH, session.entry_count)
        yield from _load_each(list(rows(session).filter(seq__gte=first, seq__lt=stop)), loader)


def stream_whole(session: Session) -> Iterator[LoadedEntry]:
    """Like `stream`, but raises Conflict if an entry is unreadable or missing."""
    expected = rows(session).filter(seq__lt=session.entry_count).count()
    count = 0
    for loaded in stream(session):
        if loaded.damage:
            raise Conflict(
                f"Entry {loaded.row.seq} of the session {session.id} cannot be read: "
                f"{loaded.damage}. Nothing was exported. `sessionyard index` restores it if the "
                "agent's own file is still there."
            )
        count += 1
        yield loaded
    if count < expected or (session.entry_count and not count):
        raise Conflict(f"The session {session.id} changed while it was exported. Try again.")


def raw_record(row: EntryRow) -> bytes:
    """The line of the store that the entry came from."""
    archive, _ = _sources([row])[row.source_id]
    return RecordLoader().line(archive, row.frame, row.start)


def native_export(session: Session) -> object:
    """The agent's own data for the session; None if its store never had it."""
    if session.source is None:
        return None
    records: Iterator[Json] = read_records(session.source.archive)
    return registry.reader(session.source.reader).export(records)


def _sources(rows: list[EntryRow]) -> dict[int, tuple[str, str]]:
    found = SourceRow.objects.filter(row__in={row.source_id for row in rows})
    return {row: (path, name) for row, path, name in found.values_list("row", "archive", "reader")}
