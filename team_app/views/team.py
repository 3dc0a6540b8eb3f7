"""The Team page: the viewer's machines, what they share, their tokens and their actions."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from sessions_app.core.errors import NotFound
from sessions_app.http import STALE_PAGE, Form
from sessions_app.models import Session
from team_app.models import Action, Machine, Secret, SessionShare
from team_app.server import machines, removal, sharing, tokens

_LISTED_ACTIONS = 50


class ShareForm(Form):
    shared = forms.TypedChoiceField(
        choices=[("true", "Share"), ("false", "Stop sharing")],
        coerce=lambda value: value == "true",
        error_messages=STALE_PAGE,
    )


class ProjectShareForm(ShareForm):
    project = forms.CharField(strip=False, error_messages=STALE_PAGE)


def member(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


@require_safe
def team_page(request: HttpRequest) -> HttpResponse:
    return _page(request)


def _page(request: HttpRequest, **extra: Any) -> HttpResponse:
    user = member(request)
    shared_roots = SessionShare.objects.filter(session__machine__owner=user)
    owned = Machine.objects.filter(owner=user).annotate(sessions=Count("storedsession"))
    context = {
        "team_url": settings.TEAM_URL,
        "machines": owned.order_by("id"),
        "projects": sharing.projects_of(user.id),
        "shared_sessions": Session.objects.listed().filter(id__in=shared_roots.values("session")),
        "tokens": Secret.objects.filter(user=user, kind=Secret.Kind.TOKEN).order_by("id"),
        "actions": Action.objects.filter(user=user).order_by("-id")[:_LISTED_ACTIONS],
        "people": User.objects.filter(is_active=True).order_by("username"),
    }
    return render(request, "team/team.html", context | extra)


@require_POST
def new_code(request: HttpRequest) -> HttpResponse:
    return _page(request, code=tokens.issue(member(request), Secret.Kind.CODE))


@require_POST
def revoke_machine(request: HttpRequest, machine_id: int) -> HttpResponse:
    machines.revoke(_own_machine(request, machine_id))
    return redirect("team")


@require_POST
def remove_machine(request: HttpRequest, machine_id: int) -> HttpResponse:
    removal.remove_machine(_own_machine(request, machine_id))
    return redirect("team")


def _own_machine(request: HttpRequest, machine_id: int) -> int:
    if not Machine.objects.filter(id=machine_id, owner=member(request)).exists():
        raise NotFound("You have no such machine.")
    return machine_id


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    if not Secret.objects.filter(id=token_id, user=member(request)).delete()[0]:
        raise NotFound("You have no such token.")
    return redirect("team")


@require_POST
def share_project(request: HttpRequest) -> HttpResponse:
    chosen = ProjectShareForm.read(request).cleaned_data
    sharing.share_project(member(request).id, chosen["project"], chosen["shared"])
    return redirect("team")
