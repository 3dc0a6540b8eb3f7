"""Where a session's time went."""

from collections import Counter

from django.db.models import F, OuterRef, Subquery

from sessions_app import transcript
from sessions_app.core.entries import Kind
from sessions_app.models import Session
from sessions_app.render.blocks import Block
from sessions_app.render.windows import TranscriptPages

_SHOWN = 5
_SLOW_MS = 2000
_MODEL, _TOOLS, _BETWEEN = "Model", "Tools and subagents", "Between turns"
# A stretch is known by the entry that ends it or, failing that, by the one before it.
_ENDED_BY: dict[int, str] = {
    Kind.REPLY: _MODEL,
    Kind.THINKING: _MODEL,
    Kind.CALL: _MODEL,
    Kind.RESULT: _TOOLS,
    Kind.PROMPT: _BETWEEN,
}
_BEGUN_BY: dict[int, str] = {Kind.PROMPT: _MODEL, Kind.RESULT: _MODEL, Kind.CALL: _TOOLS}


def time_shares(session: Session) -> list[tuple[str, int]]:
    """Milliseconds between the entries, by what was awaited; the most first."""
    rows = transcript.rows(session).filter(seq__gte=session.copied_count)
    shares: Counter[str] = Counter()
    latest = before = 0
    for kind, time in rows.order_by("seq").values_list("kind", "time"):
        if time and latest and time > latest:
            shares[_ENDED_BY.get(kind) or _BEGUN_BY.get(before, _BETWEEN)] += time - latest
        latest, before = max(latest, time or 0), kind
    return shares.most_common()


def slowest_calls(session: Session) -> list[Block]:
    rows = transcript.rows(session)
    answered = Subquery(rows.filter(seq=OuterRef("pair")).values("time")[:1])
    calls = rows.filter(kind=Kind.CALL, seq__gte=session.copied_count)
    slowest = calls.order_by((answered - F("time")).desc(nulls_last=True))[:_SHOWN]
    blocks = TranscriptPages(session).blocks(list(slowest))
    return [block for block in blocks if (block.elapsed or 0) >= _SLOW_MS]
