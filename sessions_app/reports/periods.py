"""The range of days that the Usage page covers."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django import forms
from django.utils import timezone

from sessions_app.core.errors import UserError
from sessions_app.http import Form, one_message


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


class PeriodForm(Form):
    def __init__(self, parameters: Mapping[str, str]) -> None:
        super().__init__(parameters)
        for name in ("from", "to"):  # `from` cannot be an attribute
            self.fields[name] = forms.DateField(
                required=False,
                input_formats=["%Y-%m-%d"],
                error_messages=one_message(f"“{name}” is not a date such as 2026-03-31."),
            )


def requested_period(parameters: Mapping[str, str], today: date, default: str) -> Period:
    days = PeriodForm(parameters).validated().cleaned_data
    first, last = days["from"], days["to"]
    if first and last and first > last:
        raise UserError(f"The period starts on {first}, which is after its end on {last}")
    if first or last:
        return Period("custom", "Chosen days", first, last)
    choices = {period.name: period for period in named_periods(today)}
    name = parameters.get("range") or default
    if name not in choices:
        raise UserError(f"Unknown range {name!r}; the choices are {', '.join(choices)}")
    return choices[name]
