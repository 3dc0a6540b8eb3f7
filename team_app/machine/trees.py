"""The trees of sessions that a machine sends, and a stamp of each one's state."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from operator import attrgetter

from django.db.models import QuerySet

from sessions_app.models import Session
from team_app import protocol

_STATE = attrgetter("id", "parent_id", "epoch", "revision", *protocol.Header.__struct_fields__)
_VERSION = version("sessionyard")  # a new one may mask more


def sendable() -> QuerySet[Session]:
    """An imported bundle is somebody else's session."""
    sessions = Session.objects.filter(visible=True).exclude(held_in="import")
    return sessions.defer("aggregate", "driven")


def state_of(session: Session) -> str:
    return repr(_STATE(session))


def wanted_part(members: Iterable[Session], unwanted: Mapping[str, int | None]) -> list[Session]:
    """One root's sessions, parents first, without those that were deleted on the server."""
    members = sorted(members, key=attrgetter("depth", "started_at", "id"))
    updated_at = max((each.updated_at for each in members), default=0)
    left_out = set()
    for session in members:
        through = unwanted.get(session.id, -1)
        if through is None or through >= updated_at or session.parent_id in left_out:
            left_out.add(session.id)
    return [each for each in members if each.id not in left_out]


def by_root(sessions: Iterable[Session]) -> dict[str, list[Session]]:
    trees = defaultdict(list)
    for session in sessions:
        trees[str(session.root_id)].append(session)
    return trees


def stamp(tree: list[Session], salt: str) -> str:
    """One for the whole tree, since a secret in one session changes how the others are masked."""
    state = repr((salt, _VERSION, [state_of(each) for each in tree]))
    return hashlib.sha256(state.encode(errors="replace")).hexdigest()[:24]
