"""The browser's time zone, which static/js/times.js names in a cookie."""

from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from django.utils import timezone


def browser_time_zone(cookies: Mapping[str, str]) -> tzinfo:
    try:
        return ZoneInfo(unquote(cookies["tz"]))
    except (KeyError, ValueError, OSError):
        return UTC


def local_time(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds // 1000, timezone.get_current_timezone())
