"""What every page shows of the sessions as a whole. It is read once for all of a viewer's pages."""

import asyncio
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self
from weakref import WeakValueDictionary

from sessions_app.indexing.service import indexer
from sessions_app.indexing.state import Progress
from sessions_app.live.threads import in_thread
from sessions_app.views.inbox import RailRow, live_rows, live_summary
from sessions_app.views.now import needing_you


@dataclass(frozen=True)
class Frame:
    read_at: float = field(compare=False)  # it has all that was committed before this moment
    progress: Progress
    needs_you: list[Any]
    live: list[tuple[object, ...]]

    @classmethod
    def read(cls) -> Self:
        waiting = needing_you().order_by("row").values("id", "title", "doing")
        return cls(time.monotonic(), indexer.progress(), list(waiting), live_summary())

    @cached_property
    def rail(self) -> list[RailRow]:
        return live_rows()


class FrameReader:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._latest: Frame | None = None

    async def read_since(self, moment: float) -> Frame:
        async with self._lock:
            if self._latest is None or self._latest.read_at <= moment:
                self._latest = await in_thread(Frame.read)
            return self._latest


_readers: WeakValueDictionary[Hashable, FrameReader] = WeakValueDictionary()


def reader_for(viewer: Hashable) -> FrameReader:
    """The members of a team see different sessions, so they share nothing."""
    return _readers.setdefault(viewer, FrameReader())
