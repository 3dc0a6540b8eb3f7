"""A bounded copy of what a session knows, for a child or for an agent that cannot reload it."""

import textwrap
from collections.abc import Mapping, Sequence

from agents_app.actions import stream_matching
from sessions_app import transcript
from sessions_app.core.entries import Kind
from sessions_app.journal.state import TextSegment
from sessions_app.models import Session

_TASK_CHARACTERS = 4000
_MESSAGE_CHARACTERS = 2000
_RECENT_CHARACTERS = 10_000
_RECENT_MESSAGES = 20
_SPEAKERS = {Kind.PROMPT: "User", Kind.REPLY: "Agent"}


def conversation(session: Session, tail: Sequence[TextSegment] = (), tail_position: int = 0) -> str:
    """Its task and its latest messages. Reads the index."""
    spoken = transcript.rows(session).filter(kind__in=list(_SPEAKERS))
    latest = list(spoken.reverse()[:_RECENT_MESSAGES])[::-1]
    first = spoken.filter(kind=Kind.PROMPT).first()
    loaded = transcript.load(latest if first is None or first in latest else [first, *latest])
    said = [(each.entry.kind, each.entry.text) for each in loaded]
    in_flight = stream_matching.compare(session, tail, tail_position).missing
    said += [(each.kind, each.text) for each in in_flight if each.kind in _SPEAKERS]
    if not said:
        return ""
    (_, first_text), *rest = said
    recent: list[str] = []
    for kind, text in reversed(rest):
        line = f"{_SPEAKERS[kind]}: {_clipped(text, _MESSAGE_CHARACTERS)}"
        if sum(map(len, recent)) + len(line) > _RECENT_CHARACTERS:
            break
        recent.insert(0, line)
    parts = [f"Its task:\n{task(first_text)}"]
    return "\n\n".join([*parts, "Its recent conversation:", *recent] if recent else parts)


def task(prompt: str) -> str:
    return _clipped(prompt, _TASK_CHARACTERS)


def variables(named: Mapping[str, str]) -> str:
    lines = "\n".join(f"{name} = {value}" for name, value in named.items())
    return f"Variables:\n{textwrap.indent(lines, '  ')}" if named else ""


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"
