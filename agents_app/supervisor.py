"""The driven sessions that this server has in hand, and what becomes of them at start and stop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from weakref import WeakValueDictionary

from agents_app import indexed, journal
from agents_app.inputs import MAX_DEPTH
from agents_app.journal import Journal
from agents_app.keeping import Keeper
from agents_app.runner import Runner
from agents_app.slots import Slots
from sessions_app import processes
from sessions_app.errors import NewerFormat

_GUARDIAN_SECONDS = 2


class Supervisor:
    def __init__(self) -> None:
        self.slots = Slots()
        self.keeper = Keeper()
        self.open: set[Runner] = set()
        self.stopping = False
        # An ended session stays only while something refers to it; its journal has all of it.
        self._loaded: WeakValueDictionary[str, Runner] = WeakValueDictionary()

    def add(self, written: Journal, parent: Runner | None = None) -> Runner:
        runner = self._loaded[written.id] = Runner(self, written, parent)
        return runner

    async def load(self, session_id: str, levels: int = MAX_DEPTH) -> Runner | None:
        """None if Sessionyard has never driven it."""
        if runner := self._loaded.get(session_id):
            return runner
        written = await asyncio.to_thread(Journal.read, session_id)
        if written is None:
            return self._loaded.get(session_id)  # another request may have just taken it over
        parent_id = written.state.opened.parent_id
        parent = await self.load(parent_id, levels - 1) if parent_id and levels else None
        return self._loaded.get(session_id) or self.add(written, parent)

    def forget(self, session_id: str) -> None:
        self._loaded.pop(session_id, None)

    async def recover(self) -> None:
        """Close the books on the sessions that the last server left open."""
        self.stopping = True  # so that no result sets a parent going
        try:
            left = [runner async for runner in self._left_open()]
            await _outlast([runner.state.pid for runner in left if runner.state.pid])
            await _interrupt(left, "Sessionyard ended while it ran")
        finally:
            self.stopping = False
        for runner in left:
            if not runner.state.ended:
                runner.run()
        # So that the first page does not show them as running.
        caught_up = (indexed.current(runner.id, store=False) for runner in left)
        await asyncio.gather(*caught_up, return_exceptions=True)

    async def _left_open(self) -> AsyncIterator[Runner]:
        for session_id in await asyncio.to_thread(journal.unended):
            with suppress(NewerFormat, OSError):  # the index shows what is wrong with it
                if runner := await self.load(session_id):
                    yield runner

    async def stop(self) -> None:
        self.stopping = True
        await _interrupt(list(self.open), "Sessionyard was stopped while it ran")
        await self.keeper.finish()


async def _outlast(pids: list[int]) -> None:
    """The last server's guardian may still be ending agents, which write as they go."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_GUARDIAN_SECONDS):
            while any(processes.started(pid) for pid in pids):
                await asyncio.sleep(0.05)


async def _interrupt(runners: list[Runner], evidence: str) -> None:
    await asyncio.gather(*(runner.interrupt(evidence) for runner in runners))


supervisor = Supervisor()
