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
_STORE_APPEARS_SECONDS = 3  # after the first output of an agent that keeps a store
_PROGRESS_LENGTH = 200
_NOTICE_LENGTH = 1000


@dataclass
class _OpenSegment:
    """The text that the agent, or one of its subagents, is still streaming."""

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
        """`on_change` is called when a native subagent ends, or the transcript is complete."""
        self._on_change = on_change
        self._journal = journal
        self._state = journal.state
        self.reconciler = Reconciler(journal, index, self._on_check, self._on_confirmed)
        self._open_segments: dict[
            str, _OpenSegment
        ] = {}  # by native subagent; "" is the session itself
        self._flush_timer: asyncio.TimerHandle | None = None
        self._has_store = False
        self._journal_is_transcript = not self._state.opened.reader
        # Until it is known whether the agent keeps a store: records, with their segments.
        self._undecided: list[tuple[Entry | Usage, str]] = []
        self._first_output: float | None = None
        self._turn_id = ""
        self._call_positions: dict[str, int] = {}  # by key, so that an update replaces its call
        self._last_reply = ""
        self.reply_is_error = False  # the agent has signalled that its last reply is an error
        self._left_unconfirmed = bool(self._state.tail)
        if self._state.tail and not self._state.in_turn:  # the previous server left it
            self._confirm(timeout=0)

    def begin(self, message: schema.QueuedMessage, background: str) -> None:
        """Record that the message is being sent now."""
        self._journal_is_transcript = not self._state.opened.reader
        self._first_output, self._last_reply, self._turn_id = None, "", message.id
        self.reconciler.final_error, self.reply_is_error = "", False
        self._call_positions.clear()
        position = self._state.next_position
        self._journal.append(schema.Prompted(message_id=message.id, position=position))
        if background:
            self._add(Entry(Kind.CONTEXT, quote_context(background, "").rstrip()))
        self._add(Entry(Kind.PROMPT, message.text, images=message.images), message.id)

    def add_text(self, kind: Kind, text: str, message_id: str, subagent: str) -> None:
        if not text:
            return
        current = self._open_segments.get(subagent)
        if current is None or (current.kind, current.message_id) != (kind, message_id):
            self.end_segment(subagent)
            current = self._open_segments[subagent] = _OpenSegment(kind, message_id)
            if not subagent:
                self.reconciler.unfinished_segment = current.id
                self.set_progress("Writing" if kind is Kind.REPLY else "Thinking")
        current.pieces.append(text)
        if self._flush_timer is None:
            loop = asyncio.get_running_loop()
            self._flush_timer = loop.call_later(_COALESCE_SECONDS, self.flush)

    def end_segment(self, subagent: str = "") -> None:
        """Close the segment that the agent, or the named subagent, is streaming."""
        self.flush()
        current = self._open_segments.pop(subagent, None)
        if current and not subagent:
            self._add_segment(current)
            self._check_soon()

    def add(self, entry: Entry) -> None:
        """A tool's call or result. A call that is added again replaces itself."""
        if entry.kind is Kind.CALL and entry.call_id:
            entry.key = f"{self._turn_id}:{entry.call_id}"
        self._add(entry)
        self._check_soon()

    def add_remark(self, kind: Kind, text: str) -> None:
        """Add a line of Sessionyard's own. An error is left out if the store has one too."""
        segment = secrets.token_hex(4)
        self._journal.append(schema.Streamed(segment=segment, kind=kind, text=text))
        self._add(Entry(kind, text), segment)
        self._confirm(timeout=0, only=segment)

    def set_progress(self, text: str) -> None:
        line = text.strip().partition("\n")[0][:_PROGRESS_LENGTH]
        if line != self._state.doing:
            self._journal.append(schema.Doing(text=line))

    def retrying(self, error: str) -> None:
        self.end_segment()
        self.set_progress(model_errors.describe_retry(error))

    def notice(self, text: str) -> None:
        self._journal.append(schema.Noticed(text=text[:_NOTICE_LENGTH]))

    def measure_context(self, measured: schema.ContextMeasured) -> None:
        last = self._state.context
        if (
            measured.quota
            or not last
            or (last.tokens, last.limit) != (measured.tokens, measured.limit)
        ):
            self._journal.append(measured)

    def mode(self, mode: str, ceiling: int) -> None:
        if (mode, ceiling) != (self._state.mode, self._state.ceiling):
            self._journal.append(schema.ModeChanged(mode=mode, ceiling=ceiling))

    def subagent(self, name: str, running: bool | None, can_cancel: bool | None = None) -> None:
        """Record the state of a native subagent. None leaves a value unchanged."""
        known = self._state.subagents.get(name)
        if running is False:
            self.end_segment(name)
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
        self._finish_segment(cut=False)
        if usage:
            self._add(usage)
        if self._state.in_turn or self._has_new_text():
            self._confirm(_STORED_WITHIN_SECONDS)
            await self.reconciler.wait()
            self._record_finish(cut=False, problem=problem or self._error())
        return self._error()

    def _error(self) -> str:
        error = self.reconciler.final_error or (self._last_reply if self.reply_is_error else "")
        return model_errors.explain(error) or error.strip()[:_NOTICE_LENGTH]

    def stop_turn(self, *, cut: bool, agent_running: bool) -> None:
        """End the turn at once. What the agent has stored of it is worked out afterwards."""
        self._finish_segment(cut)
        if self._state.in_turn or self._has_new_text():
            if cut and self._state.in_turn:
                self._add(Entry(Kind.INTERRUPTION, "The turn was stopped"))
            self._record_finish(cut=cut and self._state.in_turn)
        if self._state.native_id or self._state.tail:  # an agent may write as it exits
            self._confirm(_CHECK_SECONDS if agent_running else 0)

    def _has_new_text(self) -> bool:
        return not all(map(self.reconciler.is_waiting_for, self._state.tail))

    def _finish_segment(self, cut: bool) -> None:
        self.flush()
        if current := self._open_segments.pop("", None):
            self._add_segment(current, cut)
        if self._journal_is_transcript:  # only a crash leaves anything here
            for segment in [each for each in self._state.tail if not each.subagent]:
                self._write_entry(segment.as_entry(cut), segment.id)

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

    def _confirm(self, timeout: float, only: str = "") -> None:
        segments = [each for each in self._state.tail if only in ("", each.id)]
        if segments or not self._journal_is_transcript:
            self.reconciler.confirm(segments, timeout)

    def _on_confirmed(self) -> None:
        if self._left_unconfirmed:
            self._left_unconfirmed = False
            self._journal.append(schema.Confirmed())
        self._on_change()

    def flush(self) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()
            self._flush_timer = None
        for subagent, current in self._open_segments.items():
            if text := "".join(current.pieces[current.written :]):
                current.written = len(current.pieces)
                self._journal.stream(
                    schema.Streamed(
                        segment=current.id, kind=current.kind, text=text, subagent=subagent
                    )
                )

    def _add_segment(self, current: _OpenSegment, cut: bool = False) -> None:
        self.reconciler.unfinished_segment = ""
        text = "".join(current.pieces)
        if current.kind is Kind.REPLY and text.strip():
            self._last_reply = text
        self._add(Entry(current.kind, text, time=current.time, cut=cut), current.id)

    def _add(self, item: Entry | Usage, segment: str = "") -> None:
        """Journal an item if the agent has no store, and buffer it while that is not yet known."""
        item.time = item.time or now()
        if self._journal_is_transcript:
            self._write_entry(item, segment)
        elif not self._has_store:
            self._undecided.append((item, segment))

    def _write_entry(self, item: Entry | Usage, segment: str) -> None:
        if isinstance(item, Usage):
            self._journal.append(schema.Spent(usage=item))
            return
        position = self._state.next_position
        if item.key:
            position = self._call_positions.setdefault(item.key, position)
        self._journal.append(schema.Kept(entry=item, position=position, segment=segment))

    def _check_soon(self) -> None:
        """Keep the tail short in a long turn, and notice a store that never appears."""
        if self._first_output is None:
            self._first_output = asyncio.get_running_loop().time()
        if not self._journal_is_transcript:
            self.reconciler.check_in(_CHECK_SECONDS)

    def _on_check(self, found: TranscriptCheck, overdue: bool) -> None:
        """Decide whether the agent has a store. If none appears, journal the buffered items."""
        if found.has_store:
            self._has_store, self._undecided = True, []
            return
        first_output, clock = self._first_output, asyncio.get_running_loop()
        if overdue or (
            first_output is not None and clock.time() - first_output > _STORE_APPEARS_SECONDS
        ):
            undecided, self._undecided, self._journal_is_transcript = self._undecided, [], True
            for item, segment in undecided:
                self._write_entry(item, segment)
