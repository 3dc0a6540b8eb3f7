"""Word search on PostgreSQL, with a machine's query language for words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import BigIntegerField, Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from sessions_app.core.text import PROSE_KINDS, camel_parts
from sessions_app.models import EntryRow, FileTouch, Session
from sessions_app.queries import subtree
from sessions_app.readers.registry import agent_label
from sessions_app.search.matching import HITS_PER_SESSION, Match
from sessions_app.search.query import Phrase, Query
from team_app.server.words import fold

_PROSE = ", ".join(str(kind.value) for kind in sorted(PROSE_KINDS))


class _Clause(NamedTuple):
    sql: str
    values: list[Any]


_ALL = _Clause("true", [])


class _Group(NamedTuple):
    """One session's hits in its prose or in its output. The fields are in the order of rank."""

    is_verbatim: bool
    is_prose: bool
    updated_at: int
    row: int
    entry_ids: list[int]
    total: int  # 0 for a title


def matches(query: Query, within: Session | None) -> Iterator[Match]:
    if within:
        return _within(query, within) if query.phrases else iter(())
    if query.phrases:
        return _across(query)
    return iter(_first_entries(query, _sessions(query)) if query.filters else ())


def _within(query: Query, session: Session) -> Iterator[Match]:
    rows = [each.row for each in subtree(session)]
    found, passing = _found(query, _Clause("session_id = ANY(%s)", [rows])), _passing(query)
    hits = _rows(
        f"{found.sql} SELECT found.id, s.row FROM found JOIN session s ON s.row = found.session_id"
        f" WHERE true {passing.sql} ORDER BY array_position(%s::integer[], s.row), found.seq",
        [*found.values, *passing.values, rows],
    )
    return (Match(entry_id, row) for entry_id, row in hits)


def _across(query: Query) -> Iterator[Match]:
    found, passing, sessions = _found(query), _passing(query), _as_sql(_sessions(query))
    grouped = _rows(
        f"{found.sql} SELECT bool_or(is_verbatim), found.kind IN ({_PROSE}), s.updated_at, s.row,"
        f" (array_agg(found.id ORDER BY is_verbatim DESC, seq))[:{HITS_PER_SESSION}], count(*)"
        f" FROM found JOIN ({sessions.sql}) s ON s.row = found.session_id"
        f" WHERE true {passing.sql} GROUP BY 2, 3, 4",
        [*found.values, *sessions.values, *passing.values],
    )
    groups = [_Group(*each) for each in grouped]
    if not query.kinds:
        with_prose = {group.row for group in groups if group.is_prose}
        groups += [each for each in _titles(query, sessions) if each.row not in with_prose]
    for group in sorted(groups, reverse=True):
        if group.total:
            *first, last = group.entry_ids
            yield from (Match(entry_id, group.row) for entry_id in first)
            yield Match(last, group.row, more=group.total - len(group.entry_ids))
        else:
            for match in _first_entries(query, Session.objects.filter(row=group.row), False):
                yield match._replace(in_title=True)


def _found(query: Query, among: _Clause = _ALL) -> _Clause:
    """Every matching entry, whoever's it is. Use it only joined to the view `session`."""
    alternatives = (" | ".join(map(_all_words, _forms(phrase))) for phrase in query.phrases)
    words = " & ".join(f"({each})" for each in alternatives)
    in_order = _contains([each for each in query.phrases if any(" " in f for f in _forms(each))])
    verbatim = _verbatim(query)
    return _Clause(
        f"WITH found AS MATERIALIZED (SELECT id, session_id, seq, kind, time, {verbatim.sql}"
        " AS is_verbatim FROM team_entry WHERE team_words(words) @@ %s::tsquery"
        f" AND {in_order.sql} AND {among.sql})",
        [*verbatim.values, words, *in_order.values, *among.values],
    )


def _titles(query: Query, sessions: _Clause) -> Iterator[_Group]:
    verbatim, wanted = _verbatim(query), _contains(query.phrases)
    for is_verbatim, updated_at, row in _rows(
        f"SELECT {verbatim.sql}, s.updated_at, s.row FROM team_session"
        f" JOIN ({sessions.sql}) s ON s.row = team_session.row WHERE {wanted.sql}",
        [*verbatim.values, *sessions.values, *wanted.values],
    ):
        yield _Group(is_verbatim, True, updated_at, row, [], 0)


def _forms(phrase: Phrase) -> list[str]:
    """Its words joined by spaces, and a star for a prefix. A camelCase word has a second form."""
    spellings = [" ".join(phrase.tokens)]
    if len(phrase.tokens) == 1:
        spellings.append(" ".join(camel_parts(phrase.tokens[0])))
    ending = "*" if phrase.prefix else ""
    return list(dict.fromkeys(" ".join(fold(each.encode())) + ending for each in spellings))


def _all_words(form: str) -> str:
    """Words have only letters and digits, so they need no escaping here or in a LIKE."""
    words = (f"'{word.rstrip('*')}'{':*' * word.endswith('*')}" for word in form.split())
    return f"({' & '.join(words)})"


def _contains(phrases: list[Phrase]) -> _Clause:
    patterns = [
        [f"% {form[:-1]}%" if form.endswith("*") else f"% {form} %" for form in _forms(phrase)]
        for phrase in phrases
    ]
    return _Clause(" AND ".join(["words LIKE ANY(%s)"] * len(patterns)) or "true", patterns)


def _verbatim(query: Query) -> _Clause:
    whole = query.verbatim()
    return _contains(whole.phrases if whole else [])


def _passing(query: Query) -> _Clause:
    tests = {
        " AND found.kind = ANY(%s)": [kind.value for kind in query.kinds] or None,
        " AND coalesce(found.time, s.started_at) >= %s": query.after,
        " AND coalesce(found.time, s.started_at) < %s": query.before,
    }
    used = {test: value for test, value in tests.items() if value is not None}
    return _Clause("".join(used), list(used.values()))


def _sessions(query: Query) -> QuerySet[Session]:
    sessions = Session.objects.all()
    if start := query.filters.get("agent", "").casefold():
        named = [
            agent
            for agent in Session.objects.values_list("agent", flat=True).distinct()
            if any(name.casefold().startswith(start) for name in (agent, agent_label(agent)))
        ]
        sessions = sessions.filter(agent__in=[*named, ""])  # an empty list would have no SQL
    if project := query.filters.get("project"):
        field = "project_path" if "/" in project else "project"
        sessions = sessions.filter(Q((f"{field}__icontains", project)))
    if file := query.filters.get("file"):
        touches = FileTouch.objects.filter(session=OuterRef("row"), path__icontains=file)
        sessions = sessions.filter(Exists(touches))
    return sessions


def _first_entries(query: Query, sessions: QuerySet[Session], at_file: bool = True) -> list[Match]:
    """Of each session, the first entry that passes the filters."""
    entries = EntryRow.objects.filter(session=OuterRef("row")).annotate(
        moment=Coalesce("time", OuterRef("started_at"), output_field=BigIntegerField())
    )
    if query.kinds:
        entries = entries.filter(kind__in=query.kinds)
    if query.after is not None:
        entries = entries.filter(moment__gte=query.after)
    if query.before is not None:
        entries = entries.filter(moment__lt=query.before)
    if at_file and (file := query.filters.get("file")):
        touches = FileTouch.objects.filter(session=OuterRef("session"), seq=OuterRef("seq"))
        entries = entries.filter(Exists(touches.filter(path__icontains=file)))
    firsts = sessions.annotate(first=Subquery(entries.order_by("seq").values("id")[:1]))
    ordered = firsts.order_by("-updated_at", "row").values_list("first", "row")
    return [Match(entry_id, row) for entry_id, row in ordered if entry_id]


def _as_sql(sessions: QuerySet[Session]) -> _Clause:
    sql, values = sessions.values("row", "updated_at", "started_at").query.sql_with_params()
    return _Clause(sql, list(values))


def _rows(sql: str, values: list[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall())
