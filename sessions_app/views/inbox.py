"""Read marks, the rail of other live sessions, and the sessions that Ctrl+K finds."""

from typing import Any, NamedTuple

from django import forms
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe
from pydantic import Field

from sessions_app import transcript
from sessions_app.core.entries import Kind
from sessions_app.core.status import OPEN_STATUSES
from sessions_app.http import STALE_PAGE, Form
from sessions_app.indexing.service import indexer
from sessions_app.models import Session
from sessions_app.queries import find_session, subtree
from sessions_app.trouble import troubles_of
from sessions_app.views.now import live_groups
from sessions_app.views.parameters import Parameters

_RAIL_ROWS = 8
_PALETTE_ROWS = 8


class ReadForm(Form):
    # The newest Session.news_at that the page showed. What came later stays unread.
    through = forms.IntegerField(min_value=0, error_messages=STALE_PAGE)


class PaletteParameters(Parameters):
    q: str = Field(default="", max_length=200)


class RailRow(NamedTuple):
    top: Session
    urgent: Session  # the session of its tree whose status the row shows


@require_POST
def mark_read(request: HttpRequest, reference: str) -> HttpResponse:
    return _mark(request, [find_session(reference)], dismiss=False)


@require_POST
def dismiss(request: HttpRequest, reference: str) -> HttpResponse:
    tree = subtree(find_session(reference))
    return _mark(request, [each for each in tree if each.to_review], dismiss=True)


@require_POST
def mark_all_read(request: HttpRequest) -> HttpResponse:
    """Unmerged work stays on the list: it is dismissed one task at a time."""
    return _mark(request, list(Session.objects.filter(to_review=True, unread=True)), dismiss=False)


def _mark(request: HttpRequest, sessions: list[Session], dismiss: bool) -> HttpResponse:
    shown = ReadForm.read(request).cleaned_data["through"]
    if through := {session.id: min(shown, session.news_at) for session in sessions}:
        indexer.mark_read(through, dismiss).result()
    return HttpResponse(status=204)


def first_unread(session: Session) -> int | None:
    """The seq that the transcript opens at; None to open it as usual."""
    if session.parent_id or session.news_at <= session.read_through:
        return None
    if session.is_busy and session.started_at > session.read_through:
        return None  # never opened: what it is doing now matters most
    rows = transcript.rows(session).filter(seq__gte=session.copied_count, abandoned=False)
    unread = rows.filter(time__gt=session.read_through).exclude(kind=Kind.RESULT)
    return unread.values_list("seq", flat=True).first()


def pinned_context(session: Session) -> dict[str, Any]:
    return {"session": session, "troubles": troubles_of([session])[session.id]}


def rail_context(session: Session, live: list[RailRow]) -> dict[str, Any]:
    rows = [row for row in live if row.top.id != session.root_id]
    rows.sort(key=lambda row: not row.urgent.is_busy)
    return {"rail": rows[:_RAIL_ROWS], "rail_left_out": max(len(rows) - _RAIL_ROWS, 0)}


def live_summary() -> list[tuple[object, ...]]:
    """Quick to get. It changes whenever a rail, or a warning about another session, may."""
    shown = ("row", "title", "status", "activity", "reason", "unread", "files_changed")
    is_open = Session.objects.filter(status__in=OPEN_STATUSES).values_list(*shown)
    return list(is_open.union(Session.objects.filter(to_review=True).values_list(*shown)))


def live_rows() -> list[RailRow]:
    rows = []
    for top in (top for members in live_groups().values() for top in members):
        tree = [node.session for node in top.walk()]
        rows.append(RailRow(top.session, max(tree, key=lambda s: (s.needs_you, s.is_busy))))
    return rows


@require_safe
def palette_part(request: HttpRequest) -> HttpResponse:
    """The sessions with every word in their title, project, branch, agent or id."""
    words = PaletteParameters.read(request.GET).q.split()
    matching = Session.objects.listed() if words else Session.objects.listed().filter(depth=0)
    for word in words:
        names = (Q((f"{f}__icontains", word)) for f in ("title", "project", "branch", "agent"))
        ids = (Q(id__startswith=word), Q(native_id__startswith=word)) if len(word) > 3 else ()
        matching = matching.filter(Q(*names, *ids, _connector=Q.OR))
    live = [row.top for row in live_rows()]
    live_matches = set(matching.filter(row__in=[each.row for each in live]))
    found = dict.fromkeys([*(s for s in live if s in live_matches), *matching[:_PALETTE_ROWS]])
    return render(request, "pages/palette_sessions.html", {"sessions": list(found)[:_PALETTE_ROWS]})
