"""Codex writes most things twice, as a response item and as an event. Show each once."""

from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.readers.state import checksum, remember

_REMEMBERED = 64


class UnpairedMessage(Struct, array_like=True):
    """A prompt or reply that is shown, and whose duplicate has not arrived yet."""

    kind: Kind
    is_event: bool
    text_checksum: int
    key: str


class OpenCall(Struct, array_like=True):
    action: str  # identifies its command or patch, to match an event from a script
    reported: int | None = None  # the checksum of the event's output, once one is shown
    failed: bool = False
    key: str = ""  # of the event's entry


class Deduplicator(Struct, omit_defaults=True):
    serial: int = 0
    unpaired: list[UnpairedMessage] = []
    calls: dict[str, OpenCall] = {}

    def should_show_message(self, entry: Entry, is_event: bool, has_events: bool) -> bool:
        """Whether to show a prompt or reply, and under which key.

        An exact duplicate from the other stream is dropped. If the two texts differ, the better one
        takes the other's key and so replaces it: for a prompt that is the event, which has only
        what was typed, and for a reply the item, which has the full text. Where the rollout has
        events, a user item without one was injected, and the next prompt replaces it.
        """
        text_checksum = checksum(entry.text)
        self.unpaired = [message for message in self.unpaired if message.kind is entry.kind]
        for message in self.unpaired:
            if message.text_checksum == text_checksum and message.is_event != is_event:
                self.unpaired.remove(message)
                return False
        last = self.unpaired[-1] if self.unpaired else None
        is_preferred = is_event == (entry.kind is Kind.PROMPT)
        if last and is_preferred and last.is_event != is_event:
            entry.key = self.unpaired.pop().key
            return True
        if last and has_events and entry.kind is Kind.PROMPT and not (is_event or last.is_event):
            entry.key = self.unpaired.pop().key  # no event followed it, so nobody typed it
        else:
            self.serial += 1
            entry.key = str(self.serial)
        self.unpaired.append(UnpairedMessage(entry.kind, is_event, text_checksum, entry.key))
        del self.unpaired[:-_REMEMBERED]
        return True

    def track_thinking(self, entry: Entry) -> None:
        """Early releases wrote a reply's event before the thinking, and its item after."""
        if self.unpaired and self.unpaired[-1].kind is Kind.REPLY and self.unpaired[-1].is_event:
            entry.key = self.unpaired.pop().key

    def track_compaction(self, entry: Entry) -> None:
        """The model's summary is first written as if it were a reply."""
        if self.unpaired and self.unpaired[-1].text_checksum == checksum(entry.text):
            entry.key = self.unpaired[-1].key
        self.unpaired.clear()

    def track_call(self, entry: Entry) -> None:
        self.unpaired = [message for message in self.unpaired if message.kind is Kind.REPLY]
        action = ""
        if entry.tool and entry.tool.kind == "command" and not entry.changes:
            action = str(checksum(entry.tool.subject))
        elif entry.tool and entry.tool.kind == "edit":
            action = _patch_action(entry)
        remember(self.calls, entry.call_id, OpenCall(action), _REMEMBERED)

    def match_result_event(self, event: Json, result: Entry, notices: list[Entry]) -> list[Entry]:
        """Use an event as its call's result, since it has the exit code or diff.

        An event from inside an `exec` script has an id of its own. It is matched to the open call
        with the same command or patch; without one, only its failure notices are shown.
        """
        in_script = result.call_id.startswith("exec-")
        if in_script and result.call_id not in self.calls:
            command = tool_calls.command_line(event.get("command"))
            action = str(checksum(command)) if command else _patch_action(result)
            unreported = (name for name, call in self.calls.items() if call.reported is None)
            result.call_id = next((n for n in unreported if self.calls[n].action == action), "")
        call = self.calls.get(result.call_id)
        if call is None:
            return notices if in_script else []
        call.reported, call.failed = checksum(result.text), result.failed
        self.serial += 1
        result.key = call.key = f"result:{self.serial}"
        return [result]

    def should_show_output(self, output: Entry) -> bool:
        """Whether a call's output adds to the event that is already shown as its result."""
        call = self.calls.pop(output.call_id, None)
        if call is None or call.reported is None:
            return True
        output.key = call.key
        has_new_text = bool(output.text) and checksum(output.text) != call.reported
        return not call.failed and (output.failed or has_new_text)


def _patch_action(entry: Entry) -> str:
    return f"patch of {len(entry.changes)}"
