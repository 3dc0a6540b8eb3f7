from contextlib import suppress
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from sessionyard.failures import explain


class RequestSettings(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        if getattr(request, "scope", {}).get("by_bearer"):
            # No browser adds that header by itself, so the request cannot be forged.
            request._dont_enforce_csrf_checks = True  # type: ignore[attr-defined]
        timezone.deactivate()
        with suppress(KeyError, ValueError, OSError, ZoneInfoNotFoundError):
            timezone.activate(ZoneInfo(request.COOKIES["tz"].replace("%2F", "/")))

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return explain(request, error)
