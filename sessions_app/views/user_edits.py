"""Rename, star and delete."""

from contextlib import suppress

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from sessions_app.core.errors import Conflict, Unavailable
from sessions_app.core.text import LINE_LENGTH
from sessions_app.http import HtmxRequest, require_safe_or_post
from sessions_app.indexing.service import indexer
from sessions_app.links import session_url
from sessions_app.models import Session, SourceRow
from sessions_app.queries import find_session, subtree
from sessions_app.views.forms import DeleteForm, RenameForm, StarForm


@require_safe_or_post
def rename(request: HtmxRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    if request.method != "POST":
        context = {"session": session, "limit": LINE_LENGTH}
        return render(request, "pages/session/rename.html", context)
    indexer.rename(session.id, RenameForm.read(request).cleaned_data["name"]).result()
    return _done(request, session)


@require_POST
def star(request: HtmxRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    indexer.star(session.id, StarForm.read(request).cleaned_data["starred"]).result()
    return _done(request, session)


@require_safe_or_post
def delete(request: HtmxRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    if request.method != "POST":
        with suppress(Unavailable):  # the deletion itself looks again
            _check_sources(session)
        tree = subtree(session)
        context = {
            "session": session,
            "descendants": len(tree) - 1,
            "last_copies": _last_copies(tree),
        }
        return render(request, "pages/session/delete.html", context)
    named = DeleteForm.read(request).cleaned_data["last_copies"]
    _check_sources(session)
    if named is not None and len(_last_copies(subtree(session))) > named:
        raise Conflict(
            "Nothing was deleted: an agent has removed its own copy since you were asked. "
            "Open Delete again to see what would be lost."
        )
    indexer.delete(session.id).result()
    onward = session_url(session.parent_id) if session.parent_id else reverse("history")
    return HttpResponseClientRedirect(onward) if request.htmx else HttpResponseRedirect(onward)


def _check_sources(session: Session) -> None:
    indexer.check_sources(set(_sources(subtree(session)).values_list("id", flat=True))).result()


def _last_copies(tree: list[Session]) -> list[Session]:
    """The sessions that no agent's store holds whole."""
    held = set(_sources(tree).filter(missing=False, partial=False).values_list("row", flat=True))
    return [each for each in tree if each.source_id not in held]


def _sources(tree: list[Session]) -> QuerySet[SourceRow]:
    return SourceRow.objects.filter(row__in=[each.source_id for each in tree if each.source_id])


def _done(request: HtmxRequest, session: Session) -> HttpResponse:
    """An open page gets the change over its websocket."""
    if request.htmx:
        return HttpResponse(status=204)
    return HttpResponseRedirect(session_url(session.id))
