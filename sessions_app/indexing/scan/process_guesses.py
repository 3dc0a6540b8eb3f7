"""Match running agents to sessions by directory and time, for agents that record no process."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

import psutil

from sessions_app.core.running_agents import RunningAgent
from sessions_app.indexing.write.aggregate import load_aggregate
from sessions_app.indexing.write.database import Database
from sessions_app.models import Session
from sessions_app.readers.base import OwningProcess

_CANDIDATES = 30
_START_SLACK_MS = 1000  # psutil derives a start from the boot time, which has whole seconds


def guess_owners(
    database: Database, agents: list[RunningAgent], left_at: Mapping[str, float]
) -> Iterator[tuple[str, OwningProcess]]:
    """Give each process one session of its directory that was written to since it started.

    Unfinished turns go first, so that a session which waits for the user is never the one left
    over. A server, such as `opencode serve`, takes the unfinished turns that remain, anywhere.
    `left_at` has the sessions whose process is known, or was seen to exit, and when; they take
    part only if they have been written to since.
    """
    taken = dict(left_at)
    by_place: defaultdict[tuple[str, str], list[RunningAgent]] = defaultdict(list)
    for agent in agents:
        with suppress(psutil.Error):
            if not agent.is_service:
                by_place[agent.program.agent, agent.process.cwd()].append(agent)
    for (_, directory), here in by_place.items():
        for agent in reversed(here):  # the newest has the fewest sessions to choose from
            for session in _candidates(database, agent, directory, taken)[:1]:
                taken[session.store_id] = float("inf")
                yield session.store_id, _owner(agent, session, exclusive=len(here) == 1)
    for agent in (each for each in agents if each.is_service):
        for session in filter(_is_in_turn, _candidates(database, agent, None, taken)):
            taken[session.store_id] = float("inf")
            yield session.store_id, _owner(agent, session, exclusive=False)


def _candidates(
    database: Database, agent: RunningAgent, directory: str | None, taken: Mapping[str, float]
) -> list[Session]:
    started = agent.process.create_time() * 1000 - _START_SLACK_MS
    sessions = database.find(
        Session,
        "updated_at >= ?1 AND agent = ?2 AND cwd = coalesce(?3, cwd) AND held_in = 'local'"
        f" AND kind != 'subagent' AND visible ORDER BY updated_at DESC LIMIT {_CANDIDATES}",
        *(started, agent.program.agent, directory),
    )
    free = [
        session
        for session in sessions
        if session.updated_at > taken.get(session.store_id, 0)
        and not _was_last_driven(session)
        and (not agent.runs_one_turn or load_aggregate(session).store.prompted_at >= started)
    ]
    return sorted(free, key=lambda session: not _is_in_turn(session))


def _was_last_driven(session: Session) -> bool:
    """False once the user has gone on with it in a terminal."""
    aggregate = load_aggregate(session)
    driven = aggregate.driven
    return bool(driven and (driven.activity or aggregate.store.prompted_at <= driven.updated_at))


def _is_in_turn(session: Session) -> bool:
    return load_aggregate(session).store.facts.turn == "open"


def _owner(agent: RunningAgent, session: Session, exclusive: bool) -> OwningProcess:
    pid = agent.process.pid
    return OwningProcess(
        key=session.native_id or "",
        pid=pid,
        started=agent.process.create_time(),
        evidence=f"probably open in process {pid}; a guess from its directory and start time",
        exclusive=exclusive,
        guessed=True,
    )
