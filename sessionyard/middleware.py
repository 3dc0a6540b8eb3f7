from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from sessions_app.render.time_zone import browser_time_zone
from sessionyard.failures import explain, is_api_request, method_not_allowed


class RequestSettings(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        if getattr(request, "scope", {}).get("by_bearer"):
            # No browser adds that header by itself, so the request cannot be forged.
            request._dont_enforce_csrf_checks = True  # type: ignore[attr-defined]
        if request.method == "HEAD" and is_api_request(request):
            request.method = "GET"  # ninja has no HEAD of its own; the server drops the body
        timezone.activate(browser_time_zone(request.COOKIES))


class ErrorResponses(MiddlewareMixin):
    """Gives expected errors a message that names their cause."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        return method_not_allowed(request, response) if response.status_code == 405 else response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return explain(request, error)
