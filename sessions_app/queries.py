"""Read-only lookups shared by pages, commands and the API: sessions, checkouts and events."""

from collections import defaultdict
from functools import cache
from operator import attrgetter
from pathlib import PurePosixPath
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model, Q

from sessions_app import backend
from sessions_app.core.errors import Conflict, NotFound
from sessions_app.models import Session

ModelT = TypeVar("ModelT", bound=Model)


def select(model: type[ModelT], where: str, *values: object) -> list[ModelT]:
    """For what every update of a page asks: the ORM takes ten times as long to write the SQL.

    `where` must suit both SQLite and PostgreSQL.
    """
    sql, names, converters = _selection(model)
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} WHERE {where}", values)  # type: ignore[arg-type]
        rows = [list(row) for row in cursor.fetchall()]
    for position, convert, column in converters:
        for row in rows:
            row[position] = convert(row[position], column, cursor.db)
    return [model.from_db(cursor.db.alias, names, row) for row in rows]


@cache
def _selection(model: type[Model]) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    """The SQL up to WHERE, the fields that it reads, and what converts their values."""
    fields, table = model._meta.concrete_fields, model._meta.db_table
    columns = [field.get_col(table) for field in fields]
    converters = [
        (position, convert, column)
        for position, column in enumerate(columns)
        for convert in (
            *connection.ops.get_db_converters(column),
            *column.get_db_converters(connection),
        )
    ]
    listed = ", ".join(f'"{field.column}"' for field in fields)
    return f'SELECT {listed} FROM "{table}"', [field.attname for field in fields], converters


def session_with_id(session_id: str | None) -> Session | None:
    return next(iter(select(Session, "id = %s", session_id)), None)


def visible_session(session_id: str | None) -> Session | None:
    session = session_with_id(session_id)
    return session if session and session.visible else None


def find_session(reference: str) -> Session:
    """The session with this id, native id, or unique prefix of either."""
    if session := visible_session(reference):
        return session
    listed = Session.objects.filter(visible=True)
    for match in (
        Q(native_id=reference),
        Q(id__startswith=reference) | Q(native_id__startswith=reference),
    ):
        found = list(listed.filter(match)[:6]) if reference else []
        if len(found) == 1:
            return found[0]
        if found:
            choices = ", ".join(f"{each.id} ({each.agent})" for each in found)
            raise Conflict(f"{reference!r} fits several sessions, such as {choices}")
    raise NotFound(f"No session has the id {reference!r}")


def subtree(session: Session) -> list[Session]:
    """The session and its descendants: each parent before its children, siblings by start."""
    children = defaultdict(list)
    relatives = select(Session, "root_id = %s AND visible", session.root_id)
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
