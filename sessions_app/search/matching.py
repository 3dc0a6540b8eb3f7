"""The SQL of a search: which entries and sessions match."""

from collections.abc import Iterator
from itertools import chain, product
from typing import Any, NamedTuple

import msgspec
from django.db import connection

from sessions_app import backend
from sessions_app.core.entries import Kind
from sessions_app.core.text import PROSE_KINDS
from sessions_app.indexing.parse import shard
from sessions_app.indexing.parse.search_tables import OUTPUT, PROSE, TABLES_SQL, TITLES, can_hold
from sessions_app.indexing.write.database import json_array
from sessions_app.models import Session
from sessions_app.queries import subtree
from sessions_app.readers.registry import agent_label
from sessions_app.search.query import Query

HITS_PER_SESSION = 3  # of its prose, and as many of its output; the rest are counted
_LISTED = "IN (SELECT value FROM json_each(%s))"
_ALL_IDS = (0, 2**63 - 1)
_IDS_SQL = "SELECT group_concat(rowid) FROM {}(?) WHERE rowid BETWEEN ? AND ?"


class Match(NamedTuple):
    entry_id: int
    session_row: int
    more: int = 0  # further matches in the session that are not listed
    in_title: bool = False
    note: str = ""  # why it is a match, if not for its words


class ScanPlace(NamedTuple):
    updated_at: int
    row: int
    entry_ids: list[int] | None  # those that have the query's words; None if it has none


class Group(NamedTuple):
    """One session's matches."""

    updated_at: int
    entry_ids: str  # joined by commas; for a title alone, its first entry's
    size: int = 0
    has_prompt: bool = False
    in_title: bool = False


Clause = tuple[str, list[Any]]
Groups = dict[int, Group]  # by session row
IdRanges = dict[int | None, tuple[int, int]]  # by shard, where None is the index file itself


def session_groups(query: Query, entry_ids: list[int]) -> Groups:
    """Those of the entries that pass the query's filters, by session."""
    if not entry_ids:
        return {}
    source, values = _passing_entries(query, entry_ids)
    on_session, session_values = _session_clause(query)
    groups = _rows(
        "SELECT s.row, s.updated_at, found.ids, found.count, found.has_prompt FROM"
        " (SELECT e.session_id, group_concat(e.id) AS ids, count(*) AS count,"
        f" max(e.kind = {Kind.PROMPT}) AS has_prompt {source} GROUP BY 1) found"
        f" JOIN session s ON s.row = found.session_id WHERE s.visible{on_session}",
        values + session_values,
    )
    return {row: Group(*group) for row, *group in groups}


def entry_ids_of(session_rows: set[int]) -> set[int]:
    select = f"SELECT group_concat(id) FROM entry WHERE session_id {_LISTED}"
    return set(_numbers(_rows(select, [json_array(session_rows)])[0][0]))


def session_ids(query: Query) -> set[str]:
    """Of the sessions that pass the query's filters."""
    return {session_id for session_id, *_ in _passing_sessions(query)}


def _passing_sessions(query: Query) -> list[tuple[str, int, int]]:
    conditions, values = _session_clause(query)
    for moment, test in ((query.after, "s.updated_at >= %s"), (query.before, "s.started_at < %s")):
        if moment is not None:
            conditions, values = f"{conditions} AND {test}", [*values, moment]
    return _rows(
        f"SELECT s.id, s.updated_at, s.row FROM session s WHERE s.visible{conditions}", values
    )


def sessions_to_scan(query: Query, within: Session | None) -> list[ScanPlace]:
    """Newest first."""
    places = [ScanPlace(time, row, None) for _, time, row in _passing_sessions(query)]
    if within:
        rows = {each.row for each in subtree(within)}
        places = [place for place in places if place.row in rows]
    if query.phrases:
        ids: dict[int, list[int]] = {}
        for prose in (True, False):
            for row, group in session_groups(query, matching_ids(query, prose)).items():
                ids.setdefault(row, []).extend(map(int, group.entry_ids.split(",")))
        places = [place._replace(entry_ids=ids[place.row]) for place in places if place.row in ids]
    return sorted(places, key=lambda place: place[:2], reverse=True)


def latest_entries(query: Query, limit: int) -> list[int]:
    """The ids of the newest entries that match."""
    on_session, session_values = _session_clause(query)
    found = []
    for prose in (True, False):
        if entry_ids := matching_ids(query, prose):
            source, values = _passing_entries(query, entry_ids)
            found += _rows(
                f"SELECT e.id {source} AND +e.session_id IN (SELECT row FROM session s"
                f" WHERE s.visible{on_session}) ORDER BY e.time DESC LIMIT %s",
                [*values, *session_values, limit],
            )
    return [entry_id for (entry_id,) in found]


def within_session(session: Session, *queries: Query) -> Iterator[Match]:
    """Every match in the session and then in each of its subagents, in the transcripts' order."""
    if team := backend.team:
        return chain.from_iterable(team.matches(query, session) for query in queries)
    places = {each.row: place for place, each in enumerate(subtree(session))}
    rows, found = json_array(places), []
    bounds = f"SELECT shard, min(id), max(id) FROM entry WHERE session_id {_LISTED} GROUP BY 1"
    ranges = {number: (first, last) for number, first, last in _rows(bounds, [rows])}
    for query, prose in product(queries, (True, False)):
        if entry_ids := matching_ids(query, prose, ranges):
            source, values = _passing_entries(query, entry_ids)
            found += _rows(
                f"SELECT e.session_id, e.seq, e.id {source} AND +e.session_id {_LISTED}",
                [*values, rows],
            )
    found.sort(key=lambda match: (places[match[0]], match[1]))
    return (Match(entry_id, row) for row, _, entry_id in found)


def matching_ids(query: Query, prose: bool, within: IdRanges | None = None) -> list[int]:
    """The entries that have the query's words, in one of the two indexes, in rising order.

    No filter is applied yet, and some ids may be those of removed entries.
    """
    is_other_index = query.kinds and all((kind in PROSE_KINDS) != prose for kind in query.kinds)
    if is_other_index or not query.phrases:
        return []
    shards = [] if prose else _built_shards()
    ranges = dict.fromkeys([None, *shards], _ALL_IDS) if within is None else within
    expression, ids = query.expression(), []
    if None in ranges:
        ids += _ids_in_index(PROSE if prose else OUTPUT, expression, ranges[None])
    for number in shards:
        if number in ranges:
            ids += _ids_in_shard(number, expression, ranges[number])
    ids.sort()
    return ids


def _built_shards() -> list[int]:
    shards = _rows("SELECT number FROM search_shard WHERE file_bytes AND entries", [])
    return [number for (number,) in shards]


def _ids_in_index(kind: str, expression: str, bounds: tuple[int, int]) -> list[int]:
    ids = []
    for (table,) in _rows(TABLES_SQL.replace("?", "%s"), [kind]):
        if can_hold(table, *bounds):
            select = _IDS_SQL.format(table).replace("?", "%s")
            ids += _numbers(_rows(select, [expression, *bounds])[0][0])
    return ids


def _ids_in_shard(number: int, expression: str, bounds: tuple[int, int]) -> list[int]:
    with connection.wrap_database_errors, shard.open_shard(number) as opened:
        found = opened.execute(_IDS_SQL.format(OUTPUT), [expression, *bounds])
        return _numbers(found.fetchone()[0])


def _passing_entries(query: Query, entry_ids: list[int]) -> Clause:
    """FROM and WHERE for those of the entries that pass the query's filters on entries."""
    conditions, values = _entry_clause(query)
    source = "FROM json_each(%s) matched CROSS JOIN entry e ON e.id = matched.value WHERE true"
    return source + conditions, [json_array(entry_ids), *values]


def titled_sessions(query: Query) -> set[int]:
    """The rows of the sessions whose title has the query's words."""
    select = f"SELECT group_concat(rowid) FROM {TITLES}(%s)"
    return set(_numbers(_rows(select, [query.expression()])[0][0]))


def first_entries(query: Query, session_rows: set[int]) -> Groups:
    """For each of the sessions that passes the query's filters, a group without a match."""
    if not session_rows:
        return {}
    on_session, session_values = _session_clause(query)
    on_entry, entry_values = _entry_clause(query)
    found = _rows(
        "SELECT s.updated_at, s.row,"
        f" (SELECT e.id FROM entry e WHERE e.session_id = s.row{on_entry} ORDER BY e.seq LIMIT 1)"
        f" FROM session s WHERE s.row {_LISTED} AND s.visible{on_session}",
        [*entry_values, json_array(session_rows), *session_values],
    )
    return {row: Group(time, str(entry_id)) for time, row, entry_id in found if entry_id}


def by_filters(query: Query) -> Iterator[Match]:
    """Without words, each session that passes is one hit: at the file, or at its start."""
    if not query.filters:
        return
    on_session, session_values = _session_clause(query)
    on_entry, entry_values = _entry_clause(query)
    if "file" in query.filters:
        on_entry += (
            " AND e.seq IN (SELECT seq FROM file_touch"
            " WHERE session_id = s.row AND instr(lower(path), lower(%s)))"
        )
        entry_values.append(query.filters["file"])
    found = _rows(
        f"SELECT (SELECT e.id FROM entry e WHERE e.session_id = s.row{on_entry} ORDER BY e.seq"
        f" LIMIT 1), s.row FROM session s WHERE s.visible{on_session}"
        " ORDER BY s.updated_at DESC, s.row",
        entry_values + session_values,
    )
    yield from (Match(entry_id, row) for entry_id, row in found if entry_id)


def _entry_clause(query: Query) -> Clause:
    conditions: str = ""
    values: list[Any] = []
    if query.kinds:
        conditions += f" AND e.kind IN ({', '.join(str(kind.value) for kind in query.kinds)})"
    when = "coalesce(e.time, (SELECT started_at FROM session WHERE row = e.session_id))"
    for moment, comparison in ((query.after, ">="), (query.before, "<")):
        if moment is not None:
            conditions += f" AND {when} {comparison} %s"
            values.append(moment)
    return conditions, values


def _session_clause(query: Query) -> Clause:
    tests = {
        "agent": f"s.agent {_LISTED}",
        "project": "instr(lower(iif(instr(%s, '/'), s.project_path, s.project)), lower(%s))",
        "file": "EXISTS (SELECT 1 FROM file_touch"
        " WHERE session_id = s.row AND instr(lower(path), lower(%s)))",
    }
    filters = dict(query.filters)
    if "agent" in filters:
        filters["agent"] = json_array(_agents_named(filters["agent"]))
    used: list[tuple[str, object]] = [
        (tests[name], filters[name]) for name in tests if name in filters
    ]
    limits = {"s.project_path = %s": query.project_path, "s.row != %s": query.without_session}
    used += [(test, value) for test, value in limits.items() if value is not None]
    conditions = "".join(f" AND {test}" for test, _ in used)
    return conditions, [value for test, value in used for _ in range(test.count("%s"))]


def _agents_named(start: str) -> list[str]:
    """The agents whose name, or whose label on the pages, starts with this."""
    return [
        agent
        for agent in Session.objects.values_list("agent", flat=True).distinct()
        if any(name.casefold().startswith(start.casefold()) for name in (agent, agent_label(agent)))
    ]


def _rows(sql: str, values: list[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall())


def _numbers(joined: str | None) -> list[int]:
    return msgspec.json.decode(f"[{joined or ''}]", type=list[int])
