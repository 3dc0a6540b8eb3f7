"""The home page: what needs the user, what is ready for review, what runs and what ended."""

from pathlib import Path
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app import backend
from sessions_app.core.status import OPEN_STATUSES, Activity, Status
from sessions_app.indexing import state
from sessions_app.indexing.service import indexer
from sessions_app.models import Session, SourceRow
from sessions_app.readers import registry
from sessions_app.render import trees
from sessions_app.render.trees import ListedTree, list_trees
from sessions_app.reports.quotas import quota_readings
from sessions_app.trouble import troubles_of

GROUPS = ("Needs you", "To review", "Running", "Idle or paused", "Recent")
NEEDS_YOU, TO_REVIEW, RUNNING, IDLE, RECENT = GROUPS
_LISTED = {TO_REVIEW: 20, RECENT: 15}


class Group(NamedTuple):
    title: str
    trees: list[ListedTree]
    size: int

    @property
    def left_out(self) -> int:
        return self.size - len(self.trees)

    @property
    def has_unread(self) -> bool:
        return any(tree.top.session.unread for tree in self.trees)


@require_safe
def now_page(request: HttpRequest) -> HttpResponse:
    return render(request, "pages/now.html", now_context())


def now_context() -> dict[str, Any]:
    tops = _live_roots()
    ended = Session.objects.listed().filter(depth=0).exclude(row__in=[top.row for top in tops])
    groups = _grouped(trees.build_trees([*tops, *ended[: _LISTED[RECENT]]]))
    if any(groups.values()):
        listed = [
            Group(title, list_trees(members[: _LISTED.get(title)]), len(members))
            for title, members in groups.items()
        ]
        shown = [row.node.session for group in listed for tree in group.trees for row in tree.rows]
        return {
            "groups": listed,
            "is_quiet": not (groups[NEEDS_YOU] or groups[RUNNING]),
            "troubles": troubles_of(shown),
            "quotas": [reading for reading in quota_readings() if not reading.expired],
            "reviewed_through": max(session.news_at for session in shown),
        }
    troubled = SourceRow.objects.exclude(error="", skipped_lines=0, unknown_types={})
    return {
        "troubled_roots": {Path(root) for root in troubled.values_list("root", flat=True)},
        "indexing": indexer.progress().busy,
        "places": [place for place in state.store_locations() if place.reader in registry.AGENTS],
    }


def live_groups() -> dict[str, list[trees.Node]]:
    """The trees that are open or wait for review, as Now groups and orders them."""
    return _grouped(trees.build_trees(_live_roots()))


def needing_you() -> QuerySet[Session]:
    found = Session.objects.filter(status=Status.ACTIVE, activity=Activity.NEEDS_YOU, visible=True)
    return backend.team.own(found) if backend.team else found


def _live_roots() -> list[Session]:
    # Two subqueries, since each has its own index.
    open_sessions = Session.objects.filter(status__in=OPEN_STATUSES, visible=True)
    to_review = Session.objects.filter(to_review=True)
    is_live = Q(id__in=open_sessions.values("root_id")) | Q(id__in=to_review.values("root_id"))
    # By start, so that a row keeps its place while its session works.
    return list(Session.objects.filter(is_live).order_by("-started_at", "id"))


def _grouped(tops: list[trees.Node]) -> dict[str, list[trees.Node]]:
    groups: dict[str, list[trees.Node]] = {title: [] for title in GROUPS}
    for top in tops:
        groups[_group(top)].append(top)
    groups[TO_REVIEW].sort(key=lambda top: top.session.news_at, reverse=True)
    return groups


def _group(top: trees.Node) -> str:
    """A tree is listed in the group of its most urgent session; core.inbox_counts agrees."""
    sessions = [node.session for node in top.walk()]
    if any(session.needs_you for session in sessions):
        return NEEDS_YOU
    if any(session.is_busy for session in sessions):
        return RUNNING
    if any(session.to_review for session in sessions):
        return TO_REVIEW
    return IDLE if top.is_open else RECENT
