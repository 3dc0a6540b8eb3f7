"""The registry of driven sessions, with crash recovery and shutdown."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from weakref import WeakValueDictionary

from agents_app.inputs import MAX_DEPTH
from agents_app.runtime import journal_writer
from agents_app.runtime.journal_writer import JournalWriter
from agents_app.runtime.ports import Ports
from agents_app.runtime.requests import RequestBroker
from agents_app.runtime.runner import Runner
from agents_app.runtime.slots import Slots
from sessions_app.core import processes
from sessions_app.core.errors import NewerFormat

_GUARDIAN_SECONDS = 2


class Supervisor:
    ports: Ports  # set when the server starts

    def __init__(self) -> None:
        self.slots = Slots()
        self.requests = RequestBroker()
        self.open: set[Runner] = set()
        self._recovering = self._shutting_down = False
        # Weak, since an ended session can always be loaded again from its journal.
        self._loaded: WeakValueDictionary[str, Runner] = WeakValueDictionary()

    @property
    def stopping(self) -> bool:
        """Whether sessions are being interrupted, so that none may start or be resumed."""
        return self._recovering or self._shutting_down

    def add(self, journal: JournalWriter, parent: Runner | None = None) -> Runner:
        journal.on_write = self.ports.on_journal_write
        journal.on_stream = self.ports.on_streamed_text
        runner = self._loaded[journal.id] = Runner(self, journal, parent)
        self.ports.on_journal_write(journal.id)
        return runner

    def get(self, session_id: str) -> Runner | None:
        """The session's runner, if it is in memory. Any thread may call this."""
        return self._loaded.get(session_id)

    async def load(self, session_id: str, levels: int = MAX_DEPTH) -> Runner | None:
        """The session's runner, loaded from its journal if necessary. None if it has no journal."""
        if runner := self._loaded.get(session_id):
            return runner
        journal = await asyncio.to_thread(JournalWriter.read, session_id)
        if journal is None:
            return self._loaded.get(session_id)  # another request may have just taken it over
        parent_id = journal.state.opened.parent_id
        parent = await self.load(parent_id, levels - 1) if parent_id and levels else None
        return self._loaded.get(session_id) or self.add(journal, parent)

    def forget(self, session_id: str) -> None:
        if runner := self._loaded.pop(session_id, None):
            runner.journal.is_deleted = True

    async def recover(self) -> list[Runner]:
        """Mark sessions left open by the previous server as interrupted, and return them."""
        self._recovering = True
        try:
            recovered = [runner async for runner in self._load_unfinished()]
            self.open.update(runner for runner in recovered if not runner.state.ended)
            await _wait_for_exit([runner.state.pid for runner in recovered if runner.state.pid])
            await _interrupt(recovered, "Sessionyard ended while it ran")
        finally:
            self._recovering = False
        for runner in recovered:
            if not (runner.state.ended or self.stopping):
                runner.run()
        return recovered

    async def _load_unfinished(self) -> AsyncIterator[Runner]:
        for session_id in await asyncio.to_thread(journal_writer.unfinished_session_ids):
            with suppress(NewerFormat, OSError):  # the index shows what is wrong with it
                if runner := await self.load(session_id):
                    yield runner

    async def stop(self) -> None:
        self._shutting_down = True
        await _interrupt(list(self.open), "Sessionyard was stopped while it ran")


async def _wait_for_exit(pids: list[int]) -> None:
    """The previous server's guardian may still be ending agents, which write as they go."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_GUARDIAN_SECONDS):
            while any(processes.start_time(pid) for pid in pids):
                await asyncio.sleep(0.05)


async def _interrupt(runners: list[Runner], evidence: str) -> None:
    await asyncio.gather(*(runner.interrupt(evidence) for runner in runners))


supervisor = Supervisor()
