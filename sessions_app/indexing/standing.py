"""A session's status, and how it is known."""

from typing import NamedTuple

from sessions_app.indexing.notes import Notes, notes_of
from sessions_app.models import Session
from sessions_app.stores.reader import Presence

OPEN = ("active", "paused")
# How long an unfinished turn may be silent before it counts as dead, with no process to ask.
QUIET_MINUTES = 10
QUIET_MINUTES_WITH_SIGNS = 2  # for an agent whose process would have shown
_CLOCK_SLACK = 1000


class Standing(NamedTuple):
    status: str
    activity: str | None
    reason: str | None
    evidence: str


def is_steered_here(notes: Notes, presence: Presence | None) -> bool:
    """Whether the journal has the last word: the user may have gone on in a terminal since."""
    if notes.driven is None:
        return False
    taken_over = notes.store.prompted_at > notes.driven.updated_at + _CLOCK_SLACK
    return notes.driven.status in OPEN or not (taken_over or (presence and presence.alive))


def driven_standing(notes: Notes, serving: bool) -> Standing:
    driven = notes.driven
    assert driven is not None
    if driven.status == "active" and not serving:
        return Standing("aborted", None, "interrupted", "the server that ran it has stopped")
    return Standing(driven.status, driven.activity, driven.reason, driven.evidence)


def observed_standing(
    session: Session,
    notes: Notes,
    parent: Session | None,
    presence: Presence | None,
    quiet_minutes: int,
    now: int,
) -> Standing:
    facts, turn = notes.store.facts, notes.store.facts.turn
    if facts.status:
        return Standing(facts.status, None, facts.reason, facts.evidence or "")
    if presence and presence.alive and not (parent and turn != "open"):
        activity = presence.activity or ("working" if turn == "open" else "idle")
        return Standing("active", activity, None, presence.evidence)
    if turn in ("cancelled", "error"):
        ending = "was cancelled" if turn == "cancelled" else "ended in an error"
        return Standing("aborted", None, turn, f"its last turn {ending}")
    if turn != "open":
        return Standing("completed", None, None, "its last turn ended")
    if session.held_in in ("archive", "import"):
        return Standing("aborted", None, "interrupted", "this copy ends in mid-turn")
    if presence:
        return Standing("aborted", None, "interrupted", f"{presence.evidence} in mid-turn")
    recent = now - session.updated_at < quiet_minutes * 60_000
    if parent and (followed := _with_parent(session, parent, recent)):
        return followed
    if recent:
        evidence = f"in mid-turn and written to in the last {quiet_minutes} min; no process known"
        return Standing("active", "working", None, evidence)
    evidence = f"in mid-turn, with no writes for over {quiet_minutes} min"
    return Standing("aborted", None, "interrupted", evidence)


def _with_parent(child: Session, parent: Session, recent: bool) -> Standing | None:
    """A native subagent lives in its parent's process."""
    parent_notes = notes_of(parent)
    if parent.status == "active":
        if recent or child.updated_at >= parent_notes.store.prompted_at:
            return Standing("active", "working", None, "in mid-turn, and its parent is running")
    elif parent.status != "completed" or parent_notes.driven:
        reason = "interrupted" if parent.reason == "interrupted" else "cancelled"
        return Standing("aborted", None, reason, "its parent stopped while it was in mid-turn")
    return None
