from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from sessions_app.render.time_zone import browser_time_zone
from sessionyard.failures import explain


class RequestSettings(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        if getattr(request, "scope", {}).get("by_bearer"):
            # No browser adds that header by itself, so the request cannot be forged.
            request._dont_enforce_csrf_checks = True  # type: ignore[attr-defined]
        timezone.activate(browser_time_zone(request.COOKIES))

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return explain(request, error)
