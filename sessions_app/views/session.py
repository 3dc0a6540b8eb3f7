"""One session's page."""

from collections import defaultdict
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app import search
from sessions_app.http import HtmxRequest
from sessions_app.models import Session
from sessions_app.queries import find_session, newest_event_seq
from sessions_app.render import trees
from sessions_app.render.context_chart import context_chart
from sessions_app.render.highlight import Highlighter
from sessions_app.render.renderer import Renderer
from sessions_app.render.time_spent import slowest_calls, time_shares
from sessions_app.render.timeline import timeline
from sessions_app.render.windows import TranscriptPages
from sessions_app.search.commits import products_of
from sessions_app.views.changed_files import changed_files
from sessions_app.views.inbox import first_unread, live_rows, pinned_context, rail_context
from sessions_app.views.parameters import Parameters, Position

_TREE_ROWS = 150
_LANES = 60


class SessionParameters(Parameters):
    view: Literal["", "talk", "files", "find"] = ""
    at: Position | None = None
    q: str = ""
    offset: Position = 0  # into the matches or the files


@require_safe
def session_page(request: HtmxRequest, reference: str) -> HttpResponse:
    reading = SessionParameters.read(request.GET)
    session = find_session(reference)
    context: dict[str, Any] = {"reading": reading, "session": session}
    if reading.view == "find":
        cursor = request.GET.get("cursor", "")
        context["results"] = search.find(reading.q, session, reading.offset, cursor=cursor)
        if request.htmx:
            return render(request, "pages/session/matches.html", context)
    node = trees.locate(session)
    if reading.view == "files":
        context |= changed_files([each.session for each in node.walk()], reading.offset)
    elif reading.view != "find":
        context["entries"] = windows(node, reading).opening()
    context["first_unread"] = None if reading.view else first_unread(session)
    context |= pinned_context(session) | rail_context(session, live_rows())
    context |= tree_context(node) | {"events_seq": newest_event_seq()}
    return render(request, "pages/session.html", context)


@require_safe
def timeline_part(request: HttpRequest, reference: str) -> HttpResponse:
    """Loaded separately, since its cost grows with all entries of the tree."""
    session = find_session(reference)
    node = trees.locate(session)
    lanes = node.top.selection(_LANES, kept=node)
    context = {"session": session, "timeline": timeline(lanes)}
    return render(request, "pages/session/timeline.html", context)


@require_safe
def files_part(request: HttpRequest, reference: str) -> HttpResponse:
    node = trees.locate(find_session(reference))
    files = changed_files(
        [each.session for each in node.walk()], SessionParameters.read(request.GET).offset
    )
    context = {"session": node.session, "node": node, **files}
    return render(request, "pages/session/files.html", context)


@require_safe
def slow_calls_part(request: HttpRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    context = {"shares": time_shares(session), "blocks": slowest_calls(session)}
    chart = {"session": session, "chart": context_chart(session), "products": products_of(session)}
    return render(request, "pages/session/slow_calls.html", context | chart)


def windows(node: trees.Node, reading: SessionParameters) -> TranscriptPages:
    renderer = Renderer(at=reading.at, marker=Highlighter(reading.q))
    children = [child.session for child in node.children]
    return TranscriptPages(node.session, children, reading.view == "talk", renderer)


def tree_context(node: trees.Node) -> dict[str, Any]:
    top = node.top
    shown = top.selection(_TREE_ROWS, kept=node)
    _, *below = top.walk()
    return {
        "session": node.session,
        "node": node,
        "ancestors": node.ancestors(),
        "top": top,
        "tree": shown,
        "longest": max(below, key=lambda each: each.elapsed) if len(below) > 1 else None,
        "left_out": top.size - len(shown),
    }


def children_by_call(node: trees.Node) -> dict[int | None, list[Session]]:
    """Under None are those that no call of the transcript is known to have started."""
    children = defaultdict(list)
    for child in node.children:
        children[child.session.parent_call].append(child.session)
    return children
