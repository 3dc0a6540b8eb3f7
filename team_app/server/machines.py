"""A machine's life on the server: joining, coming online, going offline and being revoked."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from sessions_app.core.errors import UserError
from sessions_app.core.event_types import EventType
from sessions_app.core.status import OPEN_STATUSES, Reason, Status
from team_app import protocol
from team_app.models import Machine, ProjectShare, Secret, StoredEvent, StoredSession, Tombstone
from team_app.server import events, tokens


class Unauthorized(UserError):
    status = 401


class LinkEnded(Exception):
    """This websocket may no longer speak for its machine."""

    def __init__(self) -> None:
        super().__init__("This machine was revoked, was silent too long, or has connected again.")


def topic(machine_id: int) -> str:
    return f"machine:{machine_id}"


@transaction.atomic
def join(request: protocol.JoinRequest) -> protocol.Joined:
    owner = tokens.use_up(Secret.Kind.CODE, request.code)
    if owner is None:
        raise Unauthorized("This code is wrong, used or expired. The server's Team page makes one.")
    taken = set(Machine.objects.filter(owner=owner, revoked_at=None).values_list("name", flat=True))
    names = [request.name, *(f"{request.name}-{n + 2}" for n in range(len(taken)))]
    credential = tokens.new_secret()
    machine = Machine.objects.create(
        owner=owner,
        name=next(name for name in names if name not in taken),
        credential_digest=tokens.digest(credential),
        allow_control=request.allow_control,
    )
    shares = [ProjectShare(machine=machine, scope=s.scope, path=s.path) for s in request.shares]
    ProjectShare.objects.bulk_create(shares, ignore_conflicts=True)
    return protocol.Joined(owner.username, machine.name, credential)


def _in_good_standing() -> QuerySet[Machine]:
    return Machine.objects.filter(revoked_at=None, owner__is_active=True)


def with_credential(credential: str) -> Machine | None:
    return _in_good_standing().filter(credential_digest=tokens.digest(credential)).first()


def locked(machine_id: int) -> Machine | None:
    return Machine.objects.select_for_update(no_key=True).filter(id=machine_id).first()


def require_link(machine_id: int, link: UUID) -> Machine:
    """Lock the machine for a write. An older websocket's late message is refused here."""
    machine = locked(machine_id)
    if machine is None or machine.link != link:
        raise LinkEnded
    return machine


def is_linked(machine_id: int, link: UUID) -> bool:
    return Machine.objects.filter(id=machine_id, link=link).exists()


def note_sign_of_life(machine_id: int, link: UUID) -> None:
    if not _in_good_standing().filter(id=machine_id, link=link).update(seen_at=Now()):
        raise LinkEnded


@transaction.atomic
def come_online(machine_id: int, link: UUID, hello: protocol.Hello) -> protocol.Holdings:
    machine = locked(machine_id)
    if machine is None or machine.revoked_at:
        raise LinkEnded
    changes = {"link": link, "seen_at": Now(), "allow_control": hello.allow_control}
    Machine.objects.filter(id=machine_id).update(**changes)
    stamps = dict(StoredSession.objects.filter(machine=machine).values_list("local_id", "stamp"))
    tombstones = Tombstone.objects.filter(owner=machine.owner_id).values_list("local_id", "through")
    unwanted = {local_id: through for local_id, through in tombstones if local_id not in stamps}
    events.record([events.wake(topic(machine_id))])
    return protocol.Holdings(stamps, unwanted)


@transaction.atomic
def go_offline(machine_id: int, link: UUID | None) -> None:
    if (machine := locked(machine_id)) and machine.link == link:
        _end_link(machine, Q(status=Status.ACTIVE), Status.PAUSED, Reason.OFFLINE, "is offline")


@transaction.atomic
def revoke(machine_id: int) -> None:
    """Its sessions stay."""
    if machine := locked(machine_id):
        Machine.objects.filter(id=machine_id, revoked_at=None).update(revoked_at=Now())
        is_open = Q(status__in=OPEN_STATUSES)
        _end_link(machine, is_open, Status.ABORTED, Reason.INTERRUPTED, "was revoked")


def expire_silent() -> None:
    """For a network that was cut, and for a web process that died with its websockets."""
    limit = Now() - timedelta(seconds=protocol.SILENCE_SECONDS)
    silent = Machine.objects.filter(link__isnull=False, seen_at__lt=limit)
    for machine_id, link in silent.values_list("id", "link"):
        go_offline(machine_id, link)


def _end_link(machine: Machine, affected: Q, status: Status, reason: Reason, why: str) -> None:
    Machine.objects.filter(id=machine.id).update(link=None)
    own = StoredSession.objects.filter(machine=machine)
    sessions = list(own.filter(affected).only("id", "root_id"))
    state = {"status": status, "activity": None, "reason": reason}
    evidence = f"its machine, {machine.name}, {why}"
    StoredEvent.objects.filter(
        session_id__in=[each.id for each in sessions], type=EventType.PERMISSION_REQUESTED
    ).update(data={})  # their text could no longer be masked again
    own.filter(affected).update(**state, evidence=evidence, doing="", pending_permissions=[])
    # Without their stamps these trees are sent again, with their true statuses.
    own.filter(id__in={each.root_id for each in sessions}).update(stamp="")
    changes = [events.about(each, EventType.SESSION_UPDATED, dict(state)) for each in sessions]
    events.record([*changes, events.wake(topic(machine.id))])
