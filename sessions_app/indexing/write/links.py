"""Find each subagent's parent, whichever of the two was read first."""

from msgspec.structs import astuple

from sessions_app.indexing.parse.batch import ChildLink, hashed
from sessions_app.indexing.write.aggregate import SessionAggregate, load_aggregate
from sessions_app.indexing.write.database import Database, json_array
from sessions_app.indexing.write.shell_links import shell_parent
from sessions_app.journal.delegation import title_key
from sessions_app.models import Session

MAX_DEPTH = 100


def link(
    database: Database, session: Session, aggregate: SessionAggregate, seen_parent: str | None
) -> None:
    """Set the session's parent, root and depth. One in a cycle, or too deep, becomes a root."""
    # A session that was resumed from here has a journal, and keeps its link.
    is_unclaimed = not (session.parent_ref or aggregate.is_subagent) and session.kind == "session"
    if is_unclaimed:
        parent, call, guessed = shell_parent(database, session, seen_parent)
    else:
        parent, call, guessed = _parent(database, session, aggregate)
    if parent and not _is_valid_parent(database, session, parent):
        parent, call, guessed = None, None, False
    session.started_by_shell = bool(parent and is_unclaimed)
    session.parent_id = parent.id if parent else None
    session.root_id = parent.root_id if parent else session.id
    session.depth = parent.depth + 1 if parent else 0
    session.parent_call, session.parent_guessed = call, guessed
    session.parent_guessed |= bool(parent and aggregate.store.facts.parent_guessed)


def add_child_links(database: Database, session: Session, child_links: list[ChildLink]) -> None:
    columns = ("session_id", *ChildLink.__struct_fields__)
    database.insert("child_link", columns, ((session.row, *astuple(each)) for each in child_links))


def description(database: Database, session: Session) -> str:
    """What the parent called the session when starting it."""
    if session.parent_call is None:
        return ""
    found: str | None = database.value(
        "SELECT max(description) FROM child_link"
        " WHERE session_id = (SELECT row FROM session WHERE id = ?) AND call = ?",
        *(session.parent_id, session.parent_call),
    )
    return found or ""


def dependants(
    database: Database, session: Session, child_links: list[ChildLink], seen_children: list[str]
) -> list[int]:
    """The rows of the sessions whose parent may change with this one and its new links."""
    return database.column(
        "SELECT row FROM session WHERE row != ?1 AND (parent_id = ?2 OR parent_ref IN (?2, ?3)"
        " OR store_id IN (SELECT value FROM json_each(?4))"
        " OR prompt_key IN (SELECT value FROM json_each(?5)))",
        *(session.row, session.id, session.store_id),
        json_array([*seen_children, *(each.child for each in child_links if each.child)]),
        json_array(child_link.prompt_key for child_link in child_links if child_link.prompt_key),
    )


def _parent(
    database: Database, session: Session, aggregate: SessionAggregate
) -> tuple[Session | None, int | None, bool]:
    """The session's parent, the call that started it, and whether that is a guess.

    The evidence, strongest first: a link to the child's id; the parent and call that the child
    names itself; a link to its name; a link with its first prompt. The last is a guess if the child
    names no parent.

    A link by id can disagree with the parent that the child names. It wins if it comes from a
    subagent, since a nested child may know only its root. Otherwise it is taken for a fork's copy
    of the link, and the named parent wins.
    """
    named = None
    if session.parent_ref:
        named = database.first(
            Session, "(id = ?1 OR store_id = ?1) AND visible", session.parent_ref
        )
    if not aggregate.is_subagent:
        return named, _delegating_call(database, session, aggregate, named), False
    call = hashed(aggregate.store.facts.call_id or "")
    by_id = _linking_sessions(database, session, "child", session.store_id)
    if by_id:
        parent, linked_call = min(
            by_id, key=lambda each: (each[0] != named, not each[0].parent_ref)
        )
        if named in (None, parent) or parent.parent_ref:
            return parent, call or linked_call, False
    if named and call:
        return named, call, False
    if aggregate.store.facts.spawn_name:
        # The name is recorded once the child runs, so the link may be later than the child's start.
        by_name = _linking_sessions(
            database, session, "prompt_key", session.prompt_key, earlier_first=False
        )
        return (*by_name[0], False) if by_name else (None, None, False)
    for candidate, linked_call in _linking_sessions(
        database, session, "prompt_key", session.prompt_key
    ):
        if candidate == named:
            return named, linked_call, False
        if not session.parent_ref and load_aggregate(candidate).folder == aggregate.folder:
            return candidate, linked_call, True
    return named, None, False


def _delegating_call(
    database: Database, session: Session, aggregate: SessionAggregate, parent: Session | None
) -> int | None:
    """The parent's latest call with this title. A child that the user started has none."""
    if not (parent and aggregate.driven and aggregate.driven.details["opened"].get("by_agent")):
        return None
    call: int | None = database.value(
        "SELECT call FROM child_link WHERE session_id = ?1 AND prompt_key = ?2"
        " ORDER BY time > ?3, abs(time - ?3), call",
        *(parent.row, hashed(title_key(aggregate.driven.title)), session.started_at),
    )
    return call


def _linking_sessions(
    database: Database, session: Session, column: str, value: object, earlier_first: bool = True
) -> list[tuple[Session, int | None]]:
    """The sessions with a matching link, and their calls: nearest to the child's start first."""
    child_links = database.run(
        f"SELECT session_id, call FROM child_link WHERE {column} = ?1 AND session_id != ?2"
        " AND agent = '' ORDER BY ?4 AND time > ?3, abs(time - ?3), call LIMIT 20",
        *(value, session.row, session.started_at, earlier_first),
    ).fetchall()
    return [
        (candidate, call)
        for row, call in child_links
        for candidate in database.find(Session, "row = ? AND visible", row)
    ]


def _is_valid_parent(database: Database, session: Session, parent: Session) -> bool:
    ancestor = parent.id
    for _ in range(MAX_DEPTH):
        if ancestor == session.id:
            return False
        ancestor = database.value("SELECT parent_id FROM session WHERE id = ?", ancestor)
        if ancestor is None:
            return True
    return False
