"""Delete sessions from the server, and tell those who could see them."""

from django.db import transaction
from django.db.models import Max, QuerySet

from sessions_app.core.event_types import EventType
from team_app.models import Machine, StoredEvent, StoredSession, Tombstone
from team_app.server import events, machines, schema
from team_app.server.events import Audience

_AT_ONCE = 500


def with_descendants(tops: QuerySet[StoredSession]) -> list[StoredSession]:
    found: dict[str, StoredSession] = {}
    while level := [
        each for each in tops.only("id", "local_id", "root_id") if each.id not in found
    ]:
        found |= {each.id: each for each in level}
        tops = StoredSession.objects.filter(parent_id__in=[each.id for each in level])
    return list(found.values())


def erase(sessions: list[StoredSession], owner_id: int) -> list[StoredEvent]:
    """Returns the events, which the caller records. It holds the machine's lock."""
    news = []
    for start in range(0, len(sessions), _AT_ONCE):
        some = sessions[start : start + _AT_ONCE]
        ids = [each.id for each in some]
        shared = schema.shared_ids(ids)
        StoredSession.objects.filter(id__in=ids).only("id").delete()
        # Emptied, not deleted: a client's cursor may be one of their numbers.
        StoredEvent.objects.filter(session_id__in=ids).update(data={}, audience=Audience.NOBODY)
        for each in some:
            audiences = (
                (Audience.OWNER, Audience.OTHERS) if each.id in shared else (Audience.OWNER,)
            )
            news += [
                events.about(each, EventType.SESSION_DELETED, {}, audience, owner_id)
                for audience in audiences
            ]
    return news


@transaction.atomic
def delete_session(session: StoredSession) -> None:
    """For good: its machine does not send it again, even if it goes on."""
    if machine := machines.locked(session.machine_id):
        _bury(machine, with_descendants(StoredSession.objects.filter(row=session.row)), {})


@transaction.atomic
def remove_machine(machine_id: int) -> None:
    if machine := machines.locked(machine_id):
        sessions = StoredSession.objects.filter(machine=machine).only("id", "root_id")
        news = erase(list(sessions), machine.owner_id)
        machine.delete()
        events.record([*news, events.wake(machines.topic(machine_id))])


def prune(before: int) -> int:
    """Delete the trees with no activity since then. Returns how many sessions that was."""
    count = 0
    for machine_id in Machine.objects.values_list("id", flat=True):
        with transaction.atomic():
            if machine := machines.locked(machine_id):
                own = StoredSession.objects.filter(machine=machine)
                trees = own.values_list("root_id").annotate(last=Max("updated_at"))
                old = dict(trees.filter(last__lt=before))
                sessions = with_descendants(own.filter(id__in=old))
                _bury(machine, sessions, old)
                count += len(sessions)
    return count


def _bury(machine: Machine, sessions: list[StoredSession], through: dict[str, int]) -> None:
    Tombstone.objects.bulk_create(
        [
            Tombstone(
                owner_id=machine.owner_id, local_id=s.local_id, through=through.get(s.root_id)
            )
            for s in sessions
        ],
        batch_size=_AT_ONCE,
        ignore_conflicts=True,
    )
    events.record(erase(sessions, machine.owner_id))
