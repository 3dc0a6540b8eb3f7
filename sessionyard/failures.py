"""Answer a refused or failed request in the form that its caller reads."""

import errno

from django.core.exceptions import RequestDataTooBig
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from sessions_app.core.errors import UserError
from sessions_app.indexing.service import indexer


def is_api_request(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")


def failure(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if is_api_request(request):
        return JsonResponse({"error": message}, status=status)
    if getattr(request, "htmx", False):
        return HttpResponse(message, "text/plain; charset=utf-8", status)
    return render(request, "error.html", {"status": status, "message": message}, status=status)


def explain(request: HttpRequest, error: Exception) -> HttpResponse | None:
    """The answer to an error that is not a bug; None for one that is."""
    if isinstance(error, UserError):
        return failure(request, error.status, str(error))
    if isinstance(error, RequestDataTooBig):
        return bad_request(request, error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return failure(request, 507, f"Nothing can be saved: {error.strerror}.")
    if isinstance(error, DatabaseError):
        indexer.check_cache()
        # Not as a page, whose frame may need the index too.
        message = f"The index cannot be read ({error}). It is being checked; try again shortly."
        if is_api_request(request):
            return failure(request, 503, message)
        return HttpResponse(message, "text/plain; charset=utf-8", 503, headers={"Refresh": "2"})
    return None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig):
        return failure(request, 413, "The request is larger than the limit of 64 MB.")
    return failure(request, 400, "The request is malformed.")


def method_not_allowed(request: HttpRequest, refusal: HttpResponse) -> HttpResponse:
    allowed = sorted(set(refusal["Allow"].split(", ")) - {"HEAD"})
    message = f"{request.method} is not allowed here; use {' or '.join(allowed)}."
    response = failure(request, 405, message)
    response["Allow"] = ", ".join(allowed)
    return response


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, 404, "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    return failure(
        request, 500, "Internal error. The terminal that runs Sessionyard has the details."
    )


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return failure(request, 403, f"The page is out of date; reload it. ({reason})")
