"""The base of a reader whose sessions are rewritten in place.

The archive only grows, so a session is read as a log of revisions: a record that is new or has
changed is appended with its position, and its entries replace those of the revision before.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec
from msgspec.structs import replace

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Item, RemoveEntry
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.readers import patterns
from sessions_app.readers.base import CONTEXT, Fetched, Problem, Source, UnreadableSource
from sessions_app.readers.files import read_json_value
from sessions_app.readers.jsonl import JsonlReader
from sessions_app.readers.parsing import Parsed, ParsingState, key_items
from sessions_app.readers.state import remember

POSITION = "sessionyard_position"
# Agents revise only their latest records. A change further back has the session read again.
OPEN_RECORDS = 64


class Document(NamedTuple):
    """One session, as it is now."""

    header: Json  # for `parse_context`. It is archived: leave settings and keys out
    records: Sequence[object]  # for `parse`, in order; any that is no object counts as damaged


class Listing(NamedTuple):
    """One of the sessions in a file that holds several."""

    key: str
    revision: object  # differs whenever the session does; only its text is compared
    modified: int | None = None


class DocumentState(ParsingState, kw_only=True):
    last_position: int = 0
    entry_counts: dict[int, int] = {}  # of the open records, by position


class DocumentReader(JsonlReader):
    """For JSON documents, patch logs and text logs. A store may have `logs` beside them.

    `track` sees a record again each time that it is revised.
    """

    documents: ClassVar[tuple[str, ...]] = ()  # patterns of files that hold one session
    collections: ClassVar[tuple[str, ...]] = ()  # and of files that hold several
    state_type: ClassVar[Any] = DocumentState

    def __init__(self) -> None:
        self._listed: dict[Path, tuple[str, list[Source]]] = {}

    def load(self, source: Source) -> Document:
        """By default the file is a JSON array, or an object with one under "messages"."""
        content = read_json_value(Path(source.path))
        if isinstance(content, list):
            return Document({}, content)
        if isinstance(content, dict) and isinstance(content.get("messages"), list):
            messages = content.pop("messages")
            return Document(content, messages)
        raise UnreadableSource("not a session in a known format")

    def list_sessions(self, path: Path) -> Iterable[Listing]:
        """The sessions in one of the `collections`. It is asked only when that has changed."""
        return ()

    @property
    def collection_patterns(self) -> tuple[str, ...]:
        return self.collections

    @property
    def transcript_patterns(self) -> tuple[str, ...]:
        return (*self.collection_patterns, *self.logs, *self.documents)

    def sources_at(self, root: Path, path: Path) -> Iterable[Source | Problem]:
        for found in super().sources_at(root, path):
            if isinstance(found, Source) and patterns.fits_end(self.collection_patterns, path):
                yield from self._sessions_in(found)
            elif isinstance(found, Source) and not patterns.fits_end(self.logs, path):
                yield replace(found, is_document=True)
            else:
                yield found

    def collection_state(self, file: Source) -> str:
        return file.signature

    def _sessions_in(self, file: Source) -> Sequence[Source | Problem]:
        path = Path(file.path)
        try:
            state = self.collection_state(file)
            if self._listed.get(path, ("",))[0] != state:
                sources = [_listed_source(file, each) for each in self.list_sessions(path)]
                self._listed[path] = state, sources
        except (OSError, UnreadableSource) as error:
            return [*self._listed.get(path, ("", []))[1], Problem(file.path, str(error))]
        except SHAPE_ERRORS as error:
            return [Problem(file.path, f"not in a known format: {error!r}")]
        return self._listed[path][1]

    def fetch(self, source: Source, cursor: Json, budget: int) -> Fetched:
        path = Path(source.path)
        is_listed = patterns.fits_end(self.collection_patterns, path)
        if not is_listed and patterns.fits_end(self.logs, path):
            return super().fetch(source, cursor, budget)
        try:
            header, records = self.load(source)
        except SHAPE_ERRORS as error:
            raise UnreadableSource(f"not a session in a known format: {error!r}") from None
        return _revisions(self.context(source) | header, records, cursor)

    def entries(self, record: Json) -> list[Entry]:
        return super().entries(record["record"] if POSITION in record else record)

    def digest(self, state: Any, record: Json, entries: list[Entry]) -> Iterable[Item]:
        if POSITION not in record:
            return super().digest(state, record, entries)
        assert isinstance(entries, Parsed)
        position = record[POSITION]
        if type(position) is not int or not 0 <= position < 2**32:
            raise ValueError("not a position")
        count = len(key_items(entries.items, f"@{position}"))
        stale = range(count, state.entry_counts.get(position, 0))
        turn = state.turn
        items = [*super().digest(state, record["record"], entries)]
        if position < state.last_position:
            state.turn = turn  # a later record has decided it
        state.last_position = max(position, state.last_position)
        remember(state.entry_counts, position, count, OPEN_RECORDS)
        return [*(RemoveEntry(f"@{position}:{number}") for number in stale), *items]

    def export(self, records: Iterator[Json]) -> object:
        """The header and each record in its last revision; a log as the array of its lines."""
        header, latest, lines = {}, {}, []
        for record in records:
            if CONTEXT in record:
                header = record[CONTEXT]
            elif POSITION in record:
                latest[str(record[POSITION])] = record.get("record")
            else:
                lines.append(record)
        return lines or {"header": header, "records": list(latest.values())}


def _listed_source(file: Source, listing: Listing) -> Source:
    key, modified = str(listing.key), listing.modified or file.modified
    signature = f"revision {listing.revision}"
    return replace(file, key=key, native_id=key, signature=signature, modified=modified, size=0)


def _revisions(header: Json, records: Sequence[object], cursor: Json) -> Fetched:
    """What differs from the cursor: it has a checksum of each open record, and one of the rest."""
    kept = [each for each in records if isinstance(each, dict)]
    lines = [msgspec.json.encode({POSITION: n, "record": each}) for n, each in enumerate(kept)]
    checksums = list(map(zlib.crc32, lines))
    closed, was_open = cursor.get("closed", 0), cursor.get("open", [])
    is_shorter = len(lines) < closed + len(was_open)
    if cursor and (is_shorter or cursor.get("closed_sum") != _combined(checksums[:closed])):
        return Fetched(restart=True)
    before = dict(enumerate(was_open, closed))
    changed = [lines[n] for n in range(closed, len(lines)) if before.get(n) != checksums[n]]
    context = msgspec.json.encode({CONTEXT: header})
    if header and zlib.crc32(context) != cursor.get("header"):
        changed.insert(0, context)
    closed, damaged = max(len(lines) - OPEN_RECORDS, 0), len(records) - len(kept)
    return Fetched(
        lines=changed,
        skipped=max(damaged - cursor.get("damaged", 0), 0),
        cursor={
            "header": zlib.crc32(context),
            "closed": closed,
            "closed_sum": _combined(checksums[:closed]),
            "open": checksums[closed:],
            "damaged": damaged,
        },
    )


def _combined(checksums: list[int]) -> int:
    return zlib.crc32(msgspec.json.encode(checksums))
