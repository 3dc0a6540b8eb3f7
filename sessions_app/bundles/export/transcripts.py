"""The entries that an export reads twice: first for the masker to learn from, then to write.

Between the two they are kept on disk, which is far quicker than to load them again.
"""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from sessions_app import transcript
from sessions_app.bundles.export.scratch import ScratchFile
from sessions_app.core.entries import Entry
from sessions_app.models import Session


class PlacedEntry(msgspec.Struct, array_like=True):
    """An entry as recorded, with what its row in the index adds."""

    seq: int
    time: int | None
    call: int | None
    pair: int | None
    failed: bool
    abandoned: bool
    entry: Entry


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(PlacedEntry).decode


class Transcripts:
    def __init__(self) -> None:
        self._file = ScratchFile()
        self._kept: dict[str, range] = {}  # the numbers of each session's records

    def close(self) -> None:
        self._file.close()

    def keep(self, session: Session) -> Iterator[PlacedEntry]:
        """Load a session's entries, and keep them for `read`."""
        first, is_whole = len(self._file), True
        for placed in _load(session):
            try:
                self._file.append(_encode(placed))
            except (OverflowError, UnicodeEncodeError):  # a huge integer, or half a character
                is_whole = False
            yield placed
        if is_whole:
            self._kept[session.id] = range(first, len(self._file))

    def read(self, session: Session) -> Iterator[PlacedEntry]:
        if session.id not in self._kept:
            return _load(session)
        return map(_decode, map(self._file.read, self._kept[session.id]))


def _load(session: Session) -> Iterator[PlacedEntry]:
    for loaded in transcript.stream_whole(session):
        row = loaded.row
        # The indexer has made the row of these members, so they are not needed again.
        entry = replace(loaded.entry, time=None, key="", message="", failed=False)
        yield PlacedEntry(row.seq, row.time, row.call, row.pair, row.failed, row.abandoned, entry)
