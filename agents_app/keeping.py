"""Saves a session's bundle and record whenever it ends or falls idle."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from django.db import DatabaseError

from agents_app import indexed, records
from agents_app.background import query, spawn
from sessions_app import paths
from sessions_app.errors import Refusal

logger = logging.getLogger(__name__)
_thread = ThreadPoolExecutor(1, "keeper")


class Keeper:
    """One session at a time, so that many endings do not crowd out the pages."""

    def __init__(self) -> None:
        self._due: dict[str, None] = {}
        self._saving: asyncio.Task[None] | None = None

    def save(self, session_id: str) -> None:
        self._due[session_id] = None
        if self._saving is None or self._saving.done():
            self._saving = spawn(self._save_due())

    async def finish(self) -> None:
        if self._saving:
            await asyncio.wait([self._saving])

    async def _save_due(self) -> None:
        while self._due:
            session_id = next(iter(self._due))
            del self._due[session_id]
            try:
                await _save(session_id)
            except (Refusal, OSError, DatabaseError) as error:
                if not _is_deleted(session_id):
                    logger.warning("Could not save the session %s: %s", session_id, error)


def _is_deleted(session_id: str) -> bool:
    return not paths.journal(session_id).exists()


async def _save(session_id: str) -> None:
    if _is_deleted(session_id):
        return
    session = await indexed.current(session_id, store=False)

    def write() -> None:
        from sessions_app.bundles.keep import keep_bundle

        records.save(session)
        if _is_deleted(session_id):
            records.remove(session_id)
        else:
            keep_bundle(session_id)

    await query(write, _thread)
