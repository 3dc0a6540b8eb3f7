"""Resume a session at a set time, which is normally when its usage limit resets."""

import asyncio
import logging
from contextlib import AbstractContextManager

from msgspec import Struct

from agents_app.actions import index_client, limits, lineage, service
from agents_app.actions.availability import available_actions
from agents_app.actions.situation import situation_of
from agents_app.background import spawn, stop
from agents_app.inputs import MessageInput, ScheduleInput
from sessions_app.core import clock, hub, paths, versioned_files
from sessions_app.core.errors import Conflict, NotFound, Unavailable, UserError
from sessions_app.core.injected_text import CONTINUE_PROMPT
from sessions_app.core.status import Status
from sessions_app.indexing.service import indexer
from sessions_app.indexing.write.aggregate import load_aggregate
from sessions_app.models import Session

logger = logging.getLogger(__name__)
MARGIN_MS = 60_000  # agents round the time of a reset down to the minute
_MAX_DAYS = 60
_STEP_SECONDS = 30  # timers stand still while a laptop sleeps, so the clock is read this often


class ScheduledResume(Struct, kw_only=True):
    at: int
    scheduled_at: int
    problem: str = ""  # why it failed


class _Schedule(versioned_files.Versioned, kw_only=True):
    resumes: dict[str, ScheduledResume] = {}  # by session id


_timers: dict[str, asyncio.Task[None]] = {}


def pending(session: Session) -> ScheduledResume | None:
    """None too if the session has gone on since, here, in a terminal or with another agent."""
    resume = _load().get(session.id)
    if resume is None:
        return None
    moves = (
        load_aggregate(session).store.prompted_at,
        (session.driven or {}).get("turn_started_at", 0),
        *(each.started_at for each in lineage.successors(session)),
    )
    return resume if max(moves) <= resume.scheduled_at else None


async def schedule(session: Session, request: ScheduleInput) -> ScheduledResume:
    at = await index_client.read(lambda: _checked_time(session, request))
    resume = ScheduledResume(at=at, scheduled_at=clock.now())
    await asyncio.to_thread(_store, session.id, resume)
    _set_timer(session.id, resume)
    return resume


async def cancel(session: Session) -> None:
    """The timer finds its entry gone."""
    await asyncio.to_thread(_store, session.id, None)


def start() -> None:
    """What fell due while the server was down is resumed now."""
    try:
        resumes = _load()
    except UserError as error:
        logger.warning("No scheduled resume will run: %s", error)
        return
    for session_id, resume in resumes.items():
        if not resume.problem:
            _set_timer(session_id, resume)


async def stop_timers() -> None:
    await asyncio.gather(*map(stop, _timers.values()))


def _checked_time(session: Session, request: ScheduleInput) -> int:
    if session.is_busy:
        raise Conflict("The session is working, so there is nothing to resume.")
    available_actions(situation_of(session)).message.require(confirmed=True)
    now = clock.now()
    if request.at:
        at = int(request.at.timestamp() * 1000)
        if not now - MARGIN_MS <= at <= now + _MAX_DAYS * 86_400_000:
            raise UserError(f"Choose a time within the next {_MAX_DAYS} days.")
        return at
    limit = limits.limit_of(session)
    if limit is None or limit.resets_at is None:
        lack = (
            "The agent did not say when its limit resets"
            if limit
            else "No limit stopped this session"
        )
        raise Conflict(f"{lack}. Choose a time, as `at`.")
    return limit.resets_at + MARGIN_MS


def _set_timer(session_id: str, resume: ScheduledResume) -> None:
    if earlier := _timers.get(session_id):
        earlier.cancel()
    _timers[session_id] = spawn(_resume_when_due(session_id, resume))


async def _resume_when_due(session_id: str, resume: ScheduledResume) -> None:
    while (left := resume.at - clock.now()) > 0:
        await asyncio.sleep(min(left / 1000, _STEP_SECONDS))
    while _load().get(session_id) == resume:
        try:
            await _resume(session_id)
        except Unavailable:  # the index is being built again
            await asyncio.sleep(_STEP_SECONDS)
        except UserError as error:
            resume.problem = str(error)
            await asyncio.to_thread(_store, session_id, resume)
            return
        else:
            await asyncio.to_thread(_store, session_id, None)


async def _resume(session_id: str) -> None:
    try:
        session = await service.find(session_id)
    except NotFound:
        await asyncio.wrap_future(indexer.rescan())
        session = await service.find(session_id)
    session = await index_client.refreshed(session)
    if session.is_busy or not await index_client.read(lambda: pending(session)):
        return
    if session.status in (Status.ABORTED, Status.PAUSED):
        await service.resume(session, MessageInput())
    else:
        await service.send_message(session, MessageInput(text=CONTINUE_PROMPT))


def _load() -> dict[str, ScheduledResume]:
    found = versioned_files.load(paths.scheduled_resumes(), _Schedule)
    return found.resumes if found else {}


def _editing() -> AbstractContextManager[_Schedule]:
    return versioned_files.editing(paths.scheduled_resumes(), _Schedule)


def _store(session_id: str, resume: ScheduledResume | None) -> None:
    with _editing() as schedule:
        if resume:
            schedule.resumes[session_id] = resume
        else:
            schedule.resumes.pop(session_id, None)
    hub.publish([session_id])
