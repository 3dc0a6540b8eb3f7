"""The routes that a machine calls, with a code or its own credential, and the health check."""

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from sessions_app.core.errors import UserError
from team_app import protocol
from team_app.server import events, machines, people, removal, throttle
from team_app.server.wake_up import wake_up


@csrf_exempt
@login_not_required
@require_POST
def join(request: HttpRequest) -> HttpResponse:
    protocol.check_version(request.GET.get("version", ""))
    try:
        wanted = msgspec.json.decode(request.body, type=protocol.JoinRequest)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise UserError(f"The request to join is malformed: {error}") from None
    attempt = throttle.begin(request.META["REMOTE_ADDR"], "")
    joined = machines.join(wanted)
    throttle.succeed(attempt)
    return JsonResponse(msgspec.to_builtins(joined))


@csrf_exempt
@login_not_required
@require_POST
def leave(request: HttpRequest) -> HttpResponse:
    credential = people.bearer_token(request.headers.get("Authorization", ""))
    if (machine := machines.with_credential(credential)) is None:
        raise machines.Unauthorized("The server does not know this machine, or has revoked it.")
    removal.remove_machine(machine.id)
    return JsonResponse({})


@login_not_required
@require_safe
def health(request: HttpRequest) -> HttpResponse:
    """Without Redis the server still works, so a load balancer should keep it."""
    try:
        events.number_range()
    except Error:
        return JsonResponse({"database": False, "redis": wake_up.hears_redis}, status=503)
    return JsonResponse({"database": True, "redis": wake_up.hears_redis})
