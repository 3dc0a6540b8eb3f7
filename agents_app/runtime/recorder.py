"""Journals a session's turns so that each message appears in the transcript once.

The transcript is the agent's own store. Text that comes over ACP waits in a tail until the
reconciler finds it there. For an agent with no store, the journal keeps the whole transcript.
"""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from agents_app.runtime.journal_writer import JournalWriter
from agents_app.runtime.reconciler import Reconciler
from agents_app.runtime.transcripts import TranscriptCheck, TranscriptIndex
from sessions_app.core import model_errors
from sessions_app.core.clock import now
from sessions_app.core.entries import Entry, Kind
from sessions_app.core.injected_text import quote_context
from sessions_app.core.items import Usage
from sessions_app.journal import schema

_COALESCE_SECONDS = 0.05
_CHECK_SECONDS = 1
_STORED_WITHIN_SECONDS = 5  # by then a running agent has stored a reply that it has finished
_STORE_SECONDS = 3  # after its first output, an agent that keeps a store has begun one
_DOING_LENGTH = 200
_NOTICE_LENGTH = 1000


@dataclass
class _Speech:
    """The segment that a speaker is in the middle of."""

    kind: Kind
    message_id: str
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    time: int = field(default_factory=now)
    pieces: list[str] = field(default_factory=list)
    written: int = 0  # pieces


class Recorder:
    def __init__(
        self, journal: JournalWriter, index: TranscriptIndex, on_change: Callable[[], None]
    ) -> None:
        """`on_change` is called when a native subagent ends, or the transcript becomes whole."""
        self._on_change = on_change
        self._journal = journal
        self._state = journal.state
        self.reconciler = Reconciler(journal, index, self._on_check, self._on_confirmed)
        self._speeches: dict[str, _Speech] = {}  # by native subagent; "" is the session itself
        self._flush_timer: asyncio.TimerHandle | None = None
        self._has_store = False
        self._keeps_all = not self._state.opened.reader
        # Until it is known whether the agent keeps a store: records, with their segments.
        self._held: list[tuple[Entry | Usage, str]] = []
        self._first_output: float | None = None
        self._turn_id = ""
        self._keyed: dict[str, int] = {}  # the positions of kept calls
        self._last_reply = ""
        self.reply_is_error = False  # the agent has signalled that the turn's last reply is one
        self._left_unconfirmed = bool(self._state.tail)
        if self._state.tail and not self._state.in_turn:  # the previous server left it
            self._confirm(patience=0)

    def begin(self, message: schema.QueuedMessage, background: str) -> None:
        """Record that the message is being sent now."""
        self._keeps_all = not self._state.opened.reader
        self._first_output, self._last_reply, self._turn_id = None, "", message.id
        self.reconciler.closing_error, self.reply_is_error = "", False
        self._keyed.clear()
        position = self._state.next_position
        self._journal.append(schema.Prompted(message_id=message.id, position=position))
        if background:
            self._add(Entry(Kind.CONTEXT, quote_context(background, "").rstrip()))
        self._add(Entry(Kind.PROMPT, message.text, images=message.images), message.id)

    def say(self, kind: Kind, text: str, message_id: str, subagent: str) -> None:
        if not text:
            return
        speech = self._speeches.get(subagent)
        if speech is None or (speech.kind, speech.message_id) != (kind, message_id):
            self.break_off(subagent)
            speech = self._speeches[subagent] = _Speech(kind, message_id)
            if not subagent:
                self.reconciler.unfinished_segment = speech.id
                self.doing("Writing" if kind is Kind.REPLY else "Thinking")
        speech.pieces.append(text)
        if self._flush_timer is None:
            loop = asyncio.get_running_loop()
            self._flush_timer = loop.call_later(_COALESCE_SECONDS, self.flush)

    def break_off(self, subagent: str = "") -> None:
        """End the speaker's segment."""
        self.flush()
        speech = self._speeches.pop(subagent, None)
        if speech and not subagent:
            self._add_speech(speech)
            self._check_soon()

    def add(self, entry: Entry) -> None:
        """A tool's call or result. A call that is added again replaces itself."""
        if entry.kind is Kind.CALL and entry.call_id:
            entry.key = f"{self._turn_id}:{entry.call_id}"
        self._add(entry)
        self._check_soon()

    def remark(self, kind: Kind, text: str) -> None:
        """Add a line of Sessionyard's own. An error is left out if the store has one too."""
        segment = secrets.token_hex(4)
        self._journal.append(schema.Streamed(segment=segment, kind=kind, text=text))
        self._add(Entry(kind, text), segment)
        self._confirm(patience=0, only=segment)

    def doing(self, text: str) -> None:
        line = text.strip().partition("\n")[0][:_DOING_LENGTH]
        if line != self._state.doing:
            self._journal.append(schema.Doing(text=line))

    def retrying(self, error: str) -> None:
        self.break_off()
        self.doing(model_errors.describe_retry(error))

    def notice(self, text: str) -> None:
        self._journal.append(schema.Noticed(text=text[:_NOTICE_LENGTH]))

    def mode(self, mode: str, ceiling: int) -> None:
        if (mode, ceiling) != (self._state.mode, self._state.ceiling):
            self._journal.append(schema.ModeChanged(mode=mode, ceiling=ceiling))

    def subagent(self, name: str, running: bool | None, can_cancel: bool | None = None) -> None:
        """None leaves that as it was."""
        known = self._state.subagents.get(name)
        if running is False:
            self.break_off(name)
            self._on_change()
        if running or known:
            if can_cancel is None:
                can_cancel = bool(known and known.can_cancel)
            self._journal.append(
                schema.Subagent(name=name, running=running is not False, can_cancel=can_cancel)
            )
        if known and known.segment and running is False:
            self._confirm(_STORED_WITHIN_SECONDS, only=known.segment.id)

    async def finish_turn(self, usage: Usage | None = None, problem: str = "") -> str:
        """End a turn that the agent has answered. Return the error that it ended in, if any.

        This waits for the reply to appear in the store, so that a session that is reported as
        completed has its whole transcript. If the index does not answer, it goes on without.
        """
        self._end_speech(cut=False)
        if usage:
            self._add(usage)
        if self._state.in_turn or self._has_new_text():
            self._confirm(_STORED_WITHIN_SECONDS)
            await self.reconciler.wait()
            self._record_finish(cut=False, problem=problem or self._error())
        return self._error()

    def _error(self) -> str:
        error = self.reconciler.closing_error or (self._last_reply if self.reply_is_error else "")
        return model_errors.explain(error) or error.strip()[:_NOTICE_LENGTH]

    def stop_turn(self, *, cut: bool, agent_running: bool) -> None:
        """End the turn at once. What the agent has stored of it is worked out afterwards."""
        self._end_speech(cut)
        if self._state.in_turn or self._has_new_text():
            if cut and self._state.in_turn:
                self._add(Entry(Kind.INTERRUPTION, "The turn was stopped"))
            self._record_finish(cut=cut and self._state.in_turn)
        if self._state.native_id or self._state.tail:  # an agent may write as it exits
            self._confirm(_CHECK_SECONDS if agent_running else 0)

    def _has_new_text(self) -> bool:
        return not all(map(self.reconciler.is_waiting_for, self._state.tail))

    def _end_speech(self, cut: bool) -> None:
        self.flush()
        if speech := self._speeches.pop("", None):
            self._add_speech(speech, cut)
        if self._keeps_all:  # only a crash leaves anything here
            for segment in [each for each in self._state.tail if not each.subagent]:
                self._keep(segment.as_entry(cut), segment.id)

    def _record_finish(self, *, cut: bool, problem: str = "") -> None:
        self._left_unconfirmed = bool(self._state.tail)
        self._journal.append(
            schema.Finished(
                cut=cut,
                final_text=self._last_reply,
                problem=problem,
                unconfirmed=self._left_unconfirmed,
            )
        )

    def _confirm(self, patience: float, only: str = "") -> None:
        segments = [each for each in self._state.tail if only in ("", each.id)]
        if segments or not self._keeps_all:
            self.reconciler.confirm(segments, patience)

    def _on_confirmed(self) -> None:
        if self._left_unconfirmed:
            self._left_unconfirmed = False
            self._journal.append(schema.Confirmed())
        self._on_change()

    def flush(self) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()
            self._flush_timer = None
        for subagent, speech in self._speeches.items():
            if text := "".join(speech.pieces[speech.written :]):
                speech.written = len(speech.pieces)
                self._journal.stream(
                    schema.Streamed(
                        segment=speech.id, kind=speech.kind, text=text, subagent=subagent
                    )
                )

    def _add_speech(self, speech: _Speech, cut: bool = False) -> None:
        self.reconciler.unfinished_segment = ""
        text = "".join(speech.pieces)
        if speech.kind is Kind.REPLY and text.strip():
            self._last_reply = text
        self._add(Entry(speech.kind, text, time=speech.time, cut=cut), speech.id)

    def _add(self, item: Entry | Usage, segment: str = "") -> None:
        """Keep what an agent's store would have, unless this agent has a store."""
        item.time = item.time or now()
        if self._keeps_all:
            self._keep(item, segment)
        elif not self._has_store:
            self._held.append((item, segment))

    def _keep(self, item: Entry | Usage, segment: str) -> None:
        if isinstance(item, Usage):
            self._journal.append(schema.Spent(usage=item))
            return
        position = self._state.next_position
        if item.key:
            position = self._keyed.setdefault(item.key, position)
        self._journal.append(schema.Kept(entry=item, position=position, segment=segment))

    def _check_soon(self) -> None:
        """Keep the tail short in a long turn, and notice a store that never appears."""
        if self._first_output is None:
            self._first_output = asyncio.get_running_loop().time()
        if not self._keeps_all:
            self.reconciler.check_in(_CHECK_SECONDS)

    def _on_check(self, found: TranscriptCheck, overdue: bool) -> None:
        if found.has_store:
            self._has_store, self._held = True, []
            return
        first_output, clock = self._first_output, asyncio.get_running_loop()
        if overdue or (first_output is not None and clock.time() - first_output > _STORE_SECONDS):
            held, self._held, self._keeps_all = self._held, [], True
            for item, segment in held:
                self._keep(item, segment)
