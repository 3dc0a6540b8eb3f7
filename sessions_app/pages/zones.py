"""The reader's time zone, which static/js/times.js names in a cookie."""

from collections.abc import Mapping
from datetime import UTC, tzinfo
from urllib.parse import unquote
from zoneinfo import ZoneInfo


def reader_zone(cookies: Mapping[str, str]) -> tzinfo:
    try:
        return ZoneInfo(unquote(cookies["tz"]))
    except (KeyError, ValueError, OSError):
        return UTC
