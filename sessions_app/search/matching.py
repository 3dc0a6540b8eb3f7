"""The SQL of a search: which entries match, and in what order."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db import connection

from sessions_app.core.text import PROSE_KINDS
from sessions_app.indexing.write.database import json_array
from sessions_app.indexing.write.fulltext import OUTPUT, PROSE, TITLES
from sessions_app.models import Session
from sessions_app.queries import subtree
from sessions_app.readers.registry import agent_label
from sessions_app.search.query import Query

HITS_PER_SESSION = 3  # of its prose, and as many of its output; the rest are counted
_LISTED = "IN (SELECT value FROM json_each(%s))"


class Match(NamedTuple):
    entry_id: int
    more: int = 0  # further matches in the session that are not listed
    in_title: bool = False


Clause = tuple[str, list[Any]]
# By a session's time and row: its matching entries' ids joined by commas, or the one for its title.
Groups = dict[tuple[int, int], str | int]


def across_sessions(query: Query) -> Iterator[Match]:
    """Exact phrase matches rank first, then prose and titles before output, then the newest.

    It is lazy, so a page that prose can fill never touches the far larger index of output.
    """
    if not query.phrases:
        yield from _by_filters(query)
        return
    verbatim, left = query.verbatim(), []
    for prose in (True, False):
        groups = _groups(query, prose)
        if verbatim is None:
            yield from _newest_first(groups)
            continue
        close = _groups(verbatim, prose) if groups else {}
        # A session's time is part of its key, and may have moved between the two queries.
        both = close.keys() & groups.keys()
        yield from _newest_first({at: _merged(close[at], groups.pop(at)) for at in both})
        left.append(groups)
    for groups in left:
        yield from _newest_first(groups)


def _merged(first: str | int, whole: str | int) -> str | int:
    if isinstance(first, int) or isinstance(whole, int):
        return whole
    return ",".join(dict.fromkeys(f"{first},{whole}".split(",")))


def _newest_first(groups: Groups) -> Iterator[Match]:
    for place in sorted(groups, reverse=True):
        yield from _listed(groups[place])


def _listed(group: str | int) -> list[Match]:
    if isinstance(group, int):
        return [Match(group, in_title=True)]
    entry_ids = group.split(",")
    *first, last = map(int, entry_ids[:HITS_PER_SESSION])
    return [*map(Match, first), Match(last, more=len(entry_ids) - len(first) - 1)]


def _groups(query: Query, prose: bool) -> Groups:
    groups = _session_groups(query, prose)
    if prose and not query.kinds:
        groups |= {place: ids for place, ids in _title_groups(query) if place not in groups}
    return groups


def _session_groups(query: Query, prose: bool) -> Groups:
    source, values = _matching_entries(query, prose)
    if not source:
        return {}
    on_session, session_values = _session_clause(query)
    groups = _rows(
        "SELECT s.updated_at, s.row, found.ids FROM"
        f" (SELECT e.session_id, group_concat(e.id) AS ids {source} GROUP BY 1) found"
        f" JOIN session s ON s.row = found.session_id WHERE s.visible{on_session}",
        values + session_values,
    )
    return {(time, row): ids for time, row, ids in groups}


def within_session(query: Query, session: Session) -> Iterator[Match]:
    """Every match in the session and then in each of its subagents, in the transcripts' order."""
    places = {each.row: place for place, each in enumerate(subtree(session))}
    found = []
    for prose in (True, False) if query.phrases else ():
        source, values = _matching_entries(query, prose)
        if source:
            found += _rows(
                f"SELECT e.session_id, e.seq, e.id {source} AND +e.session_id {_LISTED}",
                [*values, json_array(places)],
            )
    found.sort(key=lambda match: (places[match[0]], match[1]))
    return (Match(entry_id) for *_, entry_id in found)


def _matching_entries(query: Query, prose: bool) -> Clause:
    """FROM and WHERE for the entries that match in one of the two indexes; empty if none can."""
    if query.kinds and all((kind in PROSE_KINDS) != prose for kind in query.kinds):
        return "", []
    table = PROSE if prose else OUTPUT
    conditions, values = _entry_clause(query)
    source = f"FROM {table} CROSS JOIN entry e ON e.id = {table}.rowid WHERE {table} MATCH %s"
    return source + conditions, [query.expression(), *values]


def _title_groups(query: Query) -> list[tuple[tuple[int, int], int]]:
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
    return [((time, row), entry_id) for time, row, entry_id in titled if entry_id]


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
        f" LIMIT 1) FROM session s WHERE s.visible{on_session} ORDER BY s.updated_at DESC, s.row",
        entry_values + session_values,
    )
    yield from (Match(entry_id) for (entry_id,) in found if entry_id)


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
    used = [(test, filters[name]) for name, test in tests.items() if name in filters]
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
