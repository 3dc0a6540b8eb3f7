"""Recompute a session's derived columns, and record the events that follow from a change."""

from hashlib import sha256

import msgspec

from sessions_app.core import clock, hub, marks
from sessions_app.core.entries import Json
from sessions_app.core.event_types import EventType
from sessions_app.core.items import DrivenSession
from sessions_app.core.limit_reports import LimitReports
from sessions_app.core.shell_parents import ShellParents
from sessions_app.core.status import (
    Evidence,
    JournalEvidence,
    ParentEvidence,
    ProcessEvidence,
    ResolvedStatus,
    Status,
    Turn,
    resolve_status,
)
from sessions_app.core.text import one_line
from sessions_app.indexing.parse.batch import ChildLink, hashed
from sessions_app.indexing.write import inbox, links
from sessions_app.indexing.write.aggregate import SessionAggregate, load_aggregate, store_aggregate
from sessions_app.indexing.write.database import (
    Database,
    blank,
    column_values,
    json_array,
    snapshot,
)
from sessions_app.indexing.write.erasing import Eraser
from sessions_app.indexing.write.fulltext import FullText
from sessions_app.indexing.write.projects import project_name, project_path
from sessions_app.indexing.write.quotas import record_quotas
from sessions_app.models import Event, Session
from sessions_app.readers.base import OwningProcess
from sessions_app.signals import status_changed

KEPT_EVENTS = 20_000
_PRUNE_EVERY = 500  # events
_STATUS_EVENTS: dict[str, str] = {
    Status.ACTIVE: EventType.SESSION_RESUMED,
    Status.COMPLETED: EventType.SESSION_COMPLETED,
    Status.ABORTED: EventType.SESSION_ABORTED,
}


class SessionUpdater:
    def __init__(self, database: Database, serving: bool, since: int) -> None:
        self.database = database
        self.fulltext = FullText(database)
        self.eraser = Eraser(self.fulltext)
        self.serving = serving
        self.since = since  # what happened before this moment is backlog, and sends no events
        self.marks = marks.load()
        self.processes: dict[str, OwningProcess] = {}  # by store_id
        self.agents_with_visible_processes: set[str] = set()
        self.shell_parents = ShellParents()
        self.limit_reports = LimitReports()
        self.has_unmatched_session = False  # one that a process may turn out to have open
        self.directories: dict[str, str] = {}  # that sessions ran in, by their SHA-256
        self.cleared: dict[str, str] = {}  # the statuses of sessions that are being read again
        self._changed: set[str] = set()
        self._has_new_events = False
        self._events_until_pruning = 0

    def new_session(self, session_id: str) -> Session:
        session = _blank_session(session_id)
        session.epoch = clock.now()  # an open page may know an earlier row with this id
        self.database.save(session)
        return session

    def recompute(
        self,
        session: Session,
        aggregate: SessionAggregate,
        child_links: list[ChildLink] | None = None,
        live: bool = True,
        changed: bool = False,
    ) -> None:
        """Derive the session's row from its aggregate, and save it if anything changed.

        The order matters: the parent link needs the times and the prompt key, and the title and the
        status both need the link. If something that children inherit has changed, or `child_links`
        may adopt a child, those sessions are recomputed too. The recursion ends at the rows that
        come out the same.

        `live` sends events, and is false for old history. `changed` forces the save, for a caller
        that has changed columns itself.
        """
        before = snapshot(session)
        self._describe(session, aggregate)
        seen_parent = self.shell_parents.parent_of(session.store_id, session.started_at)
        links.link(self.database, session, aggregate, seen_parent)
        session.title = self.marks.names.get(session.id) or _title(
            self.database, session, aggregate
        )
        from_journal = self._update_status(session, aggregate)
        if before.needs_you and not session.needs_you:
            session.answered_at = clock.now()
        inbox.update_columns(session, aggregate, self.marks, self.limit_reports)
        store_aggregate(session, aggregate)
        if not changed and column_values(session) == column_values(before):
            return
        self.database.save(session)
        self.mark_changed(session)
        if session.title != before.title:
            self.fulltext.set_title(session.row, session.title)
        if live and session.visible:
            self._emit_change_events(before, session, from_journal)
        if child_links or _as_parent(session) != _as_parent(before):
            seen_children = self.shell_parents.by_parent.get(session.store_id, [])
            for row in links.dependants(self.database, session, child_links or [], seen_children):
                self.recompute_where("row = ?", row, live=live)

    def recompute_where(
        self, where: str, *values: object, live: bool = True, changed: bool = False
    ) -> None:
        for row in self.database.column(f"SELECT row FROM session WHERE {where}", *values):
            # Fetched one by one: recomputing a parent may change the rows that follow.
            for session in self.database.find(Session, "row = ?", row):
                self.recompute(session, load_aggregate(session), live=live, changed=changed)

    def apply_marks(self) -> None:
        """Reload the marks file, and recompute the sessions whose marks have changed."""
        self.database.begin()
        self.marks = marks.load()
        current = self.marks.by_session()
        applied = self.database.setting("marks") or {}
        if changed_ids := [
            each for each in applied | current if applied.get(each) != current.get(each)
        ]:
            self.recompute_where("id IN (SELECT value FROM json_each(?))", json_array(changed_ids))
            self.database.set_setting("marks", current)

    def apply_limit_reports(self) -> None:
        for report in self.limit_reports.take_new():
            record_quotas(self.database, report.agent, report.readings())
            where = "native_id = ? AND context_limit IS NOT ?"
            self.recompute_where(where, report.native_id, report.context_limit, live=False)
            named = "SELECT id FROM session WHERE native_id = ?"
            self._changed.update(self.database.column(named, report.native_id))  # for its quota

    def add_directories(self, *directories: str) -> None:
        for directory in filter(None, directories):
            self.directories[sha256(directory.encode()).hexdigest()] = directory

    def mark_changed(self, session: Session) -> None:
        self._changed.update((session.id, session.root_id))

    def emit_event(self, event_type: str, session_id: str, data: Json, time: int = 0) -> None:
        if self.serving:
            self.database.save(Event(None, event_type, session_id, time or clock.now(), data))
            self._has_new_events = True
            self._events_until_pruning -= 1

    def commit(self) -> None:
        self.fulltext.flush()
        if self._events_until_pruning < 0:
            self._prune_events()
        self.database.commit()
        if self._changed or self._has_new_events:
            hub.publish(self._changed)
        self._changed, self._has_new_events = set(), False

    def _prune_events(self) -> None:
        """Drop the oldest text chunks first, so that streaming cannot push out other events."""
        self._events_until_pruning = _PRUNE_EVERY
        is_chunk = "json_type(data, '$.text_chunk') IS NOT NULL"
        newest = "(SELECT max(seq) FROM event)"
        self.database.run(
            f"DELETE FROM event WHERE seq <= {newest} - ? AND {is_chunk}", KEPT_EVENTS
        )
        last_dropped = "(SELECT seq FROM event ORDER BY seq DESC LIMIT 1 OFFSET ?)"
        self.database.run(f"DELETE FROM event WHERE seq <= {last_dropped}", 2 * KEPT_EVENTS)

    def _describe(self, session: Session, aggregate: SessionAggregate) -> None:
        store, facts, driven = aggregate.store, aggregate.store.facts, aggregate.driven
        shown = store.has_conversation if facts.hidden is None else not facts.hidden
        session.visible = bool(driven) or (shown and session.parent_ref not in self.marks.deleted)
        session.starred = session.id in self.marks.stars
        session.agent_version = facts.agent_version or ""
        session.model = store.model or facts.model or aggregate.journal.model
        session.prompt_key = hashed(facts.spawn_name or "") or store.prompt_key
        session.native_id = facts.native_id or aggregate.native_id or None
        session.kind = facts.kind or ("subagent" if aggregate.is_subagent else "session")
        session.subagent_type = facts.subagent_type or ""
        session.cwd = facts.cwd or self.directories.get(facts.cwd_hash or "", "")
        session.branch, session.base_commit = facts.branch or None, facts.base_commit or None
        session.started_at = store.started_at or aggregate.modified
        session.updated_at = store.updated_at or aggregate.modified
        if driven:
            _describe_driven(session, aggregate)
        session.project_path = (
            (driven and driven.project_path) or facts.project_path or self._project(session)
        )
        session.project = project_name(session.project_path)
        self.add_directories(session.cwd, session.project_path)

    def _project(self, session: Session) -> str:
        """A subagent belongs to its parent's project, even once their worktree is gone."""
        inherited = session.parent_ref and self.database.value(
            "SELECT project_path FROM session WHERE (id = ?1 OR store_id = ?1) AND cwd = ?2",
            *(session.parent_ref, session.cwd),
        )
        return inherited or project_path(session.cwd)

    def _update_status(self, session: Session, aggregate: SessionAggregate) -> bool:
        """Set the status columns. Return whether the status comes from the journal."""
        owner = self.processes.get(session.store_id)
        found = resolve_status(self._evidence(session, aggregate, owner), clock.now())
        _set_status(session, found, aggregate.driven)
        # Some agents record a retry only in their store.
        store_is_newer = (aggregate.store.updated_at or 0) >= session.updated_at
        if session.is_mid_turn and (
            not session.doing or (aggregate.store.retrying and store_is_newer)
        ):
            session.doing = aggregate.store.doing
        session.process = msgspec.to_builtins(owner) if owner and owner.alive else None
        if owner and session.process and not found.from_journal:
            session.pending_permissions = owner.requests
        elif session.is_mid_turn and not (found.from_journal or aggregate.is_subagent):
            self.has_unmatched_session = True
        return found.from_journal

    def _evidence(
        self, session: Session, aggregate: SessionAggregate, owner: OwningProcess | None
    ) -> Evidence:
        facts, driven = aggregate.store.facts, aggregate.driven
        journal = stated = process = parent = None
        if driven:
            journal = JournalEvidence(_recorded_status(driven), driven.updated_at, self.serving)
        if facts.status:
            stated = ResolvedStatus(facts.status, facts.evidence or "", reason=facts.reason)
        if owner:
            process = ProcessEvidence(owner.alive, owner.evidence, owner.activity)
        host_id = None if session.started_by_shell else session.parent_id
        if above := host_id and self.database.first(Session, "id = ?", host_id):
            prompted_at = load_aggregate(above).store.prompted_at
            parent = ParentEvidence(above.status, above.reason, prompted_at, bool(above.driven))
        return Evidence(
            journal=journal,
            stated=stated,
            process=process,
            turn="cancelled" if parent and self._was_stopped(session, facts.turn) else facts.turn,
            is_copy=session.held_in in ("archive", "import"),
            parent=parent,
            prompted_at=aggregate.store.prompted_at,
            updated_at=session.updated_at,
            processes_are_visible=session.agent in self.agents_with_visible_processes,
        )

    def _was_stopped(self, subagent: Session, turn: Turn | None) -> bool:
        """Whether a subagent's failure was only the cancelling of the call that started it."""
        cancelled = "SELECT 1 FROM child_link WHERE child = ? AND cancelled"
        return turn == "error" and bool(self.database.value(cancelled, subagent.store_id))

    def _emit_change_events(self, before: Session, session: Session, from_journal: bool) -> None:
        data = {"status": session.status, "activity": session.activity, "reason": session.reason}
        previous = before.status if before.visible else self.cleared.pop(session.id, "")
        if not previous and not from_journal:
            self.emit_event(EventType.SESSION_STARTED, session.id, {"parent_id": session.parent_id})
        self.emit_event(EventType.SESSION_UPDATED, session.id, data)
        if session.status != (previous or Status.ACTIVE) and not from_journal:
            self.emit_event(_STATUS_EVENTS[session.status], session.id, data)
        earlier = {request["id"] for request in before.pending_permissions}
        for request in [] if from_journal else session.pending_permissions:
            if request["id"] not in earlier:
                asked = {name: request[name] for name in ("title", "options")}
                asked["request_id"] = request["id"]
                self.emit_event(EventType.PERMISSION_REQUESTED, session.id, asked)
        if not previous or (before.status, before.activity) != (session.status, session.activity):
            status_changed.send(Session, before=before, session=session)


def session_from_journal(
    session_id: str, driven: DrivenSession, indexed: Session | None
) -> Session:
    """A driven session's row as it will be once the indexer has read its journal. Not saved."""
    session = indexed or _blank_session(session_id)
    if indexed is None:
        session.title, session.held_in = one_line(driven.title), "local"
        session.parent_id, session.depth = driven.parent_id, driven.details["opened"]["depth"]
        session.project_path = driven.project_path
        session.project = project_name(driven.project_path)
    aggregate = load_aggregate(session)
    aggregate.driven = driven
    _describe_driven(session, aggregate)
    _set_status(session, _recorded_status(driven), driven)
    return session


def _blank_session(session_id: str) -> Session:
    session = blank(Session, id=session_id, store_id=session_id, root_id=session_id)
    session.pending_permissions = []
    return session


def _recorded_status(driven: DrivenSession) -> ResolvedStatus:
    return ResolvedStatus(
        driven.status, driven.evidence, driven.activity, driven.reason, from_journal=True
    )


def _set_status(session: Session, found: ResolvedStatus, driven: DrivenSession | None) -> None:
    session.status, session.activity, session.reason = found.status, found.activity, found.reason
    session.evidence, session.recheck_at = found.evidence, found.recheck_at
    running = driven if found.from_journal and session.is_active else None
    session.pending_permissions = running.pending_permissions if running else []
    session.doing = running.doing if running else ""


def _title(database: Database, session: Session, aggregate: SessionAggregate) -> str:
    titles = (aggregate.store.title, aggregate.external_title, aggregate.journal.title)
    offered = [title for title in titles if title and title.rank > 0]
    if offered:
        return max(offered, key=lambda title: title.rank).text
    placeholder = aggregate.store.title.text if aggregate.store.title else ""
    given = (
        one_line(aggregate.driven.title)
        if aggregate.driven
        else links.description(database, session)
    )
    return (
        given
        or aggregate.store.first_prompt
        or aggregate.journal.first_prompt
        or placeholder
        or "Untitled"
    )


def _describe_driven(session: Session, aggregate: SessionAggregate) -> None:
    driven = aggregate.driven
    assert driven is not None
    session.agent, session.kind, session.driven = driven.agent, driven.kind, driven.details
    session.native_id = driven.native_id or session.native_id
    session.cwd = driven.cwd
    session.branch = driven.branch or session.branch
    session.base_commit = driven.base_commit or session.base_commit
    session.subagent_type = driven.subagent_type
    opened = driven.details.get("opened", {})
    session.continued_from = opened.get("continued_from")
    session.attempt_group = opened.get("attempt_group")
    session.parent_ref = driven.parent_id or ""
    session.started_at = min(driven.started_at, aggregate.store.started_at or driven.started_at)
    session.updated_at = max(driven.updated_at, aggregate.store.updated_at or 0)


def _as_parent(session: Session) -> tuple[object, ...]:
    """The columns that a session's children depend on."""
    place = (session.visible, session.root_id, session.depth, session.project_path)
    return (*place, session.status, session.reason)
