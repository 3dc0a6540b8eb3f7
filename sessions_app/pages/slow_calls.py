"""Where a session's time went."""

from django.db.models import F, OuterRef, Subquery

from sessions_app import transcript
from sessions_app.models import Session
from sessions_app.pages.blocks import Block
from sessions_app.pages.windows import Windows
from sessions_app.stores.entries import Kind

_SHOWN = 5
_SLOW_MS = 2000


def slowest_calls(session: Session) -> list[Block]:
    rows = transcript.rows(session)
    answered = Subquery(rows.filter(seq=OuterRef("pair")).values("time")[:1])
    calls = rows.filter(kind=Kind.CALL, seq__gte=session.copied_count)
    slowest = calls.annotate(elapsed=answered - F("time")).order_by("-elapsed")[:_SHOWN]
    blocks = Windows(session).blocks(list(slowest))
    return [block for block in blocks if (block.elapsed or 0) >= _SLOW_MS]
