"""Reconciles the text that came over ACP with the agent's own store, in the background."""

import asyncio
import math
from collections.abc import Callable, Iterable
from contextlib import suppress

from agents_app.background import spawn
from agents_app.runtime.journal_writer import JournalWriter
from agents_app.runtime.transcripts import ANSWER_SECONDS, TranscriptCheck, TranscriptIndex
from sessions_app.core.entries import Kind
from sessions_app.core.errors import Unavailable
from sessions_app.journal import schema
from sessions_app.journal.state import TextSegment

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1


class Reconciler:
    """Moves streamed text into the transcript, so that each message appears exactly once.

    Streamed segments wait in the journal's `tail`. A segment that is found in the agent's store is
    dropped from it. One that is still missing at its deadline, such as a cancelled reply, becomes
    an entry of the journal. While the index does not answer, segments stay in the tail, which is on
    disk and on the page, so nothing is lost and no turn has to wait.
    """

    def __init__(
        self,
        journal: JournalWriter,
        index: TranscriptIndex,
        on_check: Callable[[TranscriptCheck, bool], None],
        on_confirmed: Callable[[], None],
    ) -> None:
        """`on_check` gets each answer, and whether a deadline has passed."""
        self._journal, self._state, self._index = journal, journal.state, index
        self._on_check, self._on_confirmed = on_check, on_confirmed
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[None] | None = None
        self._next_check = math.inf
        self._rescheduled = asyncio.Event()
        self._deadlines: dict[str, float] = {}  # by segment id
        self._requested_at: float | None = None  # of a confirmation that is not yet done
        self._unanswered_since: float | None = None
        self.unfinished_segment = ""  # it is still being streamed, so it is not looked for
        self.final_error = ""

    @property
    def is_confirmed(self) -> bool:
        return self._requested_at is None

    def is_waiting_for(self, segment: TextSegment) -> bool:
        return segment.id in self._deadlines

    def check_in(self, seconds: float) -> None:
        """Schedule a check, unless an earlier one is already scheduled."""
        if (due := self._loop.time() + seconds) < self._next_check:
            self._next_check = due
            self._rescheduled.set()
        if self._task is None or self._task.done():
            self._task = spawn(self._run())

    def confirm(self, segments: Iterable[TextSegment], timeout: float) -> None:
        """Check now. Segments that are not stored within `timeout` seconds go to the journal."""
        self._requested_at = self._loop.time()
        for segment in segments:
            earlier = self._deadlines.get(segment.id, math.inf)
            self._deadlines[segment.id] = min(earlier, self._requested_at + timeout)
        self.check_in(0)

    async def wait(self) -> None:
        """Wait until all segments are confirmed, or the index has been silent for too long."""
        while self._task and not (self.is_confirmed or self._task.done()):
            since = self._unanswered_since
            if since is not None and self._loop.time() - since >= ANSWER_SECONDS:
                return
            await asyncio.wait([self._task], timeout=_POLL_SECONDS)

    async def _run(self) -> None:
        while self._next_check < math.inf and not self._journal.is_deleted:
            self._rescheduled.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._next_check):
                    await self._rescheduled.wait()
                    continue
            self._next_check = math.inf
            await self._check()

    async def _check(self) -> None:
        """Look for the tail in the store once, and schedule another check if any is still due.

        The session runs on while the index is queried. So deadlines are compared with the time of
        the question, not of the answer, and the tail is read again afterwards.
        """
        state, asked_at = self._state, self._loop.time()
        if self._unanswered_since is None:
            self._unanswered_since = asked_at
        segments = [each for each in state.tail if each.id != self.unfinished_segment]
        turn = state.turn_started_at
        try:
            found = await self._index.check(self._journal.id, segments, state.tail_position, turn)
        except Unavailable:
            self.check_in(_RETRY_SECONDS)
            return
        self._unanswered_since = None
        self.final_error = found.final_error if turn == state.turn_started_at else ""
        overdue = {name for name, deadline in self._deadlines.items() if deadline <= asked_at}
        self._on_check(found, bool(overdue))
        in_tail = {each.id for each in state.tail}
        self._resolve([each for each in segments if each.id in in_tail], found, overdue)
        self._deadlines = {
            each.id: self._deadlines[each.id] for each in state.tail if self.is_waiting_for(each)
        }
        if self._deadlines:
            self.check_in(_POLL_SECONDS)
        elif self._requested_at is not None and self._requested_at <= asked_at:
            self._requested_at = None
            self._on_confirmed()

    def _resolve(
        self, segments: list[TextSegment], found: TranscriptCheck, overdue: set[str]
    ) -> None:
        missing = [
            each for each in segments if each.id in found.missing and _is_worth_keeping(each)
        ]
        if stored := [each.id for each in segments if each not in missing]:
            self._journal.append(schema.Landed(segments=stored, position=found.position))
        for segment in missing:
            if segment.id in overdue:
                session_id, position = found.missing[segment.id]
                if not session_id:
                    position = max(position, self._state.next_position)
                entry = segment.as_entry(segment.cut)
                self._journal.append(
                    schema.Kept(
                        entry=entry, position=position, segment=segment.id, session_id=session_id
                    )
                )


def _is_worth_keeping(segment: TextSegment) -> bool:
    return segment.kind is not Kind.THINKING and bool(segment.text.strip() or segment.images)
