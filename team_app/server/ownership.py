"""From a session that the viewer can see to its stored row, which only its owner may change."""

from sessions_app.core.errors import UserError
from sessions_app.models import Session
from sessions_app.queries import find_session
from team_app.models import StoredSession
from team_app.server.visibility import viewer


class Forbidden(UserError):
    status = 403


def if_own(session: Session) -> StoredSession | None:
    own = StoredSession.objects.filter(row=session.row, machine__owner__id=viewer() or 0)
    return own.select_related("machine").first()


def own_session(reference: str, purpose: str) -> StoredSession:
    """One that the viewer cannot see is not found, exactly like one that does not exist."""
    if stored := if_own(find_session(reference)):
        return stored
    raise Forbidden(f"Only a session's owner can {purpose}.")
