"""A short summary of a session, for its child or for an agent that cannot reload it."""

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
    """The session's task and its latest messages. Reads the index."""
    rows = transcript.rows(session).filter(kind__in=list(_SPEAKERS))
    latest = list(rows.reverse()[:_RECENT_MESSAGES])[::-1]
    first = rows.filter(kind=Kind.PROMPT).first()
    loaded = transcript.load(latest if first is None or first in latest else [first, *latest])
    texts = [(each.entry.kind, each.entry.text) for each in loaded]
    in_flight = stream_matching.compare(session, tail, tail_position).missing
    texts += [(each.kind, each.text) for each in in_flight if each.kind in _SPEAKERS]
    if not texts:
        return ""
    (_, first_text), *rest = texts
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


def variables(values: Mapping[str, str]) -> str:
    lines = "\n".join(f"{name} = {value}" for name, value in values.items())
    return f"Variables:\n{textwrap.indent(lines, '  ')}" if values else ""


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"
