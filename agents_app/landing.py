"""Tells which text that came over ACP has landed in the transcript from the agent's store."""

from collections.abc import Sequence
from dataclasses import dataclass

from sessions_app import transcript
from sessions_app.models import Session
from sessions_app.stores.entries import Kind
from sessions_app.stores.journal.state import Segment
from sessions_app.transcript import Loaded

_SPOKEN = (Kind.PROMPT, Kind.REPLY, Kind.ERROR, Kind.NOTICE)
# A stopped reply is stored shorter or longer than it was streamed, so only openings are compared.
_OPENING = 48


@dataclass(frozen=True)
class Comparison:
    missing: list[Segment]
    position: int  # whatever is missing will land here or later


def compare(session: Session, tail: Sequence[Segment], position: int) -> Comparison:
    """Match the tail, in order, with the session's entries from `position` on."""
    if not tail:
        return Comparison([], position)
    stored = transcript.load(transcript.rows(session).filter(seq__gte=position, kind__in=_SPOKEN))
    missing = []
    for segment in tail:
        found = next((n for n, each in enumerate(stored) if _holds(each, segment)), None)
        if found is None:
            missing.append(segment)
        elif _goes_on(stored[found], segment):
            position, stored = stored[found].row.seq, stored[found:]
        else:
            position, stored = stored[found].row.seq + 1, stored[found + 1 :]
    return Comparison(missing, position)


def _holds(stored: Loaded, segment: Segment) -> bool:
    if segment.kind is Kind.THINKING:
        return False
    if stored.entry.kind is Kind.PROMPT:
        # Agents expand mentions and commands, so a prompt's text need not be the same.
        return segment.kind is Kind.PROMPT
    if segment.kind is Kind.PROMPT and stored.entry.kind is not Kind.NOTICE:
        return False
    text, opening = _squeezed(stored.entry.text), _squeezed(segment.text)[:_OPENING]
    return bool(text) and (opening in text or opening.startswith(text))


def _goes_on(stored: Loaded, segment: Segment) -> bool:
    """Whether the entry may hold the next segment too."""
    return segment.kind is Kind.REPLY and len(_squeezed(stored.entry.text)) > len(
        _squeezed(segment.text)
    )


def _squeezed(text: str) -> str:
    return "".join(text.split())


def closing_error(session: Session, position: int) -> str:
    """Codex ends a turn normally when its model fails; only its store tells."""
    said = transcript.rows(session).filter(seq__gte=position)
    last = said.exclude(kind__in=(Kind.NOTICE, Kind.CONTEXT)).last()
    return transcript.load([last])[0].entry.text if last and last.kind == Kind.ERROR else ""
