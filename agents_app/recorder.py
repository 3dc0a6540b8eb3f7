"""Journals a session's turns so that each message appears in the transcript once.

The transcript is the agent's store. What comes over ACP is a tail, which is dropped as it lands
there. What never lands is kept in the journal: a stopped reply, say, or all of it if there is no
store.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from agents_app import indexed, landing
from agents_app.background import query, spawn, stop
from agents_app.journal import Journal
from sessions_app.clock import now
from sessions_app.models import Session
from sessions_app.stores.entries import Entry, Kind
from sessions_app.stores.items import Usage
from sessions_app.stores.journal import schema
from sessions_app.stores.journal.state import Segment
from sessions_app.stores.quoted_context import quote_context

_COALESCE_SECONDS = 0.05
_CHECK_SECONDS = 1
_LANDING_SECONDS = 5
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
    def __init__(self, journal: Journal, on_subagent_end: Callable[[], None]) -> None:
        self._on_subagent_end = on_subagent_end
        self._journal = journal
        self._state = journal.state
        self._speeches: dict[str, _Speech] = {}  # by native subagent; "" is the session itself
        self._flush_timer: asyncio.TimerHandle | None = None
        self._check: asyncio.Task[None] | None = None
        self._keeps_all = not self._state.opened.reader
        self._held: list[tuple[Entry, str]] | None = None  # until it is known if there is a store
        self._first_output: float | None = None
        self._turn_position = 0
        self._keyed: dict[str, int] = {}  # the positions of the turn's kept calls
        self._last_reply = ""
        self.stored_error = ""  # that the store ends the latest turn with

    def begin(self, message: schema.Message, session: Session) -> None:
        """The message is being sent now."""
        self._turn_position = max(session.entry_count, self._state.next_position)
        self._keeps_all = not self._state.opened.reader
        self._held = None if self._keeps_all or indexed.has_store(session) else []
        self._first_output, self._last_reply, self.stored_error = None, "", ""
        self._keyed.clear()
        self._journal.append(schema.Prompted(message_id=message.id, position=self._turn_position))
        if message.context:
            self._add(Entry(Kind.CONTEXT, quote_context(message.context, "").rstrip()))
        self._add(Entry(Kind.PROMPT, message.text, images=message.images), message.id)

    def say(self, kind: Kind, text: str, message_id: str, subagent: str) -> None:
        if not text:
            return
        speech = self._speeches.get(subagent)
        if speech is None or (speech.kind, speech.message_id) != (kind, message_id):
            self.break_off(subagent)
            speech = self._speeches[subagent] = _Speech(kind, message_id)
            if not subagent:
                self.doing("Writing" if kind is Kind.REPLY else "Thinking")
        speech.pieces.append(text)
        if self._flush_timer is None:
            loop = asyncio.get_running_loop()
            self._flush_timer = loop.call_later(_COALESCE_SECONDS, self._flush)

    def break_off(self, subagent: str = "") -> None:
        """The speaker's segment is whole."""
        self._flush()
        speech = self._speeches.pop(subagent, None)
        if speech and not subagent:
            self._add_speech(speech)
            self._check_soon()

    def add(self, entry: Entry) -> None:
        """A tool's call or result. A call that is added again replaces itself."""
        if entry.kind is Kind.CALL and entry.call_id:
            entry.key = f"{self._turn_position}:{entry.call_id}"
        self._add(entry)
        self._check_soon()

    def remark(self, kind: Kind, text: str) -> None:
        """A line of Sessionyard's own, between turns."""
        self._keep(Entry(kind, text, time=now()))

    def report(self, error: str) -> None:
        """Show the error that ends the session, unless the store has shown it."""
        if not self.stored_error:
            self.remark(Kind.ERROR, error)
        self.stored_error = ""

    def doing(self, text: str) -> None:
        line = text.strip().partition("\n")[0][:_DOING_LENGTH]
        if line != self._state.doing:
            self._journal.append(schema.Doing(text=line))

    def notice(self, text: str) -> None:
        self._journal.append(schema.Noticed(text=text[:_NOTICE_LENGTH]))

    def subagent(self, name: str, running: bool | None, can_cancel: bool | None = None) -> None:
        """None leaves that as it was."""
        known = self._state.subagents.get(name)
        if running is False:
            self.break_off(name)
            self._on_subagent_end()
        if running or known:
            if can_cancel is None:
                can_cancel = bool(known and known.can_cancel)
            self._journal.append(
                schema.Subagent(name=name, running=running is not False, can_cancel=can_cancel)
            )

    async def finish(self, *, cut: bool, may_write: bool, usage: Usage | None = None) -> None:
        """End the turn. `may_write`: the agent still runs, and so may have more to store."""
        self._flush()
        if not (self._state.in_turn or self._state.tail):
            return
        await stop(self._check)
        if speech := self._speeches.pop("", None):
            self._add_speech(speech, cut)
        if not self._keeps_all:
            patience = (_CHECK_SECONDS if cut else _LANDING_SECONDS) if may_write else 0
            try:
                await self._await_landing(patience)
            except indexed.FAILURES:
                # With no index to ask, trust that a store has a whole turn.
                landed = [] if cut else [each.id for each in self._state.tail]
                self._journal.append(
                    schema.Landed(segments=landed, position=self._state.next_position)
                )
        for segment in list(self._state.tail):
            if segment.kind is not Kind.THINKING:
                self._keep(self._entry(segment, cut), segment.id)
        if self._keeps_all and cut:
            self.remark(Kind.INTERRUPTION, "The turn was stopped")
        if self._keeps_all and usage:
            self._journal.append(schema.Spent(usage=usage))
        self._journal.append(schema.Finished(cut=cut, final_text=self._last_reply))
        self._held = None

    def _entry(self, segment: Segment, cut: bool) -> Entry:
        prompt = self._state.prompt
        images = prompt.images if prompt and prompt.id == segment.id else []
        return Entry(segment.kind, segment.text, time=now(), cut=cut, images=images)

    def _flush(self) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()
            self._flush_timer = None
        for subagent, speech in self._speeches.items():
            if text := "".join(speech.pieces[speech.written :]):
                speech.written = len(speech.pieces)
                self._journal.append(
                    schema.Streamed(
                        segment=speech.id, kind=speech.kind, text=text, subagent=subagent
                    )
                )

    def _add_speech(self, speech: _Speech, cut: bool = False) -> None:
        text = "".join(speech.pieces)
        if speech.kind is Kind.REPLY and text.strip():
            self._last_reply = text
        self._add(Entry(speech.kind, text, time=speech.time, cut=cut), speech.id)

    def _add(self, entry: Entry, segment: str = "") -> None:
        entry.time = entry.time or now()
        if self._keeps_all:
            self._keep(entry, segment)
        elif self._held is not None:
            self._held.append((entry, segment))

    def _keep(self, entry: Entry, segment: str = "") -> None:
        position = self._state.next_position
        if entry.key:
            position = self._keyed.setdefault(entry.key, position)
        self._journal.append(schema.Kept(entry=entry, position=position, segment=segment))

    def _keep_all(self) -> None:
        """No store has appeared."""
        held, self._held, self._keeps_all = self._held or [], None, True
        for entry, segment in held:
            self._keep(entry, segment)

    def _check_soon(self) -> None:
        self._first_output = self._first_output or time.monotonic()
        if not self._keeps_all and (self._check is None or self._check.done()):
            self._check = spawn(self._check_landing())

    async def _check_landing(self) -> None:
        """Keep the tail short in a long turn, and notice a store that never appears."""
        await asyncio.sleep(_CHECK_SECONDS)
        if self._held is None:
            await self._drop_landed(await indexed.as_it_stands(self._journal.id))
        elif indexed.has_store(await indexed.current(self._journal.id, store=True)):
            self._held = None
        elif self._first_output and time.monotonic() - self._first_output > _STORE_SECONDS:
            self._keep_all()

    async def _await_landing(self, patience: float) -> None:
        began = time.monotonic()
        while True:
            waited = time.monotonic() - began
            session = await indexed.current(self._journal.id, store=True)
            if indexed.has_store(session):
                await self._drop_landed(session)
                if not self._state.tail or waited >= patience:
                    break
            elif waited >= min(patience, _STORE_SECONDS):
                self._keep_all()
                return
            await asyncio.sleep(0.1)
        self._journal.append(schema.Landed(segments=[], position=session.entry_count))
        self.stored_error = await query(lambda: landing.closing_error(session, self._turn_position))

    async def _drop_landed(self, session: Session) -> None:
        unfinished = self._speeches.get("")
        whole = [each for each in self._state.tail if not unfinished or each.id != unfinished.id]
        position = self._state.tail_position
        compared = await query(lambda: landing.compare(session, whole, position))
        awaited = {each.id for each in compared.missing if _is_awaited(each)}
        if landed := [each.id for each in whole if each.id not in awaited]:
            self._journal.append(schema.Landed(segments=landed, position=compared.position))


def _is_awaited(segment: Segment) -> bool:
    return segment.kind is not Kind.THINKING and bool(segment.text.strip())
