"""Addresses for long lists and for commands, where Django's `reverse` alone is too slow."""

from functools import cache
from urllib.parse import quote

from django.urls import path, reverse
from django.views.defaults import page_not_found

SESSION_ROUTE = "sessions/<str:reference>/"

# A URLconf that is only ever reversed. The real one would make a command load every view.
urlpatterns = [path(SESSION_ROUTE, page_not_found, name="session")]

_PLACEHOLDER = "9876543210"  # fits a route's str and int parameters alike


def session_url(session_id: str) -> str:
    return cached_reverse("session", session_id, urlconf=__name__)


def entry_url(session_id: str, seq: int) -> str:
    """The session's page, opened at one entry."""
    return f"{session_url(session_id)}?at={seq}#e{seq}"


def cached_reverse(name: str, *args: str | int, urlconf: str | None = None) -> str:
    """Like `reverse(name, args=args)`, but each route is looked up only once."""
    return _format_string(name, len(args), urlconf).format(*(quote(str(arg), "") for arg in args))


@cache
def _format_string(name: str, argument_count: int, urlconf: str | None) -> str:
    return reverse(name, urlconf, [_PLACEHOLDER] * argument_count).replace(_PLACEHOLDER, "{}")
