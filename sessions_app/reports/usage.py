"""Add up model calls by day, agent, model, project and session."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypeVar

from django.db.models import F, Min, Q, Value
from django.utils import timezone

from sessions_app import backend
from sessions_app.models import TOKEN_FIELDS, Session, UsageSum
from sessions_app.reports.periods import Period

DIMENSIONS = ("project", "agent", "model", *(["person"] if backend.team else []))

Key = TypeVar("Key", bound=Hashable)


@dataclass(slots=True)
class UsageTotals:
    calls: int = 0
    unpriced_calls: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    priced_usd: float = 0

    @property
    def tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + cached + self.output_tokens

    @property
    def cost_usd(self) -> float | None:
        """Of the calls that have a price; None if none has."""
        return self.priced_usd if self.calls > self.unpriced_calls else None

    def add(self, other: "UsageTotals") -> None:
        self.calls += other.calls
        self.unpriced_calls += other.unpriced_calls
        self.input_tokens += other.input_tokens
        self.cache_read_tokens += other.cache_read_tokens
        self.cache_write_tokens += other.cache_write_tokens
        self.output_tokens += other.output_tokens
        self.priced_usd += other.priced_usd


@dataclass(slots=True)
class UsageLine:
    """What one tree of sessions spent with one agent and model within a quarter of an hour."""

    day: date
    agent: str
    model: str
    project: str  # its path, since two projects may share a name
    project_name: str
    root_id: str
    spend: UsageTotals
    person: str = ""  # only on a team server


Measure = Callable[[UsageTotals], float]
MEASURES: dict[str, Measure] = {
    "cost": lambda spend: spend.priced_usd,
    "tokens": lambda spend: spend.tokens,
}


def usage_lines(period: Period, only: Mapping[str, str]) -> list[UsageLine]:
    """`only` holds dimensions and the value that each must have. A project may go by its name."""
    sums = UsageSum.objects.filter(time__range=period.milliseconds())
    if "person" in only:
        sums = sums.filter(Q(("session__owner", only["person"])))
    if "agent" in only:
        sums = sums.filter(session__agent=only["agent"])
    if "model" in only:
        sums = sums.filter(model=only["model"])
    if "project" in only:
        project = only["project"]
        sums = sums.filter(Q(session__project_path=project) | Q(session__project=project))
    rows = sums.values_list(
        *("time", "model", "session__agent", "session__project_path", "session__project"),
        *("session__root__id", F("session__owner") if backend.team else Value("")),
        *("calls", "unpriced_calls", *TOKEN_FIELDS, "priced_usd"),
    )
    zone, lines = timezone.get_current_timezone(), []
    for time, model, agent, path, name, root_id, person, *figures in rows:
        day, spend = datetime.fromtimestamp(time / 1000, zone).date(), UsageTotals(*figures)
        lines.append(UsageLine(day, agent, model, path, name, root_id, spend, person))
    return lines


def by_first_use(dimension: str) -> list[str]:
    """All the agents, models or projects that there ever were, oldest first."""
    field = {"project": "project_path", "person": "owner"}.get(dimension, dimension)
    table, start = (UsageSum, "time") if dimension == "model" else (Session, "started_at")
    uses = table._default_manager.values_list(field).annotate(first=Min(start))
    return [value for value, _ in uses.order_by("first", field)]


def total(lines: Iterable[UsageLine]) -> UsageTotals:
    spend = UsageTotals()
    for line in lines:
        spend.add(line.spend)
    return spend


def totals_by(
    lines: Iterable[UsageLine], key: Callable[[UsageLine], Key]
) -> dict[Key, UsageTotals]:
    totals: dict[Key, UsageTotals] = defaultdict(UsageTotals)
    for line in lines:
        totals[key(line)].add(line.spend)
    return dict(totals)


def ranked(totals: Mapping[Key, UsageTotals], measure: Measure) -> list[tuple[Key, UsageTotals]]:
    """Largest first. Tokens decide among the unpriced."""
    return sorted(totals.items(), key=lambda pair: (-measure(pair[1]), -pair[1].tokens))
