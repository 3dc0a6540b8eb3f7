"""Have the database group by the days of the current time zone, which SQLite does not know."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta

from django.db.models import BigIntegerField, Case, F, Value, When
from django.db.models.expressions import Combinable
from django.utils import timezone

from sessions_app.models import UsageSum
from sessions_app.reports.periods import Period

_DAY_MS = 86_400_000
_EPOCH_MS = date(1970, 1, 1).toordinal() * _DAY_MS  # added, so that day numbers are ordinals
_MOST_DAYS_LISTED = 400
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (2, 9999))


def local_day(period: Period) -> Combinable:
    """The day of a UsageSum within the period, as a date's ordinal."""
    offsets: list[tuple[int, int]] = []  # each with the time from which it holds
    for time in _times_to_check(_utc_days(period)):
        offset = _offset(time)
        if not offsets or offset != offsets[-1][1]:
            offsets.append((time, offset))
    changes = [When(time__gte=time, then=Value(offset)) for time, offset in offsets[:0:-1]]
    first = Value(offsets[0][1] if offsets else 0)
    shift = Case(*changes, default=first, output_field=BigIntegerField())
    return (F("time") + shift + _EPOCH_MS) / _DAY_MS


def _utc_days(period: Period) -> Iterable[int]:
    """Of a long period, which may have no end, only those with usage."""
    first, last = ((time + _EPOCH_MS) // _DAY_MS for time in period.milliseconds())
    if last - first < _MOST_DAYS_LISTED:
        return range(first, last + 1)
    sums = UsageSum.objects.filter(time__range=period.milliseconds())
    return sorted(sums.values_list((F("time") + _EPOCH_MS) / _DAY_MS, flat=True).distinct())


def _times_to_check(days: Iterable[int]) -> Iterator[int]:
    """The start of each day, or all its quarter hours if the clocks change on it."""
    for day in days:
        start = day * _DAY_MS - _EPOCH_MS
        quarters = range(start, start + _DAY_MS, UsageSum.SPAN_MS)
        yield from quarters if _offset(start) != _offset(quarters[-1]) else [start]


def _offset(time: int) -> int:
    # Python cannot convert a time on the first or last day of its calendar to every zone.
    seconds = min(max(time // 1000, _EARLIEST), _LATEST)
    local = datetime.fromtimestamp(seconds, timezone.get_current_timezone())
    return (local.utcoffset() or timedelta()) // timedelta(milliseconds=1)
