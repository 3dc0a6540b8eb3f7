"""Rename, star, mark as read and delete: first in the marks file, then in the index."""

from collections.abc import Mapping
from pathlib import Path

from sessions_app.core import marks
from sessions_app.core.errors import Conflict, NotFound, UserError
from sessions_app.core.event_types import EventType
from sessions_app.core.status import OPEN_STATUSES
from sessions_app.core.text import LINE_LENGTH, one_line
from sessions_app.indexing.engine import Engine
from sessions_app.indexing.scan.discovery import Store
from sessions_app.indexing.write.database import json_array
from sessions_app.models import Session, SourceRow


def rename(engine: Engine, session_id: str, name: str) -> None:
    """An empty name gives the session its own title back."""
    if len(name) > LINE_LENGTH:
        raise UserError(f"A name can have at most {LINE_LENGTH} characters.")
    with marks.editing() as edited:
        edited.names.pop(session_id, None)
        if name := one_line(name):
            edited.names[session_id] = name
    engine.updater.apply_marks()


def star(engine: Engine, session_id: str, starred: bool) -> None:
    with marks.editing() as edited:
        (edited.stars.add if starred else edited.stars.discard)(session_id)
    engine.updater.apply_marks()


def mark_read(engine: Engine, through: Mapping[str, int], dismiss: bool) -> None:
    """`through` gives the `news_at` that was shown of each session. A mark never moves back."""
    with marks.editing() as edited:
        for table in [edited.read_through, *([edited.dismissed_through] if dismiss else [])]:
            table |= {each: max(time, table.get(each, 0)) for each, time in through.items()}
    engine.updater.apply_marks()


def check_sources(engine: Engine, source_ids: set[str]) -> None:
    """Before a deletion, find out whether the agents still hold the sources that they did.

    A store is scanned only if one of their files is not as it was read, since it may have moved.
    """
    held = "NOT missing AND id IN (SELECT value FROM json_each(?))"
    readers: set[str] = set()
    for source in engine.database.find(SourceRow, held, json_array(source_ids)):
        if source.reader not in readers and not _is_unchanged(engine, source):
            readers.add(source.reader)
    if readers:
        engine.scan(*readers)


def _is_unchanged(engine: Engine, source: SourceRow) -> bool:
    store = Store(source.reader, Path(source.root), source.label)
    return (
        store in engine.catalog.problems
        and source.id in engine.catalog.locate(store, Path(source.path))
        and not engine.sources.needs_reading(source.id)
    )


def delete(engine: Engine, session_id: str) -> None:
    engine.finish_running()
    # The + keeps SQLite from the index of parents, in which it would go through every root.
    sessions = engine.database.find(
        Session,
        "id IN (WITH RECURSIVE below(id) AS (VALUES (?) UNION"
        " SELECT child.id FROM below JOIN session parent USING (id) JOIN session child"
        " ON child.parent_id = parent.id"
        " OR (child.parent_ref IN (parent.id, parent.store_id) AND +child.parent_id IS NULL))"
        " SELECT id FROM below)",
        session_id,
    )
    if not sessions:
        raise NotFound(f"No session has the id {session_id!r}")
    if any(session.driven is not None and session.status in OPEN_STATUSES for session in sessions):
        raise Conflict("This session or one below it is still open. Cancel or complete it first.")
    deleted_ids = {each for session in sessions for each in (session.id, session.store_id)}
    with marks.editing() as edited:
        edited.deleted |= deleted_ids
        for session in sessions:
            edited.deleted_through |= dict.fromkeys(
                (session.id, session.store_id), session.updated_at
            )
        edited.forget(deleted_ids)
    engine.purge(deleted_ids)
    engine.updater.emit_event(EventType.SESSION_DELETED, session_id, {})
