"""Matches text that was streamed over ACP with the transcript from the agent's own store."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from sessions_app import transcript
from sessions_app.core.entries import Kind
from sessions_app.journal.state import TextSegment
from sessions_app.models import EntryRow, Session
from sessions_app.transcript import LoadedEntry

_TEXT_KINDS = (Kind.PROMPT, Kind.REPLY, Kind.ERROR, Kind.NOTICE)
# A stopped reply is stored shorter or longer than it was streamed, so only prefixes are compared.
_PREFIX_LENGTH = 48
_SUBAGENT_ENTRIES = 5  # a subagent's last text can only be one of its last entries


class StreamComparison(NamedTuple):
    missing: list[TextSegment]
    position: int  # whatever is missing can only appear here or later


def compare(session: Session, tail: Sequence[TextSegment], position: int) -> StreamComparison:
    """Find the session's own segments that are not among its stored entries from `position` on.

    Segments and entries are matched in order, and a matched entry is used up, so that two equal
    replies need two entries. The exception is an entry longer than its segment: an agent may store
    several streamed segments as one reply.
    """
    tail = [segment for segment in tail if not segment.subagent]
    if not tail or session.source_id is None:
        return StreamComparison(tail, position)
    rows = _stored_since(session, tail[0].turn_started_at)
    stored = transcript.load(rows.filter(seq__gte=position, kind__in=_TEXT_KINDS))
    missing = []
    for segment in tail:
        if segment.kind is Kind.ERROR:
            if not final_error(session, segment.turn_started_at):
                missing.append(segment)
            continue
        found = next((n for n, each in enumerate(stored) if _matches(each, segment)), None)
        if found is None:
            missing.append(segment)
        elif _may_contain_next(stored[found], segment):
            position, stored = stored[found].row.seq, stored[found:]
        else:
            position, stored = stored[found].row.seq + 1, stored[found + 1 :]
    return StreamComparison(missing, position)


def is_stored_for_subagent(subagent: Session, segment: TextSegment) -> bool:
    """Whether a native subagent's transcript has the last text that it streamed."""
    rows = transcript.rows(subagent).filter(kind__in=_TEXT_KINDS).reverse()[:_SUBAGENT_ENTRIES]
    return any(_has_text(stored, segment) for stored in transcript.load(rows))


def final_error(session: Session, turn_started_at: int) -> str:
    """The error with which the latest turn ends in the store. Codex reports none over ACP."""
    latest = transcript.rows(session).filter(source_id=session.source_id or 0)
    last = latest.exclude(kind__in=(Kind.NOTICE, Kind.CONTEXT)).last()
    if last is None or last.kind != Kind.ERROR or (last.time or 0) < turn_started_at:
        return ""
    return transcript.load([last])[0].entry.text


def _stored_since(session: Session, time: int) -> QuerySet[EntryRow]:
    rows = transcript.rows(session).filter(source_id=session.source_id or 0)
    return rows.filter(time__gte=time - time % 1000)


def _matches(stored: LoadedEntry, segment: TextSegment) -> bool:
    time = stored.row.time or 0
    latest = time if time % 1000 else time + 999  # goose stores whole seconds
    if latest < segment.turn_started_at or time > (segment.next_turn_at or time):
        return False
    if segment.kind is not Kind.PROMPT:
        return _has_text(stored, segment)
    # Agents expand mentions and commands, so a prompt's text need not be the same.
    kind = stored.entry.kind
    return kind is Kind.PROMPT or (kind is Kind.NOTICE and _has_text(stored, segment))


def _has_text(stored: LoadedEntry, segment: TextSegment) -> bool:
    if segment.kind is Kind.THINKING or stored.entry.kind is Kind.PROMPT:
        return False
    text, prefix = (
        _without_spaces(stored.entry.text),
        _without_spaces(segment.text)[:_PREFIX_LENGTH],
    )
    return bool(text) and (prefix in text or prefix.startswith(text))


def _may_contain_next(stored: LoadedEntry, segment: TextSegment) -> bool:
    """Whether the entry may hold the next segment too."""
    is_longer = len(_without_spaces(stored.entry.text)) > len(_without_spaces(segment.text))
    return segment.kind is Kind.REPLY and is_longer


def _without_spaces(text: str) -> str:
    return "".join(text.split())
