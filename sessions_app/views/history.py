"""Every session, newest first, filtered and paged."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Literal

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe
from pydantic import AfterValidator, Field

from sessions_app.core.errors import reject_unknown
from sessions_app.core.status import Activity, Status
from sessions_app.models import Session
from sessions_app.render import trees
from sessions_app.render.trees import list_trees
from sessions_app.views.parameters import Parameters

PAGE = 30
_STATUS_LABELS = {
    Status.ACTIVE: "Active",
    Activity.NEEDS_YOU: "Needs you",
    Status.PAUSED: "Paused",
    Status.COMPLETED: "Completed",
    Status.ABORTED: "Aborted",
}

# DISTINCT would walk the whole of session_by_project; this hops from each value to the next.
_FIRST = "(SELECT row FROM session WHERE visible {} ORDER BY project, project_path, agent LIMIT 1)"
_SAME_PATH = "AND project = s.project AND project_path = s.project_path"
_PROJECTS_AND_AGENTS = f"""
    WITH RECURSIVE hop (row) AS (
        SELECT {_FIRST.format("")}
        UNION ALL
        SELECT coalesce(
            {_FIRST.format(_SAME_PATH + " AND agent > s.agent")},
            {_FIRST.format("AND project = s.project AND project_path > s.project_path")},
            {_FIRST.format("AND project > s.project")}
        ) FROM hop JOIN session AS s USING (row)
    )
    SELECT project, agent FROM hop JOIN session USING (row)
"""

# A session's updated_at and row. Paging from one costs the same on every page.
Cursor = Annotated[str, Field(pattern=r"^(-?\d{1,16}_\d{1,12})?$")]
Day = Annotated[date, Field(lt=date.max)]


def _known_status(given: str) -> str:
    reject_unknown("status", [given], _STATUS_LABELS)
    return given


class Filters(Parameters):
    agent: str = ""
    project: str = ""  # its name or its path
    branch: str = ""
    status: Annotated[str, AfterValidator(_known_status)] = ""
    after: Day | None = None
    before: Day | None = None
    level: Literal["", "main", "subagent"] = ""
    starred: bool = False
    older: Cursor = ""
    newer: Cursor = ""

    @property
    def chosen(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, exclude={"older", "newer"})


@require_safe
def history_page(request: HttpRequest) -> HttpResponse:
    filters = Filters.read(request.GET)
    return render(request, "pages/history.html", history_context(filters) | _choices(filters))


def history_context(filters: Filters) -> dict[str, Any]:
    sessions = _tops(filters)
    if filters.newer:
        moment, row = map(int, filters.newer.split("_"))
        newer = sessions.filter(Q(updated_at__gt=moment) | Q(row__gt=row), updated_at__gte=moment)
        found = list(newer.reverse()[: PAGE + 1])
        if len(found) > PAGE:
            return _page(filters, found[:PAGE][::-1], has_newer=True, has_older=True)
    elif filters.older:
        moment, row = map(int, filters.older.split("_"))
        sessions = sessions.filter(
            Q(updated_at__lt=moment) | Q(row__lt=row), updated_at__lte=moment
        )
    found = list(sessions[: PAGE + 1])
    return _page(filters, found[:PAGE], has_newer=bool(filters.older), has_older=len(found) > PAGE)


def _page(
    filters: Filters, tops: list[Session], has_newer: bool, has_older: bool
) -> dict[str, Any]:
    def link(direction: str, session: Session) -> str:
        cursor = {direction: f"{session.updated_at}_{session.row}"}
        return reverse("history", query=filters.chosen | cursor)

    nodes = trees.build_trees(tops)
    if filters.level == "main":
        for node in nodes:
            node.children = []
    return {
        "filters": filters,
        "trees": list_trees(nodes),
        "newer_url": link("newer", tops[0]) if has_newer and tops else "",
        "older_url": link("older", tops[-1]) if has_older else "",
    }


def _tops(filters: Filters) -> QuerySet[Session]:
    """The sessions that match. One whose parent matches too is left to its parent's tree."""
    sessions, matches = Session.objects.listed(), _matches(filters)
    if filters.level == "main" or not matches:
        return sessions.filter(matches, depth=0)
    parent = Session.objects.filter(matches, id=OuterRef("parent_id"), visible=True)
    return sessions.filter(matches).exclude(Exists(parent))


def _matches(filters: Filters) -> Q:
    matches = Q(**filters.model_dump(include={"agent", "branch", "starred"}, exclude_defaults=True))
    if filters.project:
        matches &= Q(project=filters.project) | Q(project_path=filters.project)
    if filters.status == Activity.NEEDS_YOU:
        matches &= Q(status=Status.ACTIVE, activity=Activity.NEEDS_YOU)
    elif filters.status:
        matches &= Q(status=filters.status)
    if filters.after:
        matches &= Q(updated_at__gte=_midnight(filters.after))
    if filters.before:
        matches &= Q(started_at__lt=_midnight(filters.before + timedelta(days=1)))
    if filters.level == "subagent":
        matches &= Q(depth__gt=0) | Q(kind="subagent")
    return matches


def _midnight(day: date) -> int:
    return int(datetime.combine(day, time(), timezone.get_current_timezone()).timestamp() * 1000)


def _choices(filters: Filters) -> dict[str, Any]:
    with connection.cursor() as cursor:
        pairs = cursor.execute(_PROJECTS_AND_AGENTS).fetchall()
    projects = {project for project, _ in pairs} | {filters.project}
    agents = {agent for _, agent in pairs} | {filters.agent}
    return {
        "projects": sorted(projects - {""}, key=str.casefold),
        "agents": sorted(agents - {""}),
        "statuses": _STATUS_LABELS.items(),
    }
