"""The vectors of sessions' titles, prompts and final replies, in a cache of their own."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from sessions_app import transcript
from sessions_app.core.entries import Kind
from sessions_app.indexing.write.vector_cache import connect, forget
from sessions_app.models import EntryRow, Session
from sessions_app.queries import session_with_id
from sessions_app.search.semantic import model

_TURNS = 20  # of a longer session, the first half of these and the last
_CHARACTERS = 1000
_SHORTEST = 15  # "go on" says nothing of a session
_MIN_SIMILARITY = 0.3


class Nearest(NamedTuple):
    session_id: str
    seq: int


def _versions(model_name: str) -> dict[str, str]:
    sessions = Session.objects.listed().values_list("id", "entry_count", "title")
    return {each: repr((model_name, count, title)) for each, count, title in sessions}


def update(model_name: str) -> Iterator[int]:
    """Embed what is new, newest first. Before each session, yields how many are left."""
    encoder, versions = model.load(model_name), _versions(model_name)
    with connect() as database:
        stored = dict(database.execute("SELECT session, version FROM embedded"))
        with database:
            own = {
                each for each, version in stored.items() if version.startswith(f"({model_name!r},")
            }
            forget(database, stored.keys() - (own & versions.keys()))
        stale = [each for each, version in versions.items() if stored.get(each) != version]
        for done, session_id in enumerate(stale):
            yield len(stale) - done
            session = session_with_id(session_id)
            vectors = [
                (session_id, seq, np.round(encoder.embed(text) * 127).astype(np.int8).tobytes())
                for seq, text in (_texts(session) if session else ())
            ]
            with database:
                forget(database, [session_id])
                database.executemany("INSERT INTO vector VALUES (?, ?, ?)", vectors)
                database.execute(
                    "INSERT INTO embedded VALUES (?, ?)", (session_id, versions[session_id])
                )


def nearest(model_name: str, text: str, among: Collection[str], limit: int) -> list[Nearest]:
    """The closest text of each of the closest sessions, best first."""
    wanted, best = model.load(model_name).embed(text) / 127, dict[str, tuple[float, int]]()
    with connect() as database:
        cursor = database.execute("SELECT * FROM vector WHERE length(value) = ?", [len(wanted)])
        while rows := cursor.fetchmany(2000):
            matrix = np.frombuffer(b"".join(row[2] for row in rows), np.int8).reshape(len(rows), -1)
            similarities = matrix @ wanted
            for index in np.flatnonzero(similarities >= _MIN_SIMILARITY):
                session_id, seq, _ = rows[index]
                if session_id in among:
                    best[session_id] = max(
                        best.get(session_id, (0.0, 0)), (similarities[index], seq)
                    )
    ranked = sorted(best, key=lambda session_id: best[session_id], reverse=True)
    return [Nearest(each, max(best[each][1], 0)) for each in ranked[:limit]]


def _texts(session: Session) -> Iterator[tuple[int, str]]:
    """Each with its entry's seq; the title's is -1."""
    yield -1, session.title
    said = transcript.rows(session).filter(
        kind__in=(Kind.PROMPT, Kind.REPLY), seq__gte=session.copied_count
    )
    turns: list[list[EntryRow]] = []
    for row in said:
        if row.kind == Kind.PROMPT or not turns:
            turns.append([row])
        else:
            turns[-1][1:] = [row]
    if len(turns) > _TURNS:
        turns[_TURNS // 2 : -_TURNS // 2] = []
    for loaded in transcript.load(row for turn in turns for row in turn):
        text = loaded.entry.text[:_CHARACTERS]
        if len(text) >= _SHORTEST and text != session.title and not loaded.damage:
            yield loaded.row.seq, text
