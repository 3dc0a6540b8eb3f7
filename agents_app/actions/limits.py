"""Whether a rate or usage limit stopped a session, and when that limit resets."""

from typing import NamedTuple

from sessions_app import transcript
from sessions_app.core import clock, usage_limits
from sessions_app.core.entries import Kind
from sessions_app.core.status import Reason
from sessions_app.indexing.write.aggregate import load_aggregate
from sessions_app.models import Session

_TURN_KINDS = (Kind.PROMPT, Kind.REPLY, Kind.CALL, Kind.ERROR)
_LAST_ENTRIES = 3  # an agent may report one failure several times, with the time in only one
_USED_UP_PERCENT = 99


class Limit(NamedTuple):
    resets_at: int | None  # None if the agent did not say

    @property
    def has_reset(self) -> bool:
        return self.resets_at is not None and self.resets_at < clock.now()


def limit_of(session: Session) -> Limit | None:
    if session.is_busy:
        return None
    errors = []
    for row in transcript.rows(session).filter(kind__in=_TURN_KINDS).reverse()[:_LAST_ENTRIES]:
        if row.kind != Kind.ERROR:
            break
        errors.append((transcript.load([row])[0].entry.text, row.time or session.updated_at))
    if session.reason == Reason.ERROR:
        errors.append((session.evidence, session.updated_at))
    errors = [(text, time) for text, time in errors if usage_limits.is_limit(text)]
    if not errors:
        return None
    stated = (usage_limits.reset_time(text, time) for text, time in errors)
    recorded = [
        quota.resets_at
        for quota in load_aggregate(session).store.facts.quotas or ()
        if quota.used_percent >= _USED_UP_PERCENT
        and quota.resets_at
        and quota.resets_at > errors[0][1]
    ]
    return Limit(next(filter(None, stated), max(recorded, default=None)))
