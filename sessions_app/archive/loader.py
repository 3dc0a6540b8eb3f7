"""Turn a record into entries, in the same way for indexing and for display."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from msgspec.structs import replace

from sessions_app.archive.frames import ArchiveDamaged, read_frame
from sessions_app.core import records
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.injected_text import is_injected, split_quoted_context
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.readers import registry
from sessions_app.readers.base import Reader


def numbered_entries(reader: Reader[Any], record: Json) -> list[Entry]:
    entries = reader.entries(record)
    for part, entry in enumerate(entries):
        entry.part = part
    return entries


def without_quoted_context(entry: Entry) -> list[Entry]:
    """Separate a stored prompt from what Sessionyard added to it, or sent in its place.

    Quoted background becomes an entry of its own, which takes the negative of the prompt's part.
    """
    if entry.kind is not Kind.PROMPT:
        return [entry]
    context, prompt = split_quoted_context(entry.text)
    if is_injected(prompt):
        entry = replace(entry, kind=Kind.NOTICE)
    if not context:
        return [entry]
    key = entry.key and f"{entry.key}:context"
    background = Entry(Kind.CONTEXT, context, entry.time, key, part=~entry.part)
    return [background, replace(entry, text=prompt)]


class RecordLoader:
    """Loads entries by their location in an archive, reading each frame and record once."""

    def __init__(self) -> None:
        self._frame = lru_cache(maxsize=4)(read_frame)
        self._entries = lru_cache(maxsize=4)(partial(_entries_at, self._frame))

    def line(self, archive: str, frame: int, start: int) -> bytes:
        return _line(self._frame(archive, frame), start)

    def entry(self, archive: str, reader: str, frame: int, start: int, part: int) -> Entry:
        try:
            entry = self._entries(archive, reader, frame, start)[max(part, ~part)]
        except SHAPE_ERRORS:
            raise ArchiveDamaged("its source is being read again") from None
        return without_quoted_context(entry)[0 if part < 0 else -1]


def _entries_at(
    read: Callable[[str, int], bytes], archive: str, reader: str, frame: int, start: int
) -> list[Entry]:
    record = records.decode(_line(read(archive, frame), start)) or {}
    return numbered_entries(registry.reader(reader), record)


def _line(frame: bytes, start: int) -> bytes:
    return frame[start : frame.find(b"\n", start)]
