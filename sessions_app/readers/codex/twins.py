"""Most things are written twice, as a response item and as an event. Show each once."""

import zlib

from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Json, Kind

_REMEMBERED = 64


class Single(Struct, array_like=True):
    """A shown prompt or reply whose twin has not come."""

    kind: Kind
    is_event: bool
    checksum: int
    key: str


class OpenCall(Struct, array_like=True):
    deed: str  # what an event must have done to be this call's
    reported: int | None = None  # the checksum of the event's output, once one is shown
    failed: bool = False
    key: str = ""  # of the event's entry


class Twins(Struct, omit_defaults=True):
    serial: int = 0
    singles: list[Single] = []
    calls: dict[str, OpenCall] = {}

    def keeps_message(self, entry: Entry, is_event: bool, has_events: bool) -> bool:
        """Whether to show a prompt or reply. One that supersedes its twin gets that one's key."""
        checksum = _checksum(entry.text)
        self.singles = [single for single in self.singles if single.kind is entry.kind]
        for single in self.singles:
            if single.checksum == checksum and single.is_event != is_event:
                self.singles.remove(single)
                return False
        last = self.singles[-1] if self.singles else None
        # The second is the better: a prompt's event has what was typed, a reply's item all of it.
        is_second = is_event == (entry.kind is Kind.PROMPT)
        if last and is_second and last.is_event != is_event:
            entry.key = self.singles.pop().key
            return True
        if last and has_events and entry.kind is Kind.PROMPT and not (is_event or last.is_event):
            entry.key = self.singles.pop().key  # no event followed it, so nobody typed it
        else:
            self.serial += 1
            entry.key = str(self.serial)
        self.singles.append(Single(entry.kind, is_event, checksum, entry.key))
        del self.singles[:-_REMEMBERED]
        return True

    def note_thinking(self, entry: Entry) -> None:
        """Early releases wrote a reply's event before the thinking, and its item after."""
        if self.singles and self.singles[-1].kind is Kind.REPLY and self.singles[-1].is_event:
            entry.key = self.singles.pop().key

    def note_compaction(self, entry: Entry) -> None:
        """The model's summary is first written as if it were a reply."""
        if self.singles and self.singles[-1].checksum == _checksum(entry.text):
            entry.key = self.singles[-1].key
        self.singles.clear()

    def note_call(self, entry: Entry) -> None:
        self.singles = [single for single in self.singles if single.kind is Kind.REPLY]
        deed = ""
        if entry.tool and entry.tool.kind == "command" and not entry.changes:
            deed = str(_checksum(entry.tool.subject))
        elif entry.tool and entry.tool.kind == "edit":
            deed = _deed_of_patch(entry)
        self.calls[entry.call_id] = OpenCall(deed)
        if len(self.calls) > _REMEMBERED:
            del self.calls[next(iter(self.calls))]

    def outcome(self, event: Json, result: Entry, notices: list[Entry]) -> list[Entry]:
        """An event has the exit code or diff that the output may lack, so it is the result.

        Inside a script it has an id of its own, and belongs to the call that does just that.
        """
        in_script = result.call_id.startswith("exec-")
        if in_script and result.call_id not in self.calls:
            command = tool_calls.command_line(event.get("command"))
            deed = str(_checksum(command)) if command else _deed_of_patch(result)
            unreported = (name for name, call in self.calls.items() if call.reported is None)
            result.call_id = next((n for n in unreported if self.calls[n].deed == deed), "")
        call = self.calls.get(result.call_id)
        if call is None:
            return notices if in_script else []
        call.reported, call.failed = _checksum(result.text), result.failed
        self.serial += 1
        result.key = call.key = f"result:{self.serial}"
        return [result]

    def keeps_output(self, output: Entry) -> bool:
        """It takes the place of an event's result only if it has something else to say."""
        call = self.calls.pop(output.call_id, None)
        if call is None or call.reported is None:
            return True
        output.key = call.key
        is_news = bool(output.text) and _checksum(output.text) != call.reported
        return not call.failed and (output.failed or is_news)


def _deed_of_patch(entry: Entry) -> str:
    return f"patch of {len(entry.changes)}"


def _checksum(text: str) -> int:
    return zlib.crc32(text.strip().encode())
