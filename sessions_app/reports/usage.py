"""Add up model calls by day, agent, model, project and session."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import reduce
from operator import add, attrgetter
from typing import TypeVar

from django.db.models import Count, F, Min, Q, QuerySet, Sum, Window

from sessions_app import backend
from sessions_app.models import TOKEN_FIELDS, Session, UsageSum
from sessions_app.reports.local_days import local_day
from sessions_app.reports.periods import Period

DIMENSIONS = ("project", "agent", "model", *(["person"] if backend.team else []))

_FIGURES = ("calls", "unpriced_calls", *TOKEN_FIELDS, "priced_usd")  # as in UsageTotals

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
    """What was spent on one project with one agent and model in a day."""

    day: date
    agent: str
    model: str
    project: str  # its path, since two projects may share a name
    project_name: str
    spend: UsageTotals
    person: str = ""  # only on a team server


Measure = Callable[[UsageTotals], float]
MEASURES: dict[str, Measure] = {
    "cost": lambda spend: spend.priced_usd,
    "tokens": lambda spend: spend.tokens,
}


def usage_lines(period: Period, only: Mapping[str, str]) -> list[UsageLine]:
    """`only` holds dimensions and the value that each must have. A project may go by its name."""
    names = ["session__project_path", "session__project", "model", "session__agent"]
    names += ["session__owner"] if backend.team else []
    groups = _sums(period, only).values_list(local_day(period), *names).annotate(**_totals())
    lines = []
    for row in groups:
        day, path, name, model, agent, *person = row[: -len(_FIGURES)]
        spend = UsageTotals(*row[-len(_FIGURES) :])
        lines.append(UsageLine(date.fromordinal(day), agent, model, path, name, spend, *person))
    return lines


def largest_trees(
    period: Period, only: Mapping[str, str], measure: str, count: int
) -> tuple[dict[str, UsageTotals], int]:
    """The trees of sessions that spent the most, by their roots; and how many there are in all."""
    tokens = reduce(add, (F(f"total_{name}") for name in TOKEN_FIELDS)).desc()
    order = {"cost": [F("total_priced_usd").desc(), tokens], "tokens": [tokens]}[measure]
    trees = _sums(period, only).values_list("session__root__id").annotate(**_totals())
    rows = trees.annotate(trees=Window(Count("*"))).order_by(*order, "session__root__id")[:count]
    largest = {root: UsageTotals(*figures) for root, *figures, _ in rows}
    return largest, rows[0][-1] if rows else 0


def _totals() -> dict[str, Sum]:
    return {f"total_{name}": Sum(name) for name in _FIGURES}


def _sums(period: Period, only: Mapping[str, str]) -> QuerySet[UsageSum]:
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
    return sums


def by_first_use(dimension: str) -> list[str]:
    """All the agents, models or projects that there ever were, oldest first."""
    field = {"project": "project_path", "person": "owner"}.get(dimension, dimension)
    if dimension == "model":
        uses = UsageSum.objects.values(field).annotate(first=Min("time"))
    else:  # grouped in the order of an index, so that the sessions need no sorting
        groups = Session.objects.values("project", "project_path", field)
        uses = groups.annotate(first=Min("started_at"))
    return list(dict.fromkeys(use[field] for use in uses.order_by("first", field)))


def over_all_days(lines: Iterable[UsageLine]) -> list[UsageLine]:
    """The same usage in far fewer lines, for sums in which the day plays no part."""
    totals = totals_by(lines, attrgetter("agent", "model", "project", "project_name", "person"))
    return [
        UsageLine(date.min, agent, model, path, name, spend, person)
        for (agent, model, path, name, person), spend in totals.items()
    ]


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
