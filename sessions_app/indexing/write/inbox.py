"""The columns that Now reads: what a session last did, and whether the user has seen it."""

import msgspec

from sessions_app.core import clock
from sessions_app.core.items import MAX_COUNT
from sessions_app.core.limit_reports import LimitReports
from sessions_app.core.marks import Marks
from sessions_app.core.silence import SILENCE_LIMITS_MS
from sessions_app.core.status import Activity, Reason, Status
from sessions_app.indexing.write.aggregate import SessionAggregate
from sessions_app.models import Session

UNREAD_DAYS = 7  # so that a return after a month does not list all that happened meanwhile
_UNREAD_MS = UNREAD_DAYS * 24 * 3600 * 1000
_LIMITS = (Reason.ERROR, Reason.MAX_TURNS, Reason.MAX_TIME, Reason.MAX_COST)


def update_columns(
    session: Session, aggregate: SessionAggregate, marks: Marks, reports: LimitReports
) -> None:
    """Call this once the status is set."""
    now = clock.now()
    _set_latest(session, aggregate)
    _set_context(session, aggregate, reports.context_limits.get(session.native_id or ""))
    _set_unread(session, marks, now)
    if session.activity == Activity.WORKING:
        for limit in SILENCE_LIMITS_MS:  # a changed row makes open pages look for the silence
            _recheck(session, session.silent_since + limit, now)


def _set_latest(session: Session, aggregate: SessionAggregate) -> None:
    store, journal = aggregate.store.latest, aggregate.journal.latest
    older, newer = (store, journal) if journal.news_at > store.news_at else (journal, store)
    session.last_reply = newer.reply or older.reply
    session.news_at = newer.news_at or (session.updated_at if session.last_reply else 0)
    if session.driven and session.reason in _LIMITS:  # these may leave no entry
        session.news_at = max([session.news_at, *(m["time"] for m in session.driven["history"])])
    prompted_at = max(aggregate.store.prompted_at, aggregate.journal.prompted_at)
    session.plan = msgspec.to_builtins(newer.steps(prompted_at) or older.steps(prompted_at)) or None


def _set_context(session: Session, aggregate: SessionAggregate, terminal_limit: int | None) -> None:
    """The store's figures, else those that a driven agent reported.

    A journal's own usage is a whole turn's sum, which says nothing of the context.
    """
    stored, reported = aggregate.store.latest, (session.driven or {}).get("context") or {}
    if stored.context_tokens is None and reported:
        session.context_tokens, session.context_at = reported["tokens"] or None, reported["time"]
    else:
        session.context_tokens, session.context_at = (
            stored.context_tokens or None,
            stored.context_at,
        )
    limit = aggregate.store.facts.context_limit or terminal_limit or reported.get("limit") or 0
    session.context_limit = limit if 0 < limit < MAX_COUNT else None


def _set_unread(session: Session, marks: Marks, now: int) -> None:
    """Unread is for a root that has stopped by itself; a subagent's end is its parent's news."""
    inbox_since = marks.inbox_since or now
    session.read_through = max(inbox_since, marks.read_through.get(session.id, 0))
    has_stopped = session.visible and not session.is_busy and not session.store_label
    has_stopped &= session.held_in != "import"
    by_user = session.reason == Reason.CANCELLED or (
        session.status == Status.PAUSED and not session.reason
    )
    is_new = session.news_at > max(session.read_through, now - _UNREAD_MS)
    is_root = session.parent_id is None and session.kind != "subagent"
    session.unread = has_stopped and is_root and is_new and not by_user
    if session.unread:
        _recheck(session, session.news_at + _UNREAD_MS, now)
    dismissed_through = max(inbox_since, marks.dismissed_through.get(session.id, 0))
    waits_for_merge = session.unmerged_files > 0 and session.news_at > dismissed_through
    session.to_review = session.unread or (has_stopped and waits_for_merge)


def _recheck(session: Session, time: int, now: int) -> None:
    if time > now:
        session.recheck_at = min(time, session.recheck_at or time)
