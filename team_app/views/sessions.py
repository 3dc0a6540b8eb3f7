"""What can be done to a session on the server. A teammate can only give it a star of their own."""

from asgiref.sync import async_to_sync
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from sessions_app.core.entries import Json
from sessions_app.core.errors import UserError
from sessions_app.core.event_types import EventType
from sessions_app.core.text import LINE_LENGTH
from sessions_app.http import HtmxRequest, require_safe_or_post
from sessions_app.links import session_url
from sessions_app.queries import find_session, subtree
from sessions_app.views.forms import RenameForm, StarForm
from team_app.models import Star, StoredSession
from team_app.protocol import ActionKind
from team_app.server import actions, events, machines, removal, sharing
from team_app.server.ownership import own_session
from team_app.server.words import words_of
from team_app.views.team import ShareForm, member

_ANSWER_PREFIX = "answer:"


@require_POST
def share(request: HtmxRequest, reference: str) -> HttpResponse:
    session = own_session(reference, "share it")
    if session.parent_id:
        raise UserError("A subagent is shared with its whole tree. Share its root session.")
    sharing.share_session(session, ShareForm.read(request).cleaned_data["shared"])
    return _done(request, session.id)


@require_POST
def star(request: HtmxRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    if StarForm.read(request).cleaned_data["starred"]:
        Star.objects.get_or_create(user=member(request), session_id=session.row)
    else:
        Star.objects.filter(user=member(request), session=session.row).delete()
    events.record([events.wake(session.id)])
    return _done(request, session.id)


@require_safe_or_post
def rename(request: HtmxRequest, reference: str) -> HttpResponse:
    session = own_session(reference, "rename it")
    if request.method != "POST":
        context = {"session": find_session(session.id), "limit": LINE_LENGTH}
        return render(request, "pages/session/rename.html", context)
    name = RenameForm.read(request).cleaned_data["name"]
    with transaction.atomic():
        machines.locked(session.machine_id)
        stored = StoredSession.objects.filter(row=session.row)
        stored.update(name=name, words=words_of(name or session.title))
        events.record([events.about(session, EventType.SESSION_UPDATED)])
    return _done(request, session.id)


@require_safe_or_post
def delete(request: HtmxRequest, reference: str) -> HttpResponse:
    session = own_session(reference, "delete it")
    if request.method != "POST":
        shown = find_session(session.id)
        context = {"session": shown, "descendants": len(subtree(shown)) - 1}
        return render(request, "team/delete.html", context)
    removal.delete_session(session)
    onward = session_url(session.parent_id) if session.parent_id else reverse("history")
    return HttpResponseClientRedirect(onward) if request.htmx else redirect(onward)


@require_POST
def cancel(request: HtmxRequest, reference: str) -> HttpResponse:
    return _steer(request, reference, "cancel", {})


@require_POST
def send(request: HtmxRequest, reference: str) -> HttpResponse:
    return _steer(request, reference, "message", {"text": request.POST.get("text", "")})


@require_POST
def answer(request: HtmxRequest, reference: str, request_id: str) -> HttpResponse:
    answers = {
        name.removeprefix(_ANSWER_PREFIX): values if len(values) > 1 else values[0]
        for name, values in request.POST.lists()
        if name.startswith(_ANSWER_PREFIX)
    }
    chosen = {"request_id": request_id, "option_id": request.POST.get("option_id", "")}
    return _steer(request, reference, "answer", chosen | {"answers": answers})


def _steer(request: HtmxRequest, reference: str, kind: ActionKind, arguments: Json) -> HttpResponse:
    async_to_sync(actions.perform)(reference, kind, arguments)
    return _done(request, reference)


def _done(request: HtmxRequest, session_id: str) -> HttpResponse:
    """An open page gets the change over its websocket."""
    return HttpResponse(status=204) if request.htmx else redirect(session_url(session_id))
