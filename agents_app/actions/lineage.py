"""The links between a session and those that continued its work with another agent."""

from collections.abc import Mapping
from typing import Any

from agents_app.runtime.supervisor import supervisor
from sessions_app.models import Session
from sessions_app.queries import select, visible_session

_MAX_CHAIN = 20


def predecessor(session: Session) -> Session | None:
    earlier = session.continued_from
    return visible_session(earlier) if earlier else None


def successors(session: Session) -> list[Session]:
    return select(Session, "continued_from = %s ORDER BY started_at", session.id)


def chain(session: Session) -> list[Session]:
    """The sessions that led to this one, oldest first, and then itself."""
    found = [session]
    while len(found) < _MAX_CHAIN and (earlier := predecessor(found[0])):
        found.insert(0, earlier)
    return found


def worktree_holder(session: Session) -> Session:
    """Of the sessions that a worktree has passed through, the one that worked in it last."""
    family = [next(each for each in chain(session) if each.cwd == session.cwd)]
    for member in family:
        family += (each for each in successors(member) if each.cwd == session.cwd)
    return max(
        family, key=lambda each: (each.is_open, _last_turn(each.driven or {}), each.started_at)
    )


def why_worktree_is_taken(session: Session) -> str:
    """Two agents must not work in a worktree that was passed on. Makes no query."""
    worktree = session.driven and session.driven["workspace"].get("worktree")
    for other in (each.state.opened for each in list(supervisor.open)) if worktree else ():
        is_linked = other.continued_from or (session.continued_from and not other.parent_id)
        is_rival = other.id != session.id and not session.parent_id
        if is_linked and is_rival and other.workspace.get("worktree") == worktree:
            return (
                f"The session {other.id} has its worktree now. Complete or cancel that one first."
            )
    return ""


def _last_turn(details: Mapping[str, Any]) -> int:
    return int(details.get("turn_started_at") or details.get("opened", {}).get("time", 0))
