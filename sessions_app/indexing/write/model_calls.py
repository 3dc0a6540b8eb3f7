"""Model calls, their cost, and which session owns a call that forks have copied."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from sessions_app.core.entries import Kind
from sessions_app.core.items import Usage
from sessions_app.indexing.parse.batch import PendingModelCall
from sessions_app.indexing.write.aggregate import SessionAggregate, load_aggregate, store_aggregate
from sessions_app.indexing.write.database import Database, json_array
from sessions_app.indexing.write.entries import count_files
from sessions_app.indexing.write.usage_sums import COST_DIGITS
from sessions_app.models import TOKEN_FIELDS, Session
from sessions_app.pricing import Prices

_SUMS = (
    f"SELECT {', '.join(f'coalesce(sum({name}), 0)' for name in TOKEN_FIELDS)}, total(cost_usd),"
    " count(cost_usd), count(*) - count(cost_usd) FROM model_call"
    " WHERE session_id = ? AND NOT copied"
)
_TERMS = ("provider", "service_tier", "us_only", "web_searches")  # in Usage and in its row
_terms_of = attrgetter(*_TERMS)
_COLUMNS = (
    "session_id", "key", "origin", "position", "copied", "marked_copy", "model", "time",
    *TOKEN_FIELDS, "cache_write_hour_tokens", "recorded_cost", "final_cost", "cost_usd",
    "outside_context", *_TERMS,
)  # fmt: skip
_WITH_KEYS = " AND key IN (SELECT value FROM json_each(?))"


def add_calls(
    database: Database,
    prices: Prices,
    session: Session,
    aggregate: SessionAggregate,
    pending_calls: list[tuple[int, PendingModelCall]],
) -> bool:
    """Store the calls and update the totals. True if shared calls must be assigned again."""
    latest = {call.key: (position, call) for position, call in pending_calls}
    if not latest:
        return False
    scope = (session.row, json_array(latest))
    if database.value("SELECT 1 FROM model_call WHERE session_id = ? LIMIT 1", session.row):
        _adjust_totals(session, aggregate, database.run(_SUMS + _WITH_KEYS, *scope).fetchone(), -1)
        database.run("DELETE FROM model_call WHERE session_id = ?" + _WITH_KEYS, *scope)
    fallback_time = aggregate.store.started_at or aggregate.modified
    rows = (
        _row(prices, session, position, call, fallback_time) for position, call in latest.values()
    )
    database.insert("model_call", _COLUMNS, rows)
    _adjust_totals(session, aggregate, database.run(_SUMS + _WITH_KEYS, *scope).fetchone(), 1)
    shared = database.value(
        "SELECT 1 FROM model_call INDEXED BY model_call_by_origin"
        " WHERE origin IN (SELECT value FROM json_each(?)) AND session_id != ?",
        *(json_array(call.origin for _, call in latest.values()), session.row),
    )
    return bool(
        shared or aggregate.all_shared or any(call.usage.copied for _, call in pending_calls)
    )


def sessions_sharing_calls(database: Database, session_row: int) -> set[int]:
    """The other sessions that hold one of this session's calls."""
    return set(
        database.column(
            "SELECT DISTINCT other.session_id FROM model_call own JOIN model_call other"
            " USING (origin) WHERE own.session_id = ?1 AND other.session_id != ?1",
            session_row,
        )
    )


def assign_shared_calls(database: Database, session_rows: Iterable[int]) -> list[Session]:
    """Give each shared call to one of its holders, whatever order they were read in."""
    group, pending = set(), list(session_rows)
    while pending:
        if (row := pending.pop()) not in group:
            group.add(row)
            pending += sessions_sharing_calls(database, row)
    sessions = database.find(Session, "row IN (SELECT value FROM json_each(?))", json_array(group))
    calls = database.run(
        "SELECT id, session_id, origin, time, marked_copy, copied FROM model_call"
        " WHERE session_id IN (SELECT value FROM json_each(?))",
        json_array(group),
    ).fetchall()
    holders: dict[int, set[int]] = defaultdict(set)
    for _, row, origin, _, marked, _ in calls:
        if origin is not None and not marked:
            holders[origin].add(row)
    first_own_call: dict[int, int] = {}
    for _, row, origin, time, marked, _ in calls:
        if not marked and len(holders.get(origin, ())) < 2:
            first_own_call[row] = min(time, first_own_call.get(row, time))
    order = {each.row: _ownership_order(each, first_own_call.get(each.row, 0)) for each in sessions}
    owners = {origin: min(rows, key=order.__getitem__) for origin, rows in holders.items()}
    database.run_many(
        "UPDATE model_call SET copied = NOT copied WHERE id = ?",
        (
            (call,)
            for call, row, origin, _, marked, copied in calls
            if bool(copied) != bool(marked or owners.get(origin, row) != row)
        ),
    )
    for session in sessions:
        aggregate = load_aggregate(session)
        aggregate.all_shared = len(sessions) > 1 and session.row not in first_own_call
        recount(database, session, aggregate)
    return sessions


def reprice(database: Database, prices: Prices) -> None:
    calls = database.run(
        "SELECT id, model, time, input_tokens, cache_read_tokens, cache_write_tokens,"
        " cache_write_hour_tokens, output_tokens, recorded_cost,"
        f" {', '.join(_TERMS)} FROM model_call WHERE NOT final_cost"
    )
    costs = [(_cost(prices, Usage("", *figures)), call) for call, *figures in calls]
    database.run_many("UPDATE model_call SET cost_usd = ? WHERE id = ?", costs)
    for row in database.column("SELECT DISTINCT session_id FROM model_call"):
        for session in database.find(Session, "row = ?", row):
            recount(database, session, load_aggregate(session))


def recount(database: Database, session: Session, aggregate: SessionAggregate) -> None:
    """Add up the session's own figures from its rows, and save it."""
    for name in (*TOKEN_FIELDS, "unpriced_calls"):
        setattr(session, name, 0)
    session.cost_usd, aggregate.priced_calls = None, 0
    _adjust_totals(session, aggregate, database.run(_SUMS, session.row).fetchone(), 1)
    copied = "SELECT coalesce(max(position), 0) FROM model_call WHERE session_id = ? AND copied"
    session.copied_count = database.value(copied, session.row)
    session.tool_calls = database.value(
        "SELECT count(*) FROM entry WHERE session_id = ? AND seq >= ? AND kind = ?",
        *(session.row, session.copied_count, Kind.CALL),
    )
    count_files(database, session)
    store_aggregate(session, aggregate)
    database.save(session)


def _ownership_order(session: Session, first_own_call: int) -> tuple[bool, int, int, int, str]:
    """Sort key for the owner of a shared call: not a fork, then oldest, then first to diverge."""
    store = load_aggregate(session).store
    created = store.facts.created or 0
    return bool(store.facts.fork), created, store.started_at or 0, first_own_call, session.store_id


def _row(
    prices: Prices, session: Session, position: int, call: PendingModelCall, fallback_time: int
) -> tuple[object, ...]:
    usage = call.usage
    return (
        session.row, call.key, call.origin, position, usage.copied, usage.copied, usage.model,
        usage.time or fallback_time, usage.input, usage.cache_read, usage.cache_write, usage.output,
        usage.cache_write_hour, usage.cost, usage.final_cost, _cost(prices, usage),
        usage.outside_context, *_terms_of(usage),
    )  # fmt: skip


def _cost(prices: Prices, usage: Usage) -> float | None:
    cost = None if usage.final_cost else prices.cost(usage)
    if cost is None:
        cost = usage.cost
    return None if cost is None else round(cost, COST_DIGITS)


def _adjust_totals(
    session: Session, aggregate: SessionAggregate, sums: tuple[int, ...], sign: int
) -> None:
    *tokens, cost, priced, unpriced = sums
    for name, count in zip(TOKEN_FIELDS, tokens, strict=True):
        setattr(session, name, getattr(session, name) + sign * count)
    session.unpriced_calls += sign * unpriced
    aggregate.priced_calls += sign * priced
    total = round((session.cost_usd or 0) + sign * cost, COST_DIGITS)
    session.cost_usd = total if aggregate.priced_calls else None
