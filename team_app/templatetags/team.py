"""What the viewer can do with a session on the team server."""

from dataclasses import dataclass

import msgspec
from django import template

from sessions_app.journal.schema import UserRequest
from sessions_app.models import Session
from team_app.server import actions, ownership, schema, sharing

register = template.Library()


@dataclass(frozen=True)
class OwnerControls:
    is_shared: bool
    is_shared_by_project: bool
    allows_control: bool
    why_not_steer: str


@register.filter
def owner_controls(session: Session) -> OwnerControls | None:
    """None for anyone but its owner."""
    stored = ownership.if_own(session)
    if stored is None:
        return None
    return OwnerControls(
        bool(schema.shared_ids([stored.id])),
        sharing.is_shared_by_project(stored),
        stored.machine.allow_control and not stored.machine.revoked_at,
        actions.why_not(stored.machine),
    )


@register.filter
def requests(session: Session) -> list[UserRequest]:
    return msgspec.convert(session.pending_permissions, list[UserRequest])
