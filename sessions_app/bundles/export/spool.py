"""The exported replays, kept on disk while the bundle's other files are made from them.

So the transcript is read and masked once, no file can hold what the replay does not, and all
files show a running session at the same moment.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from sessions_app.bundle_format import events
from sessions_app.bundle_format.hashing import canonical
from sessions_app.bundle_format.layout import MAX_LINE_VALUES, count_values
from sessions_app.bundles.export.scratch import ScratchFile
from sessions_app.core.errors import TooLarge
from sessions_app.readers.files import MAX_LINE_BYTES

_decode = msgspec.json.Decoder(events.AnyEvent).decode


@dataclass
class _Lines:
    """The numbers of a session's lines in the spool, so that each file reads only what it shows."""

    every: range = range(0)
    entries: "array[int]" = field(default_factory=lambda: array("q"))
    calls: dict[str, int] = field(default_factory=dict)  # by their ids
    answers: dict[str, int] = field(default_factory=dict)  # by their calls' ids
    editing: set[str] = field(default_factory=set)  # the ids of calls that may change a file

    def add(self, number: int, event: events.ReplayEvent) -> None:
        if isinstance(event, events.EntryEvent):
            self.entries.append(number)
        if isinstance(event, events.ToolCallEvent | events.ToolOutput) and event.id:
            (self.answers if isinstance(event, events.ToolOutput) else self.calls)[event.id] = (
                number
            )
            if event.changes:
                self.editing.add(event.id)


class Spool:
    def __init__(self) -> None:
        self._file = ScratchFile()
        self._lines: dict[str, _Lines] = defaultdict(_Lines)
        self._read_ahead: dict[int, events.ReplayEvent] = {}  # the last answer, which is soon due

    def close(self) -> None:
        self._file.close()

    def record(self, session_id: str, replay: Iterable[events.ReplayEvent]) -> Iterator[bytes]:
        """Store a replay's events, yielding each as a line."""
        first = len(self._file)
        for event in replay:
            line = canonical(event) + b"\n"
            _check_limits(session_id, line)
            self._lines[session_id].add(len(self._file), event)
            self._file.append(line)
            yield line
        self._lines[session_id].every = range(first, len(self._file))

    def replay(self, session_id: str) -> Iterator[events.ReplayEvent]:
        return map(self._read, self._lines[session_id].every)

    def entries(self, session_id: str, part: slice) -> Iterator[events.EntryEvent]:
        found = map(self._read, self._lines[session_id].entries[part])
        return (event for event in found if isinstance(event, events.EntryEvent))

    def editing_calls(self, session_id: str) -> Iterator[events.ToolCallEvent]:
        lines = self._lines[session_id]
        found = map(self._read, sorted(lines.calls[call_id] for call_id in lines.editing))
        return (event for event in found if isinstance(event, events.ToolCallEvent))

    def answer(self, session_id: str, call: events.ToolCallEvent) -> events.ToolOutput | None:
        if (number := self._lines[session_id].answers.get(call.id)) is None:
            return None
        found = self._read(number)
        self._read_ahead = {number: found}
        return found if isinstance(found, events.ToolOutput) else None

    def _read(self, number: int) -> events.ReplayEvent:
        return self._read_ahead.get(number) or _decode(self._file.read(number))


def _check_limits(session_id: str, line: bytes) -> None:
    """A bundle that `verify` would refuse is not written."""
    if len(line) <= MAX_LINE_VALUES:  # a value takes at least a byte
        return
    if len(line) > MAX_LINE_BYTES or count_values(line, MAX_LINE_VALUES) > MAX_LINE_VALUES:
        raise TooLarge(
            f"An entry of the session {session_id} is past the limit of {MAX_LINE_BYTES >> 20} MB "
            f"or {MAX_LINE_VALUES:,} JSON values. It can be exported only as hashes."
        )
