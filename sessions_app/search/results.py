"""A page of hits, each with its snippet and the address of the match."""

from dataclasses import dataclass
from itertools import islice
from urllib.parse import urlencode

from sessions_app import transcript
from sessions_app.core.entries import Entry, Json
from sessions_app.core.text import plain_text
from sessions_app.links import session_url
from sessions_app.models import EntryRow, Session
from sessions_app.search import matching, snippets
from sessions_app.search.query import Query, parse


@dataclass(frozen=True)
class Hit:
    session: Session
    row: EntryRow
    entry: Entry
    snippet: snippets.Snippet
    url: str
    more: int  # further matches in this session; set on its last hit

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
        }


@dataclass(frozen=True)
class Results:
    query: Query
    hits: list[Hit]
    next_offset: int | None


def find(text: str, within: Session | None = None, offset: int = 0, limit: int = 30) -> Results:
    query = parse(text)
    found = matching.within_session(query, within) if within else matching.across_sessions(query)
    matches = list(islice(found, offset, offset + limit + 1))
    page = {match.entry_id: match for match in matches[:limit]}
    rows = EntryRow.objects.filter(id__in=page)
    sessions = Session.objects.in_bulk({row.session_id for row in rows})
    matcher, verbatim = snippets.Matcher(query.phrases), query.verbatim()
    exact_phrase = snippets.Matcher(verbatim.phrases if verbatim and page else ())
    hits = {}
    # In the archives' order, so that neighbours share a frame.
    for loaded in transcript.load(sorted(rows, key=lambda row: (row.source_id, row.frame))):
        row, match = loaded.row, page[loaded.row.id]
        if session := sessions.get(row.session_id):
            shown = session.title if match.in_title else plain_text(loaded.entry)
            place = urlencode({"at": row.seq, "q": query.text})
            url = f"{session_url(session.id)}?{place}#e{row.seq}"
            best = exact_phrase if exact_phrase.first(shown) else matcher
            snippet = snippets.snippet(shown, best)
            hits[row.id] = Hit(session, row, loaded.entry, snippet, url, match.more)
    ordered = [hits[entry_id] for entry_id in page if entry_id in hits]
    return Results(query, ordered, offset + limit if len(matches) > limit else None)
