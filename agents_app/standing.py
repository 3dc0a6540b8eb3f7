"""What the index says of a session for its controls: what is in flight and what can be done.

A `why_not_…` function returns the reason, or nothing if the action can be tried.
"""

import os
from collections.abc import Mapping

import msgspec

from agents_app import offers, stream_matching
from agents_app.profiles import Profile, profiles
from agents_app.supervisor import supervisor
from sessions_app.models import Session
from sessions_app.stores.entries import Kind
from sessions_app.stores.journal.reader import clip
from sessions_app.stores.journal.state import NativeSubagent, Segment, State
from sessions_app.stores.registry import agent_label


def state_of(session: Session) -> State | None:
    """None unless Sessionyard has driven it. Long texts are clipped and images are empty."""
    return msgspec.convert(session.driven, State) if session.driven else None


def is_native_subagent(session: Session) -> bool:
    return not session.driven and (session.parent_id is not None or session.kind == "subagent")


def host_of(session: Session) -> Session | None:
    """The driven session in whose agent a native subagent runs."""
    ancestor: Session | None = session
    while ancestor and not ancestor.driven:
        ancestor = Session.objects.filter(id=ancestor.parent_id).first()
    return ancestor


def running_subagent(session: Session) -> NativeSubagent | None:
    host = host_of(session) if is_native_subagent(session) else None
    state = state_of(host) if host else None
    return state.subagents.get(session.native_id or "") if state else None


def text_in_flight(session: Session) -> list[Segment]:
    """What has been said, and is not among the session's entries yet."""
    host = session if session.driven else is_native_subagent(session) and host_of(session)
    indexed = state_of(host) if host else None
    if not (host and indexed):
        return []
    segments = _segments(indexed)
    if runner := supervisor.get(host.id):
        # Memory has the newest text. The index says which segments still have no entry, since
        # one that has just left the tail in memory may not be indexed as an entry yet.
        segments |= _segments(runner.state)
    speaker = "" if host is session else session.native_id
    said = [_clipped(each) for each in segments.values() if each.subagent == speaker]
    said = [each for each in said if each.kind is not Kind.THINKING or each is said[-1]]
    if host is session:
        return stream_matching.compare(session, said, indexed.tail_position).missing
    return [each for each in said if not stream_matching.subagent_has(session, each)]


def _segments(state: State) -> dict[str, Segment]:
    speaking = [each.segment for each in list(state.subagents.values()) if each.segment]
    return {segment.id: segment for segment in (*state.tail, *speaking)}


def _clipped(segment: Segment) -> Segment:
    return msgspec.structs.replace(segment, text=clip(segment.text))


def why_not_drive(session: Session, known: Mapping[str, Profile] | None = None) -> str:
    """Makes no query. Pass `profiles()` when asking about many sessions."""
    if is_native_subagent(session):
        return (
            f"This is one of {agent_label(session.agent)}'s own subagents. "
            f"Resume its root session, {session.root_id}, instead."
        )
    if session.held_in == "import":
        return "This session was imported, so no agent here has its context."
    if session.held_in == "archive":
        return "The agent has deleted this session; only the archived copy is left."
    if session.held_in == "extra":
        return (
            f"This session lies in the extra store {session.store_label}, not in the agent's own."
        )
    if session.agent not in (known or profiles()):
        return f"There is no launch profile for the agent {session.agent}."
    return "" if session.cwd else "The store does not record this session's directory."


def why_not_resume(session: Session, known: Mapping[str, Profile] | None = None) -> str:
    """Makes no query."""
    if reason := why_not_drive(session, known):
        return reason
    if session.process:
        return (
            f"Process {session.process['pid']} has this session open, and two writers would "
            "split its history. End that process"
            + (" or fork the session." if can_fork(session, known) else " first.")
        )
    return ""


def why_not_launch(session: Session, agent: Profile) -> str:
    """What this machine lacks for a session that could otherwise be driven. Makes no query."""
    can_be_made_again = session.driven and session.driven["workspace"].get("worktree")
    # Unlike Path.is_dir, this takes any text that a transcript may hold.
    if not (can_be_made_again or os.path.isdir(session.cwd)):  # noqa: PTH112
        return f"The session's directory {session.cwd} no longer exists."
    return agent.missing()


def suspected_writer(session: Session) -> str:
    """Why a resume needs `force`; empty if it does not. Makes no query."""
    state = state_of(session)
    if not session.is_active or (state and not state.ended):
        return ""
    return "This session was written to a moment ago, so another process may still have it open."


def can_fork(session: Session, known: Mapping[str, Profile] | None = None) -> bool:
    """Makes no query."""
    known = known or profiles()
    if why_not_drive(session, known) or not session.native_id:
        return False
    return known[session.agent].forks or offers.latest(session.agent).forks


def why_not_cancel_subagent(session: Session) -> str:
    """For a native subagent that is running."""
    subagent = running_subagent(session)
    if subagent and subagent.can_cancel:
        return ""
    if host_of(session) is None:
        return "This subagent runs inside an agent that Sessionyard did not start."
    return (
        f"{agent_label(session.agent)} cannot stop one of its own subagents alone. "
        "Cancel its parent instead."
    )
