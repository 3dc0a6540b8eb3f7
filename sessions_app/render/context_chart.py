"""The size of a session's context, request by request."""

from typing import NamedTuple

from django.db.models import F

from sessions_app.models import Session

WIDTH, HEIGHT = 240, 44  # of the SVG's viewBox
_MAX_POINTS = 120


class ContextChart(NamedTuple):
    points: str  # for a polyline
    peak: int
    start: int
    end: int


def context_chart(session: Session) -> ContextChart | None:
    """The top of the chart is the limit where that is known, else the peak."""
    if session.source_id is None:
        return None  # a journal has only each turn's sum
    size = F("input_tokens") + F("cache_read_tokens") + F("cache_write_tokens")
    calls = session.model_calls.filter(outside_context=False).annotate(size=size).filter(size__gt=0)
    readings = list(calls.order_by("time", "id").values_list("time", "size"))
    if len(readings) < 2:
        return None
    sizes = [tokens for _, tokens in readings]
    step = -(-len(sizes) // _MAX_POINTS)
    shown = [max(sizes[n : n + step]) for n in range(0, len(sizes), step)]
    top = max(*shown, session.context_limit or 0)
    points = " ".join(
        f"{n * WIDTH / (len(shown) - 1):.1f},{HEIGHT * (1 - tokens / top):.1f}"
        for n, tokens in enumerate(shown)
    )
    return ContextChart(points, max(sizes), readings[0][0], readings[-1][0])
