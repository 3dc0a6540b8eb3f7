"""A backlog's tool output is indexed after the rest, into shards that search reads as one."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from sessions_app.core import paths
from sessions_app.indexing import engine
from sessions_app.indexing.write import database, shards
from sessions_app.models import EntryRow, SearchShard
from sessions_app.readers import registry
from sessions_app.reports.stores import report_stores
from sessions_app.search import find, matching
from sessions_app.search.query import parse
from tests.sessions_app.indexing.deleting import delete, held_bytes
from tests.support import stores
from tests.support.claude_store import Transcript
from tests.support.yard import until

QUERIES = [
    "3rowan3",
    "pear",
    '"ripe pear"',
    '"pear ripe"',
    "offset",
    "果樹園",
    "cat 2rowan2",
    "rip*",
]


@pytest.fixture
def sessions(yard, worker_jobs, monkeypatch):
    """Six sessions, each with a word of its own in its output, which fill several shards."""
    monkeypatch.setattr(shards, "SMALLEST_SHARD_BYTES", 70_000)
    made = []
    for number in range(6):
        session = Transcript(yard.home, start=datetime(2026, 5, 1 + number, tzinfo=UTC))
        word = f"{number}rowan{number}"  # FTS5 leaves out a prefix shared with the word before
        session.prompt("Pick a pear").bash(f"cat {word}", "readOffset 果樹園の梨")
        for _ in range(3):
            session.bash("cat", f"{word} a ripe pear\n" + "filler line\n" * 1000)
        made.append(session.reply("Picked"))
    return made


def results(session_id):
    """For each query, what the search page lists, and what is found within one session."""
    session = stores.session(session_id)
    return {
        query: (
            [(hit.session.id, hit.row.seq, hit.snippet) for hit in find(query, limit=100).hits],
            len(list(matching.within_session(session, parse(query)))),
        )
        for query in QUERIES
    }


def test_shards_give_the_same_results_as_one_file(indexed, sessions, monkeypatch):
    indexed()
    assert SearchShard.objects.count() > 2
    from_shards = results(sessions[3].id)
    assert [query for query, (hits, _) in from_shards.items() if not hits] == ['"pear ripe"']

    monkeypatch.setattr(engine, "POOL_THRESHOLD_BYTES", 2**30)
    database.discard()
    indexed()

    assert not EntryRow.objects.exclude(shard=None).exists()
    assert results(sessions[3].id) == from_shards


def test_prose_is_found_first_and_a_restart_goes_on_with_the_output(
    yard, indexed, sessions, client
):
    yard.connect_index()
    with closing(engine.Engine(serving=False, since=0)) as first:
        first.prepare()
        first.scan()
        while first.backlog:
            first.step()
        assert first.progress().output_only
    assert len(stores.found_in("picked")) == 6
    assert len(stores.found_in("filler")) < 6

    indexed()

    assert len(stores.found_in("filler")) == 6
    assert not list(paths.search_shards().glob("*.tmp"))


def test_an_append_is_found_at_once_and_builds_no_shard(indexed, sessions, worker_jobs):
    indexed()
    worker_jobs.clear()
    sessions[0].bash("ls", "a ripe medlar")

    indexed()

    assert (stores.found_in('"ripe medlar"'), worker_jobs) == ({sessions[0].id}, [])


def test_a_delete_erases_its_words_from_the_shards(yard, indexed, sessions, worker_jobs):
    indexed()
    worker_jobs.clear()
    assert any(b"rowan2" in path.read_bytes() for path in paths.search_shards().iterdir())

    delete(stores.session(sessions[2].id).id, erase=False)

    assert (stores.found_in("2rowan2"), report_stores().is_erasing) == (set(), True)
    indexed()
    assert not report_stores().is_erasing
    assert 0 < len(worker_jobs) < SearchShard.objects.count()
    assert b"rowan2" not in held_bytes(yard)
    assert len(stores.found_in("filler")) == 5


def test_a_replaced_transcript_is_found_by_its_new_words_only(indexed, sessions):
    indexed()
    for session in sessions:
        session.path.write_bytes(session.path.read_bytes().replace(b"filler", b"padding"))

    indexed()

    assert (len(stores.found_in("padding")), stores.found_in("filler")) == (6, set())


def test_a_new_version_of_a_reader_fills_the_same_shards_again(indexed, sessions, monkeypatch):
    indexed()
    before, count = results(sessions[3].id), SearchShard.objects.count()
    reader = type(registry.reader("claude-code"))
    monkeypatch.setattr(reader, "version", reader.version + 1)

    indexed()

    assert results(sessions[3].id) == before
    assert SearchShard.objects.count() <= count + 1


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "overwritten": lambda path: path.write_bytes(b"x" * path.stat().st_size),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_search_by_command_repairs_a_damaged_shard(yard, indexed, sessions, damage):
    indexed()
    DAMAGE[damage](paths.search_shard(2))

    hits = yard.json("search", "filler")

    assert len({hit["session_id"] for hit in hits}) == 6


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_server_repairs_a_shard_that_is_damaged_while_it_runs(yard, indexed, sessions, damage):
    indexed()
    server = yard.serve()
    server.http.post("/api/index")
    DAMAGE[damage](paths.search_shard(2))

    def found():
        answer = server.http.get("/api/search?q=filler&limit=100")
        return answer.is_success and len({hit["session_id"] for hit in answer.json()["hits"]})

    until(lambda: found() == 6)


def test_a_command_that_does_not_search_leaves_the_shards_to_one_that_does(yard, sessions):
    yard.connect_index()
    engine.index_once(with_shards=False)
    assert len(stores.found_in("picked")) == 6
    assert SearchShard.objects.filter(file_bytes=0).exists()

    hits = yard.json("search", "filler")

    assert len({hit["session_id"] for hit in hits}) == 6
