"""Find the parent of a session that another agent started from its shell."""

import os
from typing import NamedTuple

from sessions_app.core.entries import Kind
from sessions_app.indexing.write.database import Database
from sessions_app.models import Session

_CLOCK_SLACK_MS = 2000
_BACKGROUND_START_MS = 30_000  # a command that ends in & returns before the agent has started
_UNANSWERED_CALL_MS = 3_600_000  # the call may have waited for the user's permission
_MAX_CALLS = 50


class _Call(NamedTuple):
    session: Session
    key: int | None


def shell_parent(
    database: Database, child: Session, seen_parent: str | None
) -> tuple[Session | None, int | None, bool]:
    """The parent, its call, and whether that is a guess.

    `seen_parent` is the store_id of the session whose process was seen to start the child. The
    call is then looked for in it and in its subagents. Otherwise a call must name the child's agent
    and its first prompt, run in its directory, and be under way when it starts. If calls of several
    sessions do, there is no link: a wrong one is worse than none.
    """
    calls = _matching_calls(database, child)
    if parent := seen_parent and database.first(Session, "store_id = ? AND visible", seen_parent):
        own = [
            call
            for call in calls
            if call.session == parent
            or (call.session.kind == "subagent" and call.session.root_id == parent.root_id)
        ]
        if len({call.session for call in own}) == 1:
            return own[0].session, own[0].key, False
        return parent, _latest_call(database, parent, child.started_at), False
    if seen_parent is None and len({call.session for call in calls}) == 1:
        return calls[0].session, calls[0].key, True
    return None, None, False


def _matching_calls(database: Database, child: Session) -> list[_Call]:
    """The latest first."""
    links = database.run(
        "SELECT session_id, call, directory FROM child_link WHERE prompt_key = ?1 AND agent = ?2"
        f" AND session_id != ?3 AND time > ?4 ORDER BY time LIMIT {_MAX_CALLS}",
        *(child.prompt_key, child.agent, child.row, child.started_at - _UNANSWERED_CALL_MS),
    ).fetchall()
    return [
        _Call(session, call)
        for row, call, directory in reversed(links)
        for session in database.find(Session, "row = ? AND visible", row)
        if _runs_in(session, directory, child) and _is_under_way(database, session, call, child)
    ]


def _runs_in(session: Session, directory: str, child: Session) -> bool:
    target = os.path.normpath(os.path.join(session.cwd, directory))  # noqa: PTH118
    return child.cwd == target or (not directory and child.project_path == session.project_path)


def _is_under_way(database: Database, session: Session, call: int | None, child: Session) -> bool:
    """A fork's copy of the call does not count."""
    times = dict(
        database.run(
            "SELECT kind, time FROM entry WHERE session_id = ? AND call = ? AND seq >= ?",
            *(session.row, call, session.copied_count),
        )
    )
    began, ended = times.get(Kind.CALL), times.get(Kind.RESULT)
    if began is None or began > child.started_at + _CLOCK_SLACK_MS:
        return False
    return ended is None or child.started_at <= ended + _BACKGROUND_START_MS


def _latest_call(database: Database, session: Session, before: int) -> int | None:
    call: int | None = database.value(
        "SELECT call FROM entry WHERE session_id = ? AND kind = ? AND time <= ?"
        " ORDER BY seq DESC LIMIT 1",
        *(session.row, Kind.CALL, before),
    )
    return call
