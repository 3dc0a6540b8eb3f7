"""Saves a driven session's bundle and record when it stops, and now and then while it is idle."""

import asyncio
import logging
import math
from concurrent.futures import ThreadPoolExecutor

from django.core.exceptions import ObjectDoesNotExist
from django.db import DatabaseError, connections

from agents_app.actions import index_client, records
from agents_app.background import spawn
from sessions_app.core import marks, paths
from sessions_app.core.errors import UserError
from sessions_app.models import Session

logger = logging.getLogger(__name__)
_IDLE_SAVE_SECONDS = 600  # a save exports the whole session, so a chat must not do one each turn
_thread = ThreadPoolExecutor(1, "autosave")


class Autosaver:
    """Saves one session at a time, so that many sessions ending at once do not slow the pages."""

    def __init__(self) -> None:
        self._due: dict[str, None] = {}
        self._saving: asyncio.Task[None] | None = None
        self._idle_saved_at: dict[str, float] = {}
        self._postponed: dict[str, asyncio.TimerHandle] = {}

    def save(self, session_id: str) -> None:
        self._idle_saved_at.pop(session_id, None)
        if postponed := self._postponed.pop(session_id, None):
            postponed.cancel()
        self._due[session_id] = None
        if self._saving is None or self._saving.done():
            self._saving = spawn(self._save_due())

    def save_idle(self, session_id: str) -> None:
        """Save now, or else when the interval since the last such save has passed."""
        loop = asyncio.get_running_loop()
        due = self._idle_saved_at.get(session_id, -math.inf) + _IDLE_SAVE_SECONDS
        if due <= loop.time():
            self._save_idle_now(session_id)
        elif session_id not in self._postponed:
            self._postponed[session_id] = loop.call_at(due, self._save_idle_now, session_id)

    def _save_idle_now(self, session_id: str) -> None:
        self.save(session_id)
        self._idle_saved_at[session_id] = asyncio.get_running_loop().time()

    async def finish(self) -> None:
        if self._saving:
            await asyncio.wait([self._saving])

    async def _save_due(self) -> None:
        while self._due:
            session_id = next(iter(self._due))
            del self._due[session_id]
            try:
                if not _is_deleted(session_id):
                    session = await index_client.sync_and_get(session_id, store=False)
                    await asyncio.get_running_loop().run_in_executor(_thread, _save, session)
            except (UserError, OSError, DatabaseError, ObjectDoesNotExist) as error:
                if not await _is_being_deleted(session_id):
                    logger.warning("Could not save the session %s: %s", session_id, error)


async def _is_being_deleted(session_id: str) -> bool:
    """A deletion is marked first, and removes rows and files afterwards."""
    return _is_deleted(session_id) or session_id in (await asyncio.to_thread(marks.load)).deleted


def _is_deleted(session_id: str) -> bool:
    return not paths.journal(session_id).exists()


def _save(session: Session) -> None:
    from sessions_app.bundles.lazy_export import save_bundle  # the exporter is slow to import

    try:
        records.save(session)
        if _is_deleted(session.id):
            records.remove(session.id)
        else:
            save_bundle(session.id)
    finally:
        connections.close_all()
