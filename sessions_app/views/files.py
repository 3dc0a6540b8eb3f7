"""Find a file by part of its path, and from a file every session that touched it."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from django.db.models import Count, F, Max, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app.core.entries import Json
from sessions_app.core.errors import TooLarge
from sessions_app.indexing.parse.batch import file_name_key
from sessions_app.models import FileTouch, Session
from sessions_app.queries import checkout_of
from sessions_app.views.parameters import PageRange, requested_range

ROWS_PER_PAGE = 50
LONGEST_PATH = 4096
_EDIT = Q(changed=True)


@dataclass
class FileActivity:
    """What one session did to the file. Both lists have the latest first."""

    session: Session
    edits: list[FileTouch] = field(default_factory=list)
    reads: list[FileTouch] = field(default_factory=list)

    @property
    def latest(self) -> FileTouch:
        return (self.edits or self.reads)[0]

    @property
    def added(self) -> int:
        return sum(edit.added for edit in self.edits)

    @property
    def removed(self) -> int:
        return sum(edit.removed for edit in self.edits)

    @property
    def overwrites(self) -> int:
        return sum(edit.overwrote for edit in self.edits)


@require_safe
def files_page(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("path", "").strip()
    if len(text) > LONGEST_PATH:
        raise TooLarge(f"A path has at most {LONGEST_PATH:,} characters")
    window = requested_range(request, ROWS_PER_PAGE)
    context: Json = {"text": text, "window": window}
    path = text if text and (_touches_of([text]).exists() or _can_be_blamed(text)) else ""
    if not path:
        files = _matching_files(text, window)
        context["files"] = files[: window.size]
        context["next_offset"] = window.end if len(files) > window.size else None
        if text and len(files) == 1 and not window.offset:
            path = files[0]["path"]
    if path:
        visits = _visits(path)
        context |= {
            "path": path,
            "visits": visits[window.offset : window.end],
            "next_offset": window.end if len(visits) > window.end else None,
            "can_be_blamed": _can_be_blamed(path),
            "name": PurePosixPath(path).name,
            "editors": sum(bool(visit.edits) for visit in visits),
            "readers": sum(not visit.edits for visit in visits),
        }
    return render(request, "reports/files.html", context)


def _can_be_blamed(path: str) -> bool:
    """Unlike Path.is_file, this takes any text that a transcript may hold."""
    is_here = path.startswith("/") and os.path.isfile(path)  # noqa: PTH113
    return is_here and any(os.path.lexists(each / ".git") for each in PurePosixPath(path).parents)


def _touches() -> QuerySet[FileTouch]:
    """Without the history that a fork copied: that was the other session's doing."""
    return FileTouch.objects.filter(session__visible=True, seq__gte=F("session__copied_count"))


def _touches_of(paths: Collection[str]) -> QuerySet[FileTouch]:
    """Each path is looked up by itself, so that both parts of file_touch_by_name narrow it down."""
    wanted = ", ".join(["(%s, %s)"] * len(paths))
    ids = (
        f"SELECT id FROM (VALUES {wanted}) CROSS JOIN file_touch"
        " WHERE name_key = column1 AND length(path) = length(column2) AND path = column2"
    )
    values = [value for path in paths for value in (file_name_key(path), path)]
    return _touches().filter(pk__in=RawSQL(ids, values))


def _matching_files(text: str, window: PageRange) -> list[Json]:
    """One row more than the window holds, if there are more."""
    touches = _touches().filter(path__icontains=text.removeprefix("~").removeprefix("./"))
    if not text and (latest := _last_edited(window.end + 1)):
        touches = _touches_of(latest)
    files = touches.values("path").annotate(
        sessions=Count("session", distinct=True),
        edits=Count("pk", filter=_EDIT),
        edited=Max("time", filter=_EDIT),
        touched=Max("time"),
    )
    ordered = files.order_by(F("edited").desc(nulls_last=True), "-touched", "path")
    shown = ordered[window.offset : window.end + 1]
    return [{**file, "pure": PurePosixPath(file["path"])} for file in shown]


def _last_edited(count: int) -> set[str]:
    """That many paths, found without adding up every file. Empty if there are not so many."""
    if count > 10 * ROWS_PER_PAGE:
        return set()
    edits = _touches().filter(changed=True, time__isnull=False).order_by("-time", "path")
    latest = set()
    for path in edits.values_list("path", flat=True)[:20_000].iterator(chunk_size=count):
        latest.add(path)
        if len(latest) == count:
            return latest
    return set()


def _visits(path: str) -> list[FileActivity]:
    """The last editor first; then the sessions that only read it."""
    touches = list(_touches_of(_in_every_checkout(path)).order_by("-time", "-seq"))
    sessions = Session.objects.select_related("root").in_bulk({each.session_id for each in touches})
    visits: dict[int, FileActivity] = {}
    for touch in sorted(touches, key=lambda touch: not touch.changed):
        visit = visits.setdefault(touch.session_id, FileActivity(sessions[touch.session_id]))
        (visit.edits if touch.changed else visit.reads).append(touch)
    return list(visits.values())


def _in_every_checkout(path: str) -> set[str]:
    """The path, and the same file's in its repository and in each of that one's worktrees."""
    file = PurePosixPath(path)
    places = _touches_of([path]).values_list("session__cwd", "session__project_path")
    for cwd, project in places.distinct():
        checkout = checkout_of(cwd, project)
        if project and file.is_relative_to(checkout):
            used = Session.objects.filter(project_path=project).values_list("cwd", flat=True)
            checkouts = {project, *(checkout_of(each, project) for each in used.distinct())}
            return {path, *(str(each / file.relative_to(checkout)) for each in checkouts)}
    return {path}
