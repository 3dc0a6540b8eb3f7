"""Limit the tries at a password or a code, across all web processes."""

from datetime import datetime, timedelta

from django.db.models import Count
from django.utils import timezone

from sessions_app.core.errors import UserError
from team_app.models import Attempt
from team_app.server.tokens import digest

WINDOW_MINUTES = 15
_PER_NAME_AND_ADDRESS = 5
_PER_ADDRESS = 30
_PER_NAME = 50  # higher, so that one stranger cannot lock a member out


class TooManyAttempts(UserError):
    status = 429


def begin(address: str, name: str) -> list[int]:
    """Count a try before it is checked, so that parallel tries cannot pass the limit together.

    Pass the result to `succeed` if the try was right.
    """
    limits = {digest(f"address {address}"): _PER_ADDRESS}
    if name:
        limits[digest(f"both {address} {name.casefold()}")] = _PER_NAME_AND_ADDRESS
        limits[digest(f"name {name.casefold()}")] = _PER_NAME
    counted = [each.pk for each in Attempt.objects.bulk_create(Attempt(key=key) for key in limits)]
    recent = Attempt.objects.filter(key__in=limits, time__gt=_window_start())
    if any(count > limits[key] for key, count in recent.values_list("key").annotate(Count("id"))):
        succeed(counted)  # it was never checked, and must not use up the name's own limit
        raise TooManyAttempts(f"Too many failed attempts. Try again in {WINDOW_MINUTES} minutes.")
    return counted


def succeed(counted: list[int]) -> None:
    Attempt.objects.filter(id__in=counted).delete()


def prune() -> None:
    Attempt.objects.filter(time__lte=_window_start()).delete()


def _window_start() -> datetime:
    return timezone.now() - timedelta(minutes=WINDOW_MINUTES)
