"""The Usage page and its CSV."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from operator import attrgetter

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import urlencode
from django.views.decorators.http import require_safe

from sessions_app import backend
from sessions_app.core import paths
from sessions_app.core.errors import UserError
from sessions_app.models import ModelCall, Session
from sessions_app.readers.registry import agent_label
from sessions_app.reports.chart import stacked_bars
from sessions_app.reports.periods import named_periods, requested_period
from sessions_app.reports.usage import (
    DIMENSIONS,
    MEASURES,
    Measure,
    UsageLine,
    UsageTotals,
    by_first_use,
    largest_trees,
    over_all_days,
    ranked,
    total,
    totals_by,
    usage_lines,
)
from sessions_app.reports.usage_csv import usage_csv

LARGEST_SESSIONS = 10


@dataclass
class UsageShare:
    """One agent's, model's or project's part of the whole."""

    value: str
    label: str
    spend: UsageTotals
    percent: float
    url: str  # the page with only this part


@require_safe
def usage_page(request: HttpRequest) -> HttpResponse:
    today = timezone.localdate()
    period, only = requested_period(request.GET, today, "30-days"), _filters(request)
    shown, by = _choice(request, "show", MEASURES), _choice(request, "by", DIMENSIONS)
    measure = MEASURES[shown]
    lines = usage_lines(period, only)
    overall = over_all_days(lines)
    labels = _labels(overall)
    context = {
        "periods": named_periods(today),
        "period": period,
        "csv_range": None if period.name == "custom" else period.name,
        "has_usage": bool(lines) or ModelCall.objects.exists(),
        "first": period.first,
        "last": period.last,
        "only": {name: labels[name].get(value, value) for name, value in only.items()},
        "measures": MEASURES,
        "shown": shown,
        "by": by,
        "dimensions": DIMENSIONS,
        "config_path": "each machine's sessionyard.toml" if backend.team else paths.config(),
    }
    if lines:
        days = sorted(totals_by(lines, attrgetter("day")).items(), reverse=True)
        earliest, latest = days[-1][0], days[0][0]
        first, last = period.first or earliest, period.last or latest
        first_use_order = {
            labels[by][value]: number
            for number, value in enumerate(by_first_use(by))
            if value in labels[by]
        }
        chart = stacked_bars(
            lines, first, last, lambda line: labels[by][getattr(line, by)], measure, first_use_order
        )
        largest, session_count = largest_trees(period, only, shown, LARGEST_SESSIONS)
        context |= {
            "first": first,
            "last": last,
            "total": total(overall),
            "chart": chart,
            "shares": {
                each: _shares(request, overall, each, labels[each], measure) for each in DIMENSIONS
            },
            "days": days,
            "session_count": session_count,
            "sessions": _with_roots(largest),
            "unpriced": sorted(
                {labels["model"][line.model] for line in overall if line.spend.unpriced_calls}
            ),
        }
    return render(request, "reports/usage.html", context)


@require_safe
def usage_download(request: HttpRequest) -> HttpResponse:
    period = requested_period(request.GET, timezone.localdate(), "all")
    sheet = usage_csv(usage_lines(period, _filters(request)))
    days = "-to-".join(str(day) for day in (period.first, period.last) if day) or "all"
    disposition = f'attachment; filename="sessionyard-usage-{days}.csv"'
    return HttpResponse(
        sheet, content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition}
    )


def _filters(request: HttpRequest) -> dict[str, str]:
    """An empty value counts: it picks the calls whose model or project is not known."""
    return {name: request.GET.get(name, "") for name in DIMENSIONS if name in request.GET}


def _choice(request: HttpRequest, name: str, choices: Collection[str]) -> str:
    chosen = request.GET.get(name) or next(iter(choices))
    if chosen not in choices:
        raise UserError(f"Unknown {name}={chosen!r}; the choices are {', '.join(choices)}")
    return chosen


def _labels(lines: list[UsageLine]) -> dict[str, dict[str, str]]:
    """For each dimension, what to call its values. Projects that share a name go by their paths."""
    projects = {line.project: line.project_name for line in lines}
    uses = Counter(projects.values())
    return {
        "agent": {agent: agent_label(agent) for agent in {line.agent for line in lines}},
        "model": {line.model: line.model or "Model not recorded" for line in lines},
        "person": {line.person: line.person for line in lines},
        "project": {
            path: (name if uses[name] == 1 else path) or "No project"
            for path, name in projects.items()
        },
    }


def _shares(
    request: HttpRequest,
    lines: list[UsageLine],
    dimension: str,
    labels: dict[str, str],
    measure: Measure,
) -> list[UsageShare]:
    parts = ranked(totals_by(lines, attrgetter(dimension)), measure)
    whole = sum(measure(spend) for _, spend in parts) or 1
    return [
        UsageShare(
            value,
            labels[value],
            spend,
            100 * measure(spend) / whole,
            f"?{urlencode(request.GET.dict() | {dimension: value})}",
        )
        for value, spend in parts
    ]


def _with_roots(largest: dict[str, UsageTotals]) -> list[tuple[Session, UsageTotals]]:
    shown = Session.objects.filter(visible=True).only("id", "title", "project")
    roots = shown.in_bulk(largest, field_name="id")
    return [(roots[root], spend) for root, spend in largest.items() if root in roots]
