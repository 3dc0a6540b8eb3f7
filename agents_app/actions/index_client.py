"""Reads the index on behalf of actions and the runtime, which must work without it."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from django.db import DatabaseError, connections

from agents_app.actions import recap, stream_matching
from agents_app.runtime.transcripts import ANSWER_SECONDS, Destination, Recap, TranscriptCheck
from sessions_app import transcript
from sessions_app.core.entries import Kind
from sessions_app.core.errors import Unavailable
from sessions_app.indexing.service import indexer
from sessions_app.indexing.write.sessions import session_from_journal
from sessions_app.journal.state import JournalState, TextSegment, summarize
from sessions_app.models import Session
from sessions_app.queries import session_with_id

T = TypeVar("T")

# Separate from the default pool, which a slow checkout can keep busy.
_threads = ThreadPoolExecutor(2, "index-client")


async def read(query: Callable[[], T]) -> T:
    """Call a function that reads the index, in a thread."""
    return await _read(query, _threads)


async def read_slowly(query: Callable[[], T]) -> T:
    """For one that also runs git or reads a whole transcript, and must not hold up the rest."""
    return await _read(query, None)


async def _read(query: Callable[[], T], threads: ThreadPoolExecutor | None) -> T:
    def run_and_close() -> T:
        try:
            return query()
        except DatabaseError as error:
            indexer.check_cache()
            raise Unavailable(f"The index cannot be read ({error}). Try again shortly.") from None
        finally:
            connections.close_all()

    return await asyncio.get_running_loop().run_in_executor(threads, run_and_close)


async def get(session_id: str) -> Session:
    session = await read(lambda: session_with_id(session_id))
    if session is None:
        raise Unavailable(f"The session {session_id} is not indexed yet.")
    return session


async def sync_and_get(session_id: str, *, store: bool) -> Session:
    """Index the session's journal, and optionally its agent's store. There is no timeout."""
    await asyncio.wrap_future(indexer.catch_up(session_id, store=store))
    return await get(session_id)


async def refreshed(session: Session) -> Session:
    """The freshly indexed session, or the given one if the index does not answer in time."""
    with suppress(TimeoutError, Unavailable):
        async with asyncio.timeout(ANSWER_SECONDS):
            return await sync_and_get(session.id, store=True)
    return session


async def check_processes() -> None:
    """Wait, but not long, until the index shows what has changed in the terminals."""
    with suppress(TimeoutError, Unavailable):
        await asyncio.wait_for(asyncio.wrap_future(indexer.check_processes()), ANSWER_SECONDS)


async def driven_session(state: JournalState, *, store: bool = False) -> Session:
    """A freshly indexed driven session. If the index is too slow, it is built from the journal."""
    session_id, indexed = state.opened.id, None
    with suppress(TimeoutError, Unavailable):
        async with asyncio.timeout(ANSWER_SECONDS):
            indexed = await read(lambda: session_with_id(session_id))
            return await sync_and_get(session_id, store=store)
    return unindexed_session(state, indexed)


def unindexed_session(state: JournalState, indexed: Session | None = None) -> Session:
    """An unsaved Session with the values from its journal."""
    return session_from_journal(state.opened.id, summarize(state), indexed)


class IndexedTranscripts:
    """The runtime's TranscriptIndex."""

    async def check(
        self, session_id: str, segments: Sequence[TextSegment], position: int, turn_started_at: int
    ) -> TranscriptCheck:
        session = await sync_and_get(session_id, store=True)
        return await read(lambda: _check(session, segments, position, turn_started_at))

    async def recap(self, session_id: str) -> Recap:
        session = await sync_and_get(session_id, store=True)
        return await read(lambda: Recap(recap.conversation(session), _has_stored_work(session)))


def _check(
    session: Session, segments: Sequence[TextSegment], position: int, turn_started_at: int
) -> TranscriptCheck:
    own, position = stream_matching.compare(session, segments, position)
    missing = {segment.id: Destination("", session.entry_count) for segment in own}
    subagents = Session.objects.filter(root__id=session.root_id, driven__isnull=True)
    for segment in (each for each in segments if each.subagent):
        subagent = subagents.filter(native_id=segment.subagent).first()
        if subagent and not stream_matching.is_stored_for_subagent(subagent, segment):
            missing[segment.id] = Destination(subagent.id, subagent.entry_count)
    error = stream_matching.final_error(session, turn_started_at)
    return TranscriptCheck(session.source_id is not None, missing, position, error)


def _has_stored_work(session: Session) -> bool:
    stored = transcript.rows(session).filter(source_id=session.source_id or 0)
    return stored.filter(kind__in=(Kind.REPLY, Kind.CALL)).exists()
