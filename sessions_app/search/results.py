"""A page of hits, each with its snippet and the address of the match."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from urllib.parse import urlencode

from sessions_app import backend, transcript
from sessions_app.core.entries import Entry, Json
from sessions_app.core.text import plain_text
from sessions_app.links import session_url
from sessions_app.models import EntryRow, Session
from sessions_app.search import commits, matching, ranking, scanning, snippets
from sessions_app.search.matching import Match
from sessions_app.search.query import Query, parse
from sessions_app.search.semantic import service as semantic


@dataclass(frozen=True)
class Hit:
    session: Session
    row: EntryRow
    entry: Entry
    text: str  # that the snippet is cut from
    in_title: bool
    snippet: snippets.Snippet
    url: str
    more: int  # further matches in this session; set on its last hit
    note: str  # why it is a hit, if not for its words

    def as_json(self) -> Json:
        return {
            "session_id": self.session.id,
            "snippet": "".join(text for text, _ in self.snippet),
            "url": self.url,
            "title": self.session.title,
            "agent": self.session.agent,
            "seq": self.row.seq,
            "role": self.entry.kind.role,
            "kind": self.entry.kind.name.lower(),
            "more": self.more,
            "note": self.note or None,
        }


@dataclass(frozen=True)
class Results:
    query: Query
    hits: list[Hit]
    next_offset: int | None = None
    scan: scanning.Scan | None = None  # for a pattern, which is paged by its cursor

    @property
    def next_cursor(self) -> str | None:
        return self.scan.cursor if self.scan else None


def find(
    text: str, within: Session | None = None, offset: int = 0, limit: int = 30, cursor: str = ""
) -> Results:
    return run(parse(text), within, offset, limit, cursor)


def run(query: Query, within: Session | None, offset: int, limit: int, cursor: str) -> Results:
    if query.has_pattern and backend.team:
        query.problems.append("The team server searches by words, without regex: and contains:.")
        return Results(query, [])
    if query.has_pattern:
        scan = scanning.scan(query, scanning.Pattern(query), within, cursor, limit)
        return Results(query, _hits(query, scan.matches), scan=scan)
    found = matching.within_session(within, query) if within else _across_sessions(query)
    matches = list(islice(found, offset, offset + limit + 1))
    next_offset = offset + limit if len(matches) > limit else None
    return Results(query, _hits(query, matches[:limit]), next_offset)


def matcher_of(query: Query) -> snippets.Finder:
    return scanning.Pattern(query) if query.has_pattern else snippets.Matcher(query.phrases)


def _across_sessions(query: Query) -> Iterator[Match]:
    if backend.team:  # words alone: commits need git, and meaning needs a model
        yield from backend.team.matches(query, None)
        return
    of_commit = {match.entry_id: match for match in _of_commit(query)}
    yield from of_commit.values()
    by_words = semantic.merged(query, ranking.across_sessions(query))
    yield from (match for match in by_words if match.entry_id not in of_commit)


def _of_commit(query: Query) -> Iterator[Match]:
    if len(query.words) != 1 or not commits.HASH.fullmatch(query.words[0]):
        return
    found = commits.sessions_of(query.words[0]) or ()
    allowed = matching.session_ids(query) if found else ()
    for session, seq, made_it in found:
        row = transcript.rows(session).filter(seq=seq).first()
        if row and session.id in allowed:
            note = "Made this commit" if made_it else "Wrote lines of this commit"
            yield Match(row.id, session.row, note=note)


def _hits(query: Query, matches: list[Match]) -> list[Hit]:
    page = {match.entry_id: match for match in matches}
    rows = EntryRow.objects.filter(id__in=page)
    sessions = Session.objects.in_bulk({row.session_id for row in rows})
    matcher, verbatim = matcher_of(query), query.verbatim()
    exact_phrase = snippets.Matcher(verbatim.phrases if verbatim and page else ())
    hits = {}
    # In the archives' order, so that neighbours share a frame.
    for loaded in transcript.load(sorted(rows, key=lambda row: (row.source_id, row.frame))):
        row, match = loaded.row, page[loaded.row.id]
        if session := sessions.get(row.session_id):
            shown = session.title if match.in_title else plain_text(loaded.entry)
            place = urlencode({"at": row.seq, "q": query.text})
            url = f"{session_url(session.id)}?{place}#e{row.seq}"
            best = exact_phrase if not query.has_pattern and exact_phrase.first(shown) else matcher
            snippet = snippets.snippet(shown, best)
            hits[row.id] = Hit(
                session,
                row,
                loaded.entry,
                shown,
                match.in_title,
                snippet,
                url,
                match.more,
                match.note,
            )
    return [hits[entry_id] for entry_id in page if entry_id in hits]
