"""The Projects page: each repository, with its worktrees under it."""

from dataclasses import dataclass, field

from django.db.models import Case, Count, F, Max, Q, Sum, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app.core.entries import Json
from sessions_app.core.status import Status
from sessions_app.models import Session
from sessions_app.queries import checkout_of

WORKTREES_SHOWN = 5  # the older ones are folded


@dataclass
class ProjectActivity:
    """The sessions in one directory. The cost includes their subagents."""

    path: str
    updated_at: int
    branch: str | None  # of the latest session
    roots: int = 0
    subagents: int = 0
    active: int = 0
    cost_usd: float | None = None
    unpriced_calls: int = 0
    agents: list[str] = field(default_factory=list)
    directories: set[str] = field(default_factory=set)  # those that its sessions ran in

    def add(self, group: Json) -> None:
        self.directories.add(group["cwd"])
        self.roots += group["roots"]
        self.subagents += group["subagents"]
        self.active += group["active"]
        self.unpriced_calls += group["unpriced"]
        if group["cost"] is not None:
            self.cost_usd = (self.cost_usd or 0) + group["cost"]
        if group["agent"] not in self.agents:
            self.agents.append(group["agent"])


@dataclass
class Project:
    name: str
    whole: ProjectActivity
    worktrees: dict[str, ProjectActivity] = field(default_factory=dict)

    @property
    def recent_worktrees(self) -> list[ProjectActivity]:
        return list(self.worktrees.values())[:WORKTREES_SHOWN]

    @property
    def older_worktrees(self) -> list[ProjectActivity]:
        return list(self.worktrees.values())[WORKTREES_SHOWN:]


@require_safe
def projects_page(request: HttpRequest) -> HttpResponse:
    return render(request, "reports/projects.html", {"projects": _projects()})


def _projects() -> list[Project]:
    """Last used first, and so are each one's worktrees."""
    # Only a worktree's branch is shown. Those of the main checkout would make many more groups.
    branch = Case(When(cwd=F("project_path"), then=None), default="branch")
    places = Session.objects.filter(visible=True).values(
        "project", "project_path", "cwd", "agent", shown_branch=branch
    )
    groups = places.annotate(
        latest=Max("updated_at"),
        roots=Count("pk", filter=Q(depth=0)),
        subagents=Count("pk", filter=Q(depth__gt=0)),
        active=Count("pk", filter=Q(depth=0, status=Status.ACTIVE)),
        cost=Sum("cost_usd"),
        unpriced=Sum("unpriced_calls"),
    )
    projects: dict[str, Project] = {}
    for group in groups.order_by("-latest"):
        path, latest = group["project_path"], (group["latest"], group["shown_branch"])
        if path not in projects:
            projects[path] = Project(group["project"], ProjectActivity(path, *latest))
        project = projects[path]
        project.whole.add(dict(group))
        checkout = checkout_of(group["cwd"], path)
        if checkout != path:
            project.worktrees.setdefault(checkout, ProjectActivity(checkout, *latest)).add(
                dict(group)
            )
    return list(projects.values())
