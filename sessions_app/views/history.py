"""Every session, newest first, filtered and paged."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator
from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from sessions_app import backend
from sessions_app.core.status import Activity, Status
from sessions_app.http import Form, one_message
from sessions_app.models import Session
from sessions_app.render import trees
from sessions_app.render.trees import list_trees

PAGE = 30
_EXACT_FILTERS = ("agent", "branch", "starred")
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


def _choice_field(name: str, choices: Iterable[str]) -> forms.ChoiceField:
    return forms.ChoiceField(
        required=False,
        choices=[(choice, choice) for choice in choices],
        error_messages=one_message(f"{name}: choose one of {', '.join(choices)}."),
    )


def _day_field(name: str) -> forms.DateField:
    return forms.DateField(
        required=False,
        input_formats=["%Y-%m-%d"],
        validators=[MaxValueValidator(date.max - timedelta(days=1))],
        error_messages=one_message(f"{name}: give a day such as 2026-03-31."),
    )


def _cursor_field(name: str) -> forms.RegexField:
    """A session's updated_at and row. Paging from one costs the same on every page."""
    return forms.RegexField(
        r"^-?[0-9]{1,16}_[0-9]{1,12}\Z",
        required=False,
        error_messages=one_message(f"{name}: this link to a page of the history is damaged."),
    )


class FilterForm(Form):
    agent = forms.CharField(required=False, strip=False)
    project = forms.CharField(required=False, strip=False)
    branch = forms.CharField(required=False, strip=False)
    status = _choice_field("status", _STATUS_LABELS)
    after = _day_field("after")
    before = _day_field("before")
    level = _choice_field("level", ["main", "subagent"])
    starred = forms.BooleanField(required=False, widget=forms.HiddenInput)  # so "0" is false
    older = _cursor_field("older")
    newer = _cursor_field("newer")


@dataclass(frozen=True)
class Filters:
    agent: str = ""
    project: str = ""  # its name or its path
    branch: str = ""
    status: str = ""
    after: date | None = None
    before: date | None = None
    level: str = ""
    starred: bool = False
    older: str = ""
    newer: str = ""

    @classmethod
    def read(cls, query: QueryDict) -> "Filters":
        return cls(**FilterForm(query).validated().cleaned_data)

    @property
    def chosen(self) -> dict[str, Any]:
        """The filters that are set, without the page's cursor."""
        given = asdict(self).items()
        return {name: value for name, value in given if value and name not in ("older", "newer")}


@require_safe
def history_page(request: HttpRequest) -> HttpResponse:
    filters = Filters.read(request.GET)
    return render(request, "pages/history.html", history_context(filters) | _choices(filters))


def history_context(filters: Filters) -> dict[str, Any]:
    sessions = _top_sessions(filters)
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


def _top_sessions(filters: Filters) -> QuerySet[Session]:
    """The sessions that match. One whose parent matches too is left to its parent's tree."""
    sessions, matches = Session.objects.listed(), _matches(filters)
    if filters.level == "main" or not matches:
        return sessions.filter(matches, depth=0)
    parent = Session.objects.filter(matches, id=OuterRef("parent_id"), visible=True)
    return sessions.filter(matches).exclude(Exists(parent))


def _matches(filters: Filters) -> Q:
    matches = Q(**{name: filters.chosen[name] for name in _EXACT_FILTERS if name in filters.chosen})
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
    if backend.team:
        pairs = list(Session.objects.values_list("project", "agent").distinct())
    else:
        with connection.cursor() as cursor:
            pairs = cursor.execute(_PROJECTS_AND_AGENTS).fetchall()
    projects = {project for project, _ in pairs} | {filters.project}
    agents = {agent for _, agent in pairs} | {filters.agent}
    return {
        "projects": sorted(projects - {""}, key=str.casefold),
        "agents": sorted(agents - {""}),
        "statuses": _STATUS_LABELS.items(),
    }
