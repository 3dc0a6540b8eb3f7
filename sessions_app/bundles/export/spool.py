"""The exported replays, kept on disk while the bundle's other files are made from them.

So the transcript is read and masked once, no file can hold what the replay does not, and all
files show a running session at the same moment.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from sessions_app.bundle_format import events
from sessions_app.bundle_format.hashing import canonical
from sessions_app.bundle_format.layout import MAX_LINE_VALUES, count_values
from sessions_app.core import paths
from sessions_app.core.errors import TooLarge
from sessions_app.readers.files import MAX_LINE_BYTES

_decode = msgspec.json.Decoder(events.AnyEvent).decode
Extent = tuple[int, int]  # the length and the offset of a line


class Spool:
    def __init__(self) -> None:
        # Not in the system's temporary folder, which is often held in memory.
        self._file = tempfile.TemporaryFile(dir=paths.data_directory())  # noqa: SIM115
        self._lines: dict[str, list[Extent]] = defaultdict(list)
        self._answers: dict[tuple[str, str], Extent] = {}

    def close(self) -> None:
        self._file.close()

    def record(self, session_id: str, replay: Iterable[events.ReplayEvent]) -> Iterator[bytes]:
        """Store a replay's events, yielding each as a line."""
        for event in replay:
            line = canonical(event) + b"\n"
            _check_limits(session_id, line)
            extent = (len(line), self._file.tell())
            self._file.write(line)
            self._lines[session_id].append(extent)
            if isinstance(event, events.ToolOutput) and event.id:
                self._answers[session_id, event.id] = extent
            yield line
        self._file.flush()

    def replay(self, session_id: str) -> Iterator[events.ReplayEvent]:
        return map(self._read, self._lines[session_id])

    def answer(self, session_id: str, call: events.ToolCallEvent) -> events.ToolOutput | None:
        extent = self._answers.get((session_id, call.id))
        found = self._read(extent) if extent else None
        return found if isinstance(found, events.ToolOutput) else None

    def _read(self, extent: Extent) -> events.ReplayEvent:
        event: events.ReplayEvent = _decode(os.pread(self._file.fileno(), *extent))
        return event


def _check_limits(session_id: str, line: bytes) -> None:
    """A bundle that `verify` would refuse is not written."""
    if len(line) > MAX_LINE_BYTES or count_values(line, MAX_LINE_VALUES) > MAX_LINE_VALUES:
        raise TooLarge(
            f"An entry of the session {session_id} is past the limit of {MAX_LINE_BYTES >> 20} MB "
            f"or {MAX_LINE_VALUES:,} JSON values. It can be exported only as hashes."
        )
