"""A driven session's state as the index has it, and its streamed text that is not yet stored."""

import msgspec

from agents_app.actions import stream_matching
from agents_app.runtime.supervisor import supervisor
from sessions_app.core.entries import Kind
from sessions_app.journal.state import JournalState, TextSegment, clip
from sessions_app.models import Session
from sessions_app.queries import session_with_id


def state_of(session: Session) -> JournalState | None:
    """None unless Sessionyard has driven it. Long texts are clipped and images are empty."""
    return msgspec.convert(session.driven, JournalState) if session.driven else None


def is_native_subagent(session: Session) -> bool:
    if session.driven or session.started_by_shell:
        return False
    return session.parent_id is not None or session.kind == "subagent"


def driven_ancestor(session: Session) -> Session | None:
    """The driven session in whose agent a native subagent runs."""
    ancestor: Session | None = session
    while ancestor and not ancestor.driven:
        host_id = None if ancestor.started_by_shell else ancestor.parent_id
        ancestor = session_with_id(host_id)
    return ancestor


def text_in_flight(session: Session) -> list[TextSegment]:
    """Streamed text that is not among the session's entries yet."""
    host = session if session.driven else is_native_subagent(session) and driven_ancestor(session)
    indexed = state_of(host) if host else None
    if not (host and indexed):
        return []
    segments = _segments(indexed)
    if runner := supervisor.get(host.id):
        # Memory has the newest text. The index says which segments still have no entry, since
        # one that has just left the tail in memory may not be indexed as an entry yet.
        segments |= _segments(runner.state)
    subagent = "" if host is session else session.native_id
    own = [_clipped(each) for each in segments.values() if each.subagent == subagent]
    own = [each for each in own if each.kind is not Kind.THINKING or each is own[-1]]
    if host is session:
        return stream_matching.compare(session, own, indexed.tail_position).missing
    return [each for each in own if not stream_matching.is_stored_for_subagent(session, each)]


def _segments(state: JournalState) -> dict[str, TextSegment]:
    streaming = [each.segment for each in list(state.subagents.values()) if each.segment]
    return {segment.id: segment for segment in (*state.tail, *streaming)}


def _clipped(segment: TextSegment) -> TextSegment:
    return msgspec.structs.replace(segment, text=clip(segment.text))
