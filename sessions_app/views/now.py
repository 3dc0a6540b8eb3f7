"""The home page: what needs the user, what is running, and what ended lately."""

from pathlib import Path
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app.core.status import OPEN_STATUSES, Activity, Status
from sessions_app.indexing import state
from sessions_app.indexing.service import indexer
from sessions_app.models import Session, SourceRow
from sessions_app.readers import registry
from sessions_app.render import trees
from sessions_app.render.trees import list_trees

_RECENT = 15


@require_safe
def now_page(request: HttpRequest) -> HttpResponse:
    return render(request, "pages/now.html", now_context())


def now_context() -> dict[str, Any]:
    open_sessions = Session.objects.filter(status__in=OPEN_STATUSES, visible=True)
    open_roots = Session.objects.filter(id__in=open_sessions.values("root_id"))
    # By start, so that a row keeps its place while its session works.
    tops = list(open_roots.order_by("-started_at", "id"))
    ended = Session.objects.listed().filter(depth=0).exclude(row__in=[top.row for top in tops])
    groups: dict[str, list[trees.Node]] = {
        title: [] for title in ("Needs you", "Running", "Idle or paused", "Recent")
    }
    for top in trees.build_trees([*tops, *ended[:_RECENT]]):
        groups[_group(top)].append(top)
    if any(groups.values()):
        return {"groups": [(title, list_trees(members)) for title, members in groups.items()]}
    troubled = SourceRow.objects.exclude(error="", skipped_lines=0, unknown_types={})
    return {
        "troubled_roots": {Path(root) for root in troubled.values_list("root", flat=True)},
        "indexing": indexer.progress().busy,
        "places": [place for place in state.store_locations() if place.reader in registry.AGENTS],
    }


def needing_you() -> QuerySet[Session]:
    return Session.objects.filter(status=Status.ACTIVE, activity=Activity.NEEDS_YOU, visible=True)


def _group(top: trees.Node) -> str:
    """A tree is listed in the group of its most urgent session."""
    if not top.is_open:
        return "Recent"
    activities = {node.session.activity for node in top.walk() if node.session.is_active}
    if Activity.NEEDS_YOU in activities:
        return "Needs you"
    return "Running" if activities - {Activity.IDLE} else "Idle or paused"
