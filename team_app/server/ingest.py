"""Store what a machine sends. Every id in a batch is looked up among that machine's own."""

import hashlib
from collections.abc import Iterator
from copy import copy
from uuid import UUID

import msgspec
from django.db import transaction
from django.db.models.functions import Now

from sessions_app.core import clock
from sessions_app.core.errors import UserError
from sessions_app.core.event_types import EventType
from sessions_app.core.status import Reason, Status
from team_app.models import Machine, StoredCall, StoredEntry, StoredEvent, StoredSession, Tombstone
from team_app.protocol import Batch, Inventory, SessionUpdate
from team_app.server import entry_rows, events, machines, removal
from team_app.server.words import words_of

MAX_DEPTH = 200
_STATUS_EVENTS: dict[str, str] = {
    Status.ACTIVE: EventType.SESSION_RESUMED,
    Status.PAUSED: EventType.SESSION_PAUSED,
    Status.COMPLETED: EventType.SESSION_COMPLETED,
    Status.ABORTED: EventType.SESSION_ABORTED,
}


class Stale(UserError):
    """The machine builds on something that the server no longer has, or no longer wants."""


def inventory(machine_id: int, local_id: str) -> Inventory:
    session = StoredSession.objects.filter(machine=machine_id, local_id=local_id).first()
    if session is None:
        return Inventory()
    return Inventory(
        exists=True,
        entries=dict(StoredEntry.objects.filter(session=session).values_list("seq", "digest")),
        calls=dict(StoredCall.objects.filter(session=session).values_list("key", "digest")),
    )


def store(machine_id: int, link: UUID, batch: Batch) -> None:
    if len({update.id for update in batch.sessions}) < len(batch.sessions):
        raise UserError("A batch may name each session only once.")
    prepared = [entry_rows.prepare(update) for update in batch.sessions]
    with transaction.atomic():
        machine = machines.require_link(machine_id, link)
        writer = _SessionWriter(machine, batch)
        sessions = [writer.apply(update) for update in batch.sessions]
        writer.finish()
        entry_rows.insert(list(zip(sessions, prepared, strict=True)))
        if batch.deleted:
            doomed = StoredSession.objects.filter(machine=machine, local_id__in=batch.deleted)
            writer.news += removal.erase(removal.with_descendants(doomed), machine.owner_id)
        Machine.objects.filter(id=machine_id).update(seen_at=Now())
        events.record(writer.news)


class _SessionWriter:
    def __init__(self, machine: Machine, batch: Batch) -> None:
        self._machine, self._batch = machine, batch
        self._own = StoredSession.objects.filter(machine=machine)
        self.news: list[StoredEvent] = []
        self._new: list[StoredSession] = []
        named = {name for each in batch.sessions for name in (each.id, each.parent_id) if name}
        self._known = {each.local_id: each for each in self._own.filter(local_id__in=named)}
        unknown = [each.id for each in batch.sessions if each.id not in self._known]
        self._taken = self._make_way_for(unknown) if unknown else set()

    def _make_way_for(self, local_ids: list[str]) -> set[str]:
        """Returns those of the ids that other machines' sessions have."""
        owner_id = self._machine.owner_id
        buried = Tombstone.objects.filter(owner=owner_id, local_id__in=local_ids)
        if throughs := list(buried.values_list("through", flat=True)):
            if None in throughs:
                raise Stale("This session was deleted on the server.")
            buried.delete()
        # A machine that was revoked and has joined again replaces its earlier copies.
        revoked = Machine.objects.filter(owner=owner_id, revoked_at__isnull=False)
        earlier = StoredSession.objects.filter(machine__in=revoked, local_id__in=local_ids)
        self.news += removal.erase(list(earlier.only("id", "root_id")), owner_id)
        return set(StoredSession.objects.filter(id__in=local_ids).values_list("id", flat=True))

    def apply(self, update: SessionUpdate) -> StoredSession:
        session = self._known.get(update.id)
        before = copy(session)
        if session is None:
            session = self._create(update)
        self._place(session, update)
        for name, value in msgspec.to_builtins(update.header).items():
            setattr(session, name, value)
        session.scope, session.has_store = update.scope, update.has_store
        session.words = words_of(session.name or session.title)
        session.stamp = self._batch.stamps.get(update.id, "")
        session.revision += bool(update.entries)
        session.epoch += bool(update.removed_entries)  # open pages may show them, and must reload
        if before:
            session.save(force_update=True)
            entry_rows.clear_replaced(session, update)
            self._withdraw_request_events(before, session)
        self._known[update.id] = session
        self.news += self._events(before, session)
        return session

    def finish(self) -> None:
        StoredSession.objects.bulk_create(self._new)
        for local_id in self._batch.stamps.keys() - {each.id for each in self._batch.sessions}:
            self._own.filter(local_id=local_id).update(stamp=self._batch.stamps[local_id])

    def _create(self, update: SessionUpdate) -> StoredSession:
        if not update.is_new:
            raise Stale("The server does not have this session.")
        public_id = update.id
        if public_id in self._taken:
            alias = f"{self._machine.credential_digest} {update.id}"
            public_id = hashlib.sha256(alias.encode()).hexdigest()[:20]
        session = StoredSession(
            id=public_id, machine=self._machine, local_id=update.id, revision=0, epoch=clock.now()
        )
        self._new.append(session)
        return session

    def _place(self, session: StoredSession, update: SessionUpdate) -> None:
        """The server works out the root and the depth itself, so that every tree is a tree."""
        if update.parent_id is None:
            session.parent_id, session.root_id, session.depth = None, session.id, 0
            return
        parent = self._known.get(update.parent_id)
        if parent is None:
            raise Stale("The server does not have this session's parent.")
        is_moved = session.row is not None and parent.id != session.parent_id
        if parent.depth >= MAX_DEPTH or (is_moved and self._descends_from(parent, session)):
            raise UserError(
                f"The session {update.id} is its own ancestor, or lies deeper than {MAX_DEPTH}."
            )
        session.parent_id, session.root_id = parent.id, parent.root_id
        session.depth = parent.depth + 1

    def _descends_from(self, session: StoredSession, ancestor: StoredSession) -> bool:
        unsaved = {each.id: each for each in self._new}
        current: StoredSession | None = session
        for _ in range(MAX_DEPTH):
            if current is None or current.id == ancestor.id:
                return current is not None
            above = current.parent_id or ""
            current = unsaved.get(above) or self._own.filter(id=above).first()
        return True

    def _withdraw_request_events(self, before: StoredSession, session: StoredSession) -> None:
        """Their text is a copy, which a secret that is recognised later would not reach."""
        for request in before.pending_permissions:
            if request not in session.pending_permissions:
                asked = StoredEvent.objects.filter(
                    session_id=session.id, data__request_id=request["id"]
                )
                asked.update(data={"request_id": request["id"]})

    def _events(
        self, before: StoredSession | None, session: StoredSession
    ) -> Iterator[StoredEvent]:
        state = {"status": session.status, "activity": session.activity, "reason": session.reason}
        if self._batch.is_live and before is None:
            yield events.about(session, EventType.SESSION_STARTED, {"parent_id": session.parent_id})
        yield events.about(session, EventType.SESSION_UPDATED, state)
        was = before.status if before and before.reason != Reason.OFFLINE else Status.ACTIVE
        if session.status != was and (self._batch.is_live or before):
            yield events.about(session, _STATUS_EVENTS[session.status], state)
        earlier = {request["id"] for request in before.pending_permissions} if before else set()
        for request in session.pending_permissions:
            if request["id"] not in earlier:
                asked = {name: request[name] for name in ("title", "options")}
                asked["request_id"] = request["id"]
                yield events.about(session, EventType.PERMISSION_REQUESTED, asked)
