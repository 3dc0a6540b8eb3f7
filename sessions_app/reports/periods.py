"""The stretch of days that the Usage page covers."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.utils import timezone

from sessions_app.core.errors import UserError


@dataclass(frozen=True)
class Period:
    """Whole days in the current time zone, both ends included. None leaves an end open."""

    name: str
    label: str
    first: date | None = None
    last: date | None = None

    def milliseconds(self) -> tuple[int, int]:
        zone = timezone.get_current_timezone()
        start = datetime.combine(self.first or date.min, time.min, zone)
        last_second = datetime.combine(self.last or date.max, time(23, 59, 59, fold=1), zone)
        return int(start.timestamp()) * 1000, int(last_second.timestamp()) * 1000 + 999


def named_periods(today: date) -> list[Period]:
    """Weeks begin on Monday."""
    day = timedelta(days=1)
    monday = today - today.weekday() * day
    month = today.replace(day=1)
    return [
        Period("today", "Today", today, today),
        Period("7-days", "7 days", today - 6 * day, today),
        Period("30-days", "30 days", today - 29 * day, today),
        Period("this-week", "This week", monday, today),
        Period("last-week", "Last week", monday - 7 * day, monday - day),
        Period("this-month", "This month", month, today),
        Period("last-month", "Last month", (month - day).replace(day=1), month - day),
        Period("all", "All time"),
    ]


def requested_period(parameters: Mapping[str, str], today: date, default: str) -> Period:
    first, last = _day(parameters, "from"), _day(parameters, "to")
    if first and last and first > last:
        raise UserError(f"The period starts on {first}, which is after its end on {last}")
    if first or last:
        return Period("custom", "Chosen days", first, last)
    choices = {period.name: period for period in named_periods(today)}
    name = parameters.get("range") or default
    if name not in choices:
        raise UserError(f"Unknown range {name!r}; the choices are {', '.join(choices)}")
    return choices[name]


def _day(parameters: Mapping[str, str], name: str) -> date | None:
    text = parameters.get(name, "").strip()
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise UserError(f"{name}={text!r} is not a date such as 2026-03-31") from None
