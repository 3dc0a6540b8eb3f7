"""Usage as the API and the command print it."""

from operator import attrgetter
from typing import Literal

from sessions_app.core.entries import Json
from sessions_app.models import TOKEN_FIELDS
from sessions_app.reports.usage import (
    MEASURES,
    UsageLine,
    UsageTotals,
    ranked,
    totals_by,
)

Grouping = Literal["day", "project", "agent", "model"]


def usage_rows(lines: list[UsageLine], by: Grouping) -> list[Json]:
    """Days come in order; anything else by its cost, the largest first."""
    totals = totals_by(lines, attrgetter(by))
    groups = sorted(totals.items()) if by == "day" else ranked(totals, MEASURES["cost"])
    if by != "project":
        return [{by: str(value), **totals_json(spend)} for value, spend in groups]
    names = {line.project: line.project_name for line in lines}
    return [
        {"project": names[path], "project_path": path, **totals_json(spend)}
        for path, spend in groups
    ]


def totals_json(spend: UsageTotals) -> Json:
    names = ("calls", *TOKEN_FIELDS, "cost_usd", "unpriced_calls")
    return {name: getattr(spend, name) for name in names}
