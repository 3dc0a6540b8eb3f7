"""The event log. Many processes write it, and its numbers still become visible in order."""

from collections.abc import Iterable

from django.db import connection, transaction
from django.db.models import Max, Min
from django.dispatch import Signal

from sessions_app.core import clock
from sessions_app.core.entries import Json
from team_app.models import StoredEvent, StoredSession

KEPT_EVENTS = 200_000
_LOCK = 0x5359_0001

Audience = StoredEvent.Audience
committed = Signal()


def about(
    session: StoredSession,
    kind: str,
    data: Json | None = None,
    audience: str = Audience.VIEWERS,
    owner_id: int | None = None,
) -> StoredEvent:
    return StoredEvent(
        None, kind, session.id, session.root_id, clock.now(), data or {}, audience, owner_id
    )


def wake(topic: str) -> StoredEvent:
    """An event that no client sees. It reaches the hub of every web process under this name."""
    return StoredEvent(None, "", topic, topic, clock.now(), {}, Audience.NOBODY, None)


def record(events: Iterable[StoredEvent]) -> None:
    """Call this last in a transaction.

    The lock is held until the commit. Without it a reader could see event 8 while 7 is still
    uncommitted, move its cursor on, and miss 7 for good.
    """
    if events := list(events):
        with transaction.atomic(savepoint=False), connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            StoredEvent.objects.bulk_create(events, batch_size=1000)
            transaction.on_commit(lambda: committed.send(None))


def number_range() -> tuple[int, int]:
    found = StoredEvent.objects.aggregate(
        oldest=Min("seq", default=1), newest=Max("seq", default=0)
    )
    return found["oldest"], found["newest"]


def topics_after(cursor: int | None) -> tuple[int, set[str]]:
    """The newest number, and the sessions and topics that events past the cursor name."""
    newest = number_range()[1]
    if cursor is None or newest <= cursor:
        return newest, set()
    named = StoredEvent.objects.filter(seq__gt=cursor, seq__lte=newest)
    return newest, {name for pair in named.values_list("session_id", "root_id") for name in pair}


def prune() -> None:
    StoredEvent.objects.filter(seq__lte=number_range()[1] - KEPT_EVENTS).delete()
