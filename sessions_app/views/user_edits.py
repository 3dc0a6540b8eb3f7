"""Rename, star and delete."""

from contextlib import suppress

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect
from pydantic import Field

from sessions_app.core.errors import Conflict, Unavailable
from sessions_app.core.text import LINE_LENGTH
from sessions_app.http import allow
from sessions_app.indexing.deletion import has_room_to_compact
from sessions_app.indexing.service import indexer
from sessions_app.models import Session, SourceRow
from sessions_app.queries import find_session, subtree
from sessions_app.views.parameters import Parameters


class RenameParameters(Parameters):
    name: str = Field("", max_length=LINE_LENGTH)


class StarParameters(Parameters):
    starred: bool


class DeleteParameters(Parameters):
    last_copies: int | None = None  # how many the dialog named


@allow("GET", "POST")
def rename(request: HttpRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    if request.method != "POST":
        context = {"session": session, "limit": LINE_LENGTH}
        return render(request, "pages/session/rename.html", context)
    indexer.rename(session.id, " ".join(RenameParameters.read(request.POST).name.split())).result()
    return _done(request, session)


@allow("POST")
def star(request: HttpRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    indexer.star(session.id, StarParameters.read(request.POST).starred).result()
    return _done(request, session)


@allow("GET", "POST")
def delete(request: HttpRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    if request.method != "POST":
        with suppress(Unavailable):  # the deletion itself looks again
            _check_sources(session)
        context = {
            "session": session,
            "descendants": len(subtree(session)) - 1,
            "last_copies": _last_copies(session),
            "has_room": has_room_to_compact(),
        }
        return render(request, "pages/session/delete.html", context)
    named = DeleteParameters.read(request.POST).last_copies
    _check_sources(session)
    if named is not None and len(_last_copies(session)) > named:
        raise Conflict(
            "Nothing was deleted: an agent has removed its own copy since you were asked. "
            "Open Delete again to see what would be lost."
        )
    indexer.delete(session.id).result()
    onward = f"/sessions/{session.parent_id}/" if session.parent_id else "/sessions/"
    is_htmx = request.headers.get("HX-Request")
    return HttpResponseClientRedirect(onward) if is_htmx else HttpResponseRedirect(onward)


def _check_sources(session: Session) -> None:
    found = list(SourceRow.objects.filter(session__in=subtree(session)).values_list("reader", "id"))
    indexer.check_sources({reader for reader, _ in found}, {each for _, each in found}).result()


def _last_copies(session: Session) -> list[Session]:
    """The sessions of a subtree that no agent's store holds whole."""
    sources = SourceRow.objects.filter(session__in=subtree(session))
    held = set(sources.filter(missing=False, partial=False).values_list("row", flat=True))
    return [each for each in subtree(session) if each.source_id not in held]


def _done(request: HttpRequest, session: Session) -> HttpResponse:
    """An open page gets the change over its websocket."""
    if request.headers.get("HX-Request"):
        return HttpResponse(status=204)
    return HttpResponseRedirect(f"/sessions/{session.id}/")
