"""Read-only lookups shared by pages, commands and the API: sessions, checkouts and events."""

from collections import defaultdict
from operator import attrgetter
from pathlib import PurePosixPath

from django.db import connection
from django.db.models import Q

from sessions_app import backend
from sessions_app.core.errors import Conflict, NotFound
from sessions_app.models import Session


def find_session(reference: str) -> Session:
    """The session with this id, native id, or unique prefix of either."""
    listed = Session.objects.filter(visible=True)
    for match in (
        Q(id=reference),
        Q(native_id=reference),
        Q(id__startswith=reference) | Q(native_id__startswith=reference),
    ):
        found = list(listed.filter(match)[:6]) if reference else []
        if len(found) == 1:
            return found[0]
        if found:
            choices = ", ".join(f"{session.id} ({session.agent})" for session in found)
            raise Conflict(f"{reference!r} fits several sessions, such as {choices}")
    raise NotFound(f"No session has the id {reference!r}")


def subtree(session: Session) -> list[Session]:
    """The session and its descendants: each parent before its children, siblings by start."""
    children = defaultdict(list)
    relatives = Session.objects.filter(root__id=session.root_id, visible=True)
    for relative in sorted(relatives, key=attrgetter("started_at", "id"), reverse=True):
        children[relative.parent_id].append(relative)
    ordered, pending = [], [session]
    while pending:
        ordered.append(pending.pop())
        pending += children[ordered[-1].id]
    return ordered


_NESTS = ("worktrees", ".worktrees")  # where agents put worktrees inside the repository


def checkout_of(cwd: str, project_path: str) -> str:
    """The top of the working tree that a session of this project ran in."""
    if cwd == project_path or not (directory := PurePosixPath(cwd)).is_relative_to(project_path):
        return cwd or project_path
    parts = directory.relative_to(project_path).parts
    for depth, part in enumerate(parts[:-1]):
        if part in _NESTS:
            return str(PurePosixPath(project_path, *parts[: depth + 2]))
    return project_path


def newest_event_seq() -> int:
    """The latest event's number. Before the first event, the number that precedes it."""
    if backend.team:
        return backend.team.event_range()[1]
    with connection.cursor() as cursor:
        cursor.execute("SELECT seq FROM sqlite_sequence WHERE name = 'event'")
        return int(cursor.fetchone()[0])
