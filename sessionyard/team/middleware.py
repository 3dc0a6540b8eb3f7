"""Every view needs a member, unless it is marked `login_not_required`, and reads as that member."""

import logging
from collections.abc import Callable
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import RequestDataTooBig
from django.db import DataError, Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.utils.cache import add_never_cache_headers

from sessionyard.failures import failure, is_api_request
from team_app.server import people
from team_app.server.visibility import visible_to

logger = logging.getLogger(__name__)


class MembersOnly:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        token = people.bearer_token(request.headers.get("Authorization", ""))
        try:
            user = None if request.path == reverse("health") else people.identify(request, token)
        except Error as error:
            return _no_database(request, error)
        request.user = user or AnonymousUser()
        # No browser adds a token by itself, so such a request cannot be forged.
        request._dont_enforce_csrf_checks = bool(user and token)  # type: ignore[attr-defined]
        with visible_to(user.id if user else None):
            response = self._get_response(request)
        add_never_cache_headers(response)  # Back must not show what is no longer shared
        return response

    def process_view(self, request: HttpRequest, view: Any, *_: object) -> HttpResponse | None:
        if request.user.is_authenticated or not getattr(view, "login_required", True):
            return None
        if request.method == "GET" and not (is_api_request(request) or request.htmx):  # type: ignore[attr-defined]
            return redirect_to_login(request.get_full_path())
        message = "Sign in, or send a token from `sessionyard team token` as Authorization: Bearer."
        response = _plain(request, 401, message)
        response["WWW-Authenticate"] = "Bearer"
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, DataError):
            return failure(request, 400, "The request holds a value that cannot be stored.")
        if isinstance(error, RequestDataTooBig):
            return bad_request(request, error)
        return _no_database(request, error) if isinstance(error, Error) else None


def _plain(request: HttpRequest, status: int, message: str) -> HttpResponse:
    """Not as a page, whose frame may need a member and the database."""
    if is_api_request(request):
        return JsonResponse({"error": message}, status=status)
    return HttpResponse(message, "text/plain; charset=utf-8", status)


def _no_database(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.warning("A request failed in the database: %s", str(error).partition("\n")[0])
    return _plain(request, 503, "The server's database did not answer. Try again shortly.")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig):
        return _plain(request, 413, "The request is larger than the limit of 2 MB.")
    return _plain(request, 400, "The request is malformed, or is not for SESSIONYARD_URL's host.")


def server_error(request: HttpRequest) -> HttpResponse:
    return _plain(request, 500, "Internal error. The server's log has the details.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _plain(request, 403, f"The page is out of date; reload it. ({reason})")
