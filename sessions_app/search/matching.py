"""The SQL of a search: which entries match, and in what order."""

import math
from collections.abc import Iterator
from itertools import chain, product
from typing import Any, NamedTuple

from django.db import connection

from sessions_app import backend
from sessions_app.core.entries import Kind
from sessions_app.core.text import PROSE_KINDS
from sessions_app.indexing.parse import shard
from sessions_app.indexing.write.database import json_array
from sessions_app.indexing.write.fulltext import OUTPUT, PROSE, TITLES
from sessions_app.models import Session
from sessions_app.queries import subtree
from sessions_app.readers.registry import agent_label
from sessions_app.search.query import Query

HITS_PER_SESSION = 3  # of its prose, and as many of its output; the rest are counted
_LISTED = "IN (SELECT value FROM json_each(%s))"
_ALL_IDS = (0, 2**63 - 1)


# A session's score rises by 1 for each doubling of its hits, and falls by 1 for each of its age.
_TITLE_SCORE, _PROMPT_SCORE, _RECENT_MS = 2, 1, 7 * 24 * 3600 * 1000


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


class _Group(NamedTuple):
    """One session's matches."""

    updated_at: int
    entry_ids: str  # joined by commas; for a title alone, its first entry's
    size: int = 0
    bonus: float = 0


Clause = tuple[str, list[Any]]
Groups = dict[int, _Group]  # by session row


def across_sessions(query: Query) -> Iterator[Match]:
    """Exact phrase matches rank first, then prose and titles before output, then by score.

    It is lazy, so a page that prose can fill never touches the far larger index of output.
    """
    if not query.phrases:
        yield from _by_filters(query)
        return
    verbatim, left = query.verbatim(), []
    for prose in (True, False):
        groups = _groups(query, prose)
        if verbatim is None:
            yield from _best_first(groups)
            continue
        close = _groups(verbatim, prose) if groups else {}
        both = close.keys() & groups.keys()
        yield from _best_first({row: _merged(close[row], groups.pop(row)) for row in both})
        left.append(groups)
    for groups in left:
        yield from _best_first(groups)


def _merged(first: _Group, whole: _Group) -> _Group:
    if not (first.size and whole.size):
        return whole
    entry_ids = dict.fromkeys(f"{first.entry_ids},{whole.entry_ids}".split(","))
    return whole._replace(entry_ids=",".join(entry_ids))


def _best_first(groups: Groups) -> Iterator[Match]:
    newest = max((group.updated_at for group in groups.values()), default=0)

    def rank(row: int) -> tuple[float, int]:
        updated_at, _, count, bonus = groups[row]
        return bonus + math.log2((1 + count) / (1 + (newest - updated_at) / _RECENT_MS)), row

    for row in sorted(groups, key=rank, reverse=True):
        group = groups[row]
        *first, last = map(int, group.entry_ids.split(",", HITS_PER_SESSION)[:HITS_PER_SESSION])
        yield from (Match(entry_id, row) for entry_id in first)
        yield Match(last, row, max(group.size - len(first) - 1, 0), in_title=not group.size)


def _groups(query: Query, prose: bool) -> Groups:
    groups = _session_groups(query, prose)
    for row, titled in _title_groups(query).items() if prose and not query.kinds else ():
        group = groups.get(row, titled)
        groups[row] = group._replace(bonus=group.bonus + _TITLE_SCORE)
    return groups


def _session_groups(query: Query, prose: bool) -> Groups:
    source, values = _matching_entries(query, prose)
    if not source:
        return {}
    on_session, session_values = _session_clause(query)
    groups = _rows(
        "SELECT s.row, s.updated_at, found.ids, found.count, found.bonus FROM"
        " (SELECT e.session_id, group_concat(e.id) AS ids, count(*) AS count,"
        f" max(e.kind = {Kind.PROMPT}) * {_PROMPT_SCORE} AS bonus {source} GROUP BY 1) found"
        f" JOIN session s ON s.row = found.session_id WHERE s.visible{on_session}",
        values + session_values,
    )
    return {row: _Group(*group) for row, *group in groups}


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
            for row, group in _session_groups(query, prose).items():
                ids.setdefault(row, []).extend(map(int, group.entry_ids.split(",")))
        places = [place._replace(entry_ids=ids[place.row]) for place in places if place.row in ids]
    return sorted(places, key=lambda place: place[:2], reverse=True)


def latest_entries(query: Query, limit: int) -> list[int]:
    """The ids of the newest entries that match."""
    on_session, session_values = _session_clause(query)
    found = []
    for prose in (True, False):
        source, values = _matching_entries(query, prose)
        if source:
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
    [ids] = _rows(f"SELECT min(id), max(id) FROM entry WHERE session_id {_LISTED}", [rows])
    for query, prose in product(queries, (True, False)) if ids[0] else ():
        source, values = _matching_entries(query, prose, ids)
        if source:
            found += _rows(
                f"SELECT e.session_id, e.seq, e.id {source} AND +e.session_id {_LISTED}",
                [*values, rows],
            )
    found.sort(key=lambda match: (places[match[0]], match[1]))
    return (Match(entry_id, row) for row, _, entry_id in found)


def _matching_entries(query: Query, prose: bool, ids: tuple[int, int] = _ALL_IDS) -> Clause:
    """FROM and WHERE for the entries that match in one of the two indexes; empty if none can."""
    is_other_index = query.kinds and all((kind in PROSE_KINDS) != prose for kind in query.kinds)
    if is_other_index or not query.phrases:
        return "", []
    table = PROSE if prose else OUTPUT
    conditions, values = _entry_clause(query)
    source = (
        "FROM (SELECT value AS id FROM json_each(%s) UNION ALL"
        f" SELECT rowid FROM {table} WHERE {table} MATCH %s AND rowid BETWEEN %s AND %s) matched"
        " CROSS JOIN entry e ON e.id = matched.id WHERE true"
    )
    in_shards = "[]" if prose else _matches_in_shards(query, ids)
    return source + conditions, [in_shards, query.expression(), *ids, *values]


def _matches_in_shards(query: Query, ids: tuple[int, int]) -> str:
    """The ids, as a JSON array."""
    numbers = _rows(
        "SELECT number FROM search_shard WHERE file_bytes AND entries"
        " AND last_id >= %s AND first_id <= %s ORDER BY first_id",
        [*ids],
    )
    table, found = shard.TABLE, []
    matches = f"SELECT group_concat(rowid) FROM {table}(?) WHERE rowid BETWEEN ? AND ?"
    for (number,) in numbers:
        with connection.wrap_database_errors, shard.open_shard(number) as opened:
            found += opened.execute(matches, (query.expression(), *ids)).fetchone()
    return f"[{','.join(filter(None, found))}]"


def _title_groups(query: Query) -> Groups:
    """The first entry of each session whose title matches."""
    on_session, session_values = _session_clause(query)
    on_entry, entry_values = _entry_clause(query)
    titled = _rows(
        "SELECT s.updated_at, s.row,"
        f" (SELECT e.id FROM entry e WHERE e.session_id = s.row{on_entry} ORDER BY e.seq LIMIT 1)"
        f" FROM {TITLES} CROSS JOIN session s ON s.row = {TITLES}.rowid"
        f" WHERE {TITLES} MATCH %s AND s.visible{on_session}",
        [*entry_values, query.expression(), *session_values],
    )
    return {row: _Group(time, str(entry_id)) for time, row, entry_id in titled if entry_id}


def _by_filters(query: Query) -> Iterator[Match]:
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
