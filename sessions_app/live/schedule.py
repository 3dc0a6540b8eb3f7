"""When a page is updated, and how much of it.

New entries and changes of state go out at once. Totals, charts and the timeline cost several times
as much, so the pages take turns at them: the more pages are busy, the longer each one waits.
A hidden page takes no turn until it is shown.
"""

import asyncio
import math
import time
from contextlib import suppress

from sessions_app.core import hub
from sessions_app.live.feeds import Feed, Scope
from sessions_app.live.frames import Frame, FrameReader

FRAME_PAUSE = 0.4  # seconds between two readings of the frame
MOST_TURNS_AHEAD = 25


class Turns:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._free_at = seconds, -math.inf

    def take(self, now: float) -> float:
        """The moment of the next free turn."""
        turn = min(max(now, self._free_at), now + MOST_TURNS_AHEAD * self._seconds)
        self._free_at = turn + self._seconds
        return turn


_turns = {Scope.SUMMARIES: Turns(0.4), Scope.TIMELINE: Turns(1.0)}


class Schedule:
    def __init__(self, feed: Feed, frames: FrameReader) -> None:
        self._feed, self._frames = feed, frames
        self.subscription = hub.Subscription()
        self._news_at = -math.inf  # of any session
        self._turn_at: dict[Scope, float] = {}
        self._is_hidden = False

    def hide(self) -> None:
        self._is_hidden = True

    def show(self) -> None:
        if self._is_hidden:
            self._is_hidden, self._turn_at = False, dict.fromkeys(_turns, time.monotonic())
            self.subscription.wake()

    async def first(self) -> tuple[Scope, Frame]:
        self._frame = await self._frames.read_since(time.monotonic())
        return Scope.PAGE, self._frame

    async def next(self) -> tuple[Scope, Frame]:
        """Wait until the page may be out of date."""
        self.subscription.streams = self._feed.streams
        before, scope = self._frame, Scope.FRAME
        while scope is Scope.FRAME and self._frame == before:
            scope = await self._wait()
            now = time.monotonic()
            if scope is Scope.NEWS and self._feed.takes_turns and not self._is_hidden:
                for part in _turns.keys() - self._turn_at.keys():
                    self._turn_at[part] = _turns[part].take(now)
            for part in [part for part, turn in self._turn_at.items() if turn <= now]:
                scope |= part
                del self._turn_at[part]
            if now >= self._frame_due_at():
                self._frame = await self._frames.read_since(now - FRAME_PAUSE)
        return scope, self._frame

    async def _wait(self) -> Scope:
        """Return at news for this page, or when its turn or the frame is due."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._time_left()) as timeout:
                while (changed := await self.subscription.changes()) is not None:
                    self._news_at = time.monotonic()
                    if self._feed.concerns(changed):
                        return Scope.NEWS
                    if (left := self._time_left()) is not None:
                        timeout.reschedule(asyncio.get_running_loop().time() + left)
                return Scope.STREAMED_TEXT
        return Scope.FRAME

    def _frame_due_at(self) -> float:
        read_at = self._frame.read_at
        return read_at + FRAME_PAUSE if self._news_at >= read_at else math.inf

    def _time_left(self) -> float | None:
        due_at = min([self._frame_due_at(), *self._turn_at.values()])
        return None if due_at == math.inf else due_at - time.monotonic()
