"""The index's view of a driven session, brought up to date first."""

import asyncio
from contextlib import suppress

from django.db import DatabaseError

from agents_app.background import query
from sessions_app.errors import NotFound, Unavailable
from sessions_app.indexing.service import indexer
from sessions_app.models import Session

# The cache may be deleted, or the disk full, while agents work.
FAILURES = (Unavailable, NotFound, DatabaseError)
_RETRY_SECONDS = (0.2, 0.5, 1, 2)


async def current(session_id: str, *, store: bool) -> Session:
    for pause in _RETRY_SECONDS:
        with suppress(*FAILURES):
            return await _caught_up(session_id, store)
        await asyncio.sleep(pause)
    return await _caught_up(session_id, store)


async def _caught_up(session_id: str, store: bool) -> Session:
    await asyncio.wrap_future(indexer.catch_up(session_id, store=store))
    return await as_it_stands(session_id)


async def as_it_stands(session_id: str) -> Session:
    session = await query(lambda: Session.objects.filter(id=session_id).first())
    if session is None:
        raise NotFound(f"The index has no session {session_id}")
    return session


def has_store(session: Session) -> bool:
    """Whether the agent's own transcript of it has been found."""
    return session.source_id is not None
