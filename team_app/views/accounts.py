"""Signing in and out, and accepting an invitation."""

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, SetPasswordForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from sessions_app.http import require_safe_or_post
from team_app.models import Secret
from team_app.server import throttle, tokens

_PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"


@login_not_required
@require_safe_or_post
def sign_in(request: HttpRequest) -> HttpResponse:
    onward = request.GET.get("next", "")
    onward = onward if url_has_allowed_host_and_scheme(onward, None) and onward[0] == "/" else "/"
    context = {"has_oidc": settings.TEAM_HAS_OIDC, "onward": onward}
    if request.method != "POST":
        return render(request, "team/sign_in.html", context)
    form = AuthenticationForm(request, request.POST)
    # As the form spells it, so that another spelling of the name is no further try.
    name = form.fields["username"].to_python(request.POST.get("username", "")) or ""
    try:
        attempt = throttle.begin(request.META["REMOTE_ADDR"], name)
    except throttle.TooManyAttempts as refusal:
        problem, status = str(refusal), refusal.status
    else:
        if form.is_valid():
            throttle.succeed(attempt)
            auth.login(request, form.get_user())
            return redirect(onward)
        problem, status = "The name or the password is wrong.", 200
    context |= {"problem": problem, "name": name}
    return render(request, "team/sign_in.html", context, status=status)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign-in")


@require_safe
def still_signed_in(request: HttpRequest) -> HttpResponse:
    """A page asks before it opens its websocket, whose refusal it could not tell from an outage."""
    return HttpResponse(status=204)


@login_not_required
@require_safe_or_post
def accept_invitation(request: HttpRequest, secret: str) -> HttpResponse:
    if user := tokens.holder(Secret.Kind.INVITATION, secret):
        form = SetPasswordForm(user, request.POST if request.method == "POST" else None)
        if not form.is_valid():
            return render(request, "team/invitation.html", {"form": form, "name": user.username})
        with transaction.atomic():
            if tokens.use_up(Secret.Kind.INVITATION, secret):
                auth.login(request, form.save(), _PASSWORD_BACKEND)
                return redirect("team")
    problem = "This invitation is wrong, used or expired. Ask for a new one."
    return render(request, "team/notice.html", {"problem": problem}, status=404)
