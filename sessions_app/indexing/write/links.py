"""Find each subagent's parent, whichever of the two was read first."""

from msgspec.structs import astuple

from sessions_app.indexing.parse.batch import ChildLink, hashed
from sessions_app.indexing.write.aggregate import SessionAggregate, load_aggregate
from sessions_app.indexing.write.database import Database, json_array
from sessions_app.journal.delegation import title_key
from sessions_app.models import Session

MAX_DEPTH = 100


def link(database: Database, session: Session, notes: SessionAggregate) -> None:
    """Set the session's parent, root and depth. One in a cycle, or too deep, stands as a root."""
    parent, call, guessed = _parent(database, session, notes)
    if parent and not _may_descend(database, session, parent):
        parent, call, guessed = None, None, False
    session.parent_id = parent.id if parent else None
    session.root_id = parent.root_id if parent else session.id
    session.depth = parent.depth + 1 if parent else 0
    session.parent_call, session.parent_guessed = call, guessed
    session.parent_guessed |= bool(parent and notes.store.facts.parent_guessed)


def add_child_links(database: Database, session: Session, claims: list[ChildLink]) -> None:
    columns = ("session_id", *ChildLink.__struct_fields__)
    database.insert("spawn", columns, ((session.row, *astuple(each)) for each in claims))


def description(database: Database, session: Session) -> str:
    """What the parent called the session when starting it."""
    if session.parent_call is None:
        return ""
    found: str | None = database.value(
        "SELECT max(description) FROM spawn"
        " WHERE session_id = (SELECT row FROM session WHERE id = ?) AND call = ?",
        *(session.parent_id, session.parent_call),
    )
    return found or ""


def dependants(database: Database, session: Session, claims: list[ChildLink]) -> list[int]:
    """The sessions whose link may change with this one and its new claims."""
    return database.column(
        "SELECT row FROM session WHERE row != ?1 AND (parent_id = ?2 OR parent_ref IN (?2, ?3)"
        " OR store_id IN (SELECT value FROM json_each(?4))"
        " OR prompt_key IN (SELECT value FROM json_each(?5)))",
        *(session.row, session.id, session.store_id),
        json_array(claim.child for claim in claims if claim.child),
        json_array(claim.prompt_key for claim in claims if claim.prompt_key),
    )


def _parent(
    database: Database, session: Session, notes: SessionAggregate
) -> tuple[Session | None, int | None, bool]:
    named = None
    if session.parent_ref:
        named = database.first(
            Session, "(id = ?1 OR store_id = ?1) AND visible", session.parent_ref
        )
    if not notes.is_subagent:
        return named, _delegating_call(database, session, notes, named), False
    call = hashed(notes.store.facts.call_id or "")
    claims = _claims(database, session, "child", session.store_id)
    # A fork holds a copy of the claim. Only a subagent's claim beats the parent that was named:
    # a nested child may know no more than its root.
    claims.sort(key=lambda claim: (claim[0] != named, not claim[0].parent_ref))
    if claims and (named in (None, claims[0][0]) or claims[0][0].parent_ref):
        return claims[0][0], call or claims[0][1], False
    if named and call:
        return named, call, False
    if notes.store.facts.spawn_name:
        # The name is told only once the child runs, so its claim may be the younger of the two.
        by_name = _claims(database, session, "prompt_key", session.prompt_key, earlier_first=False)
        return (*by_name[0], False) if by_name else (None, None, False)
    for claimant, claimed_call in _claims(database, session, "prompt_key", session.prompt_key):
        if claimant == named:
            return named, claimed_call, False
        if not session.parent_ref and load_aggregate(claimant).folder == notes.folder:
            return claimant, claimed_call, True
    return named, None, False


def _delegating_call(
    database: Database, session: Session, notes: SessionAggregate, parent: Session | None
) -> int | None:
    """The parent's latest call with this title. A child that the user started has none."""
    if not (parent and notes.driven and notes.driven.details["opened"].get("by_agent")):
        return None
    call: int | None = database.value(
        "SELECT call FROM spawn WHERE session_id = ?1 AND prompt_key = ?2"
        " ORDER BY time > ?3, abs(time - ?3), call",
        *(parent.row, hashed(title_key(notes.driven.title)), session.started_at),
    )
    return call


def _claims(
    database: Database, session: Session, column: str, value: object, earlier_first: bool = True
) -> list[tuple[Session, int | None]]:
    """Claimants with their calls: the nearest to the session's start first."""
    claims = database.run(
        f"SELECT session_id, call FROM spawn WHERE {column} = ?1 AND session_id != ?2"
        " ORDER BY ?4 AND time > ?3, abs(time - ?3), call LIMIT 20",
        *(value, session.row, session.started_at, earlier_first),
    ).fetchall()
    return [
        (claimant, call)
        for row, call in claims
        for claimant in database.find(Session, "row = ? AND visible", row)
    ]


def _may_descend(database: Database, session: Session, parent: Session) -> bool:
    ancestor = parent.id
    for _ in range(MAX_DEPTH):
        if ancestor == session.id:
            return False
        ancestor = database.value("SELECT parent_id FROM session WHERE id = ?", ancestor)
        if ancestor is None:
            return True
    return False
