"""The options --since and --until, which mean days in the user's time zone."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from sessions_app.core.errors import UserError

if TYPE_CHECKING:
    from sessions_app.reports.periods import Period

_FORMS = "2026-03-31, today, yesterday, 7d or 2w"


def add_period(parser: ArgumentParser) -> None:
    parser.add_argument("--since", metavar="DATE", help=f"from this day on: {_FORMS}")
    parser.add_argument("--until", metavar="DATE", help="up to and including this day")


def local_zone() -> tzinfo:
    """The C library cannot be asked, since Django has set it to UTC."""
    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    with suppress(KeyError, ValueError, OSError):
        if not name.startswith("/"):
            return ZoneInfo(name)
        with Path(name).open("rb") as file:
            return ZoneInfo.from_file(file)
    return UTC


@contextmanager
def requested_days(options: Namespace) -> Iterator["Period"]:
    """The period that the options name. Inside the block, days are the user's."""
    from django.utils import timezone

    from sessions_app.reports.periods import Period

    with timezone.override(local_zone()):
        first, last = _day("--since", options.since), _day("--until", options.until)
        if first and last and first > last:
            raise UserError(f"--since {first} is after --until {last}.")
        yield Period("custom", "Chosen days", first, last)


def _day(option: str, given: str | None) -> date | None:
    from sessions_app.render.time_zone import local_time
    from sessions_app.search.query import parse_moment

    if given is None:
        return None
    with suppress(ValueError, OverflowError):
        if (moment := parse_moment(given)) is not None:
            return local_time(moment).date()
    raise UserError(f"{option} takes a day such as {_FORMS}, not {given!r}.")
