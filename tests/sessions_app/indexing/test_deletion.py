"""Delete says what is lost, removes all of it, and survives a full disk."""

import json
import os
import random
import re
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest
import zstandard
from django.db.models import Sum

from sessions_app.core import marks, paths
from sessions_app.core.errors import Unavailable
from sessions_app.indexing import user_edits
from sessions_app.indexing.engine import Engine
from sessions_app.indexing.parse import search_tables
from sessions_app.indexing.write.database import Database
from sessions_app.models import UsageSum
from sessions_app.readers import registry
from sessions_app.reports.stores import report_stores
from tests.sessions_app.indexing.deleting import delete, held_bytes
from tests.support import opencode_store, stores
from tests.support.claude_store import Transcript


def test_a_delete_writes_little_and_its_words_are_erased_afterwards(yard, indexed):
    rng = random.Random(1)
    sessions = [Transcript(yard.home).prompt(f"Plant qzjvk{number}x") for number in range(150)]
    for _ in range(3):  # so that rows move between pages, and search has several segments
        for number, session in rng.sample(list(enumerate(sessions)), len(sessions)):
            noise = " ".join(rng.randbytes(4).hex() for _ in range(rng.randrange(400)))
            session.bash("cat", f"{noise} qzjvk{number}x").edit(f"/qzjvk{number}x.py", "a", "b")
            session.reply(f"qzjvk{number}x " * rng.randrange(1, 30))
        indexed()
    before = paths.database().read_bytes()

    delete(stores.session(sessions[0].id).id, erase=False)

    with closing(sqlite3.connect(paths.database())) as database:
        database.execute("PRAGMA wal_checkpoint")
    after, pages = paths.database().read_bytes(), range(0, len(before), 8192)
    assert sum(before[at : at + 8192] != after[at : at + 8192] for at in pages) < len(pages) / 5
    assert report_stores().is_erasing
    for session in sessions[1:20]:
        delete(stores.session(session.id).id, erase=False)
    indexed()
    assert not report_stores().is_erasing
    assert min(map(int, re.findall(rb"qzjvk(\d+)x", held_bytes(yard)))) == 20
    assert stores.found_in("qzjvk20x") == {sessions[20].id}


@pytest.fixture
def small_search_tables(monkeypatch):
    monkeypatch.setattr(search_tables, "IDS_PER_TABLE", 4)


def test_erasing_rewrites_only_the_search_tables_that_had_its_words(
    yard, indexed, small_search_tables, monkeypatch
):
    sessions = []
    for number in range(10):
        sessions.append(Transcript(yard.home).prompt("Plant").bash("ls", f"{number}rowan pear"))
        sessions[-1].reply(f"{number}medlar")
        indexed()
    statements, run = [], Database.run
    monkeypatch.setattr(
        Database, "run", lambda self, sql, *rest: statements.append(sql) or run(self, sql, *rest)
    )

    delete(stores.session(sessions[5].id).id)  # it has the ids from 21 to 24

    merged = set(re.findall(r"INTO search_(\w+) .*'merge'", "\n".join(statements)))
    assert merged == {"titles", "prose_5", "output_5", "prose_6"}
    assert not re.search(b"5rowan|5medlar", held_bytes(yard))
    assert (len(stores.found_in("pear")), len(stores.found_in("plant"))) == (9, 9)


def test_erasing_covers_an_earlier_version_and_an_unfinished_delete(
    yard, indexed, small_search_tables
):
    rewritten, first = Transcript(yard.home).prompt("Plant").reply("1rowan"), None
    for number in range(2, 6):
        indexed()
        session = Transcript(yard.home).prompt("Plant").reply(f"{number}rowan").reply("Done")
        first = first or session
    rewritten.path.write_bytes(rewritten.path.read_bytes().replace(b"1rowan", b"a medlar"))
    indexed()

    delete(stores.session(first.id).id, erase=False)
    delete(stores.session(rewritten.id).id)

    assert set(re.findall(rb"\drowan", held_bytes(yard))) == {b"3rowan", b"4rowan", b"5rowan"}


def dialog(server, native_id):
    return server.http.get(f"/sessions/{native_id}/delete/").text


def test_the_dialog_names_each_last_copy_even_if_it_only_just_became_one(yard):
    root = Transcript(yard.home).prompt("Prune")
    child = root.subagent("Look", description="Count the wasps")
    database = opencode_store.Database(opencode_store.data_folder(yard.home) / "opencode.db")
    baking = database.session("Bake bread")
    database.turn(baking, "Knead")
    server = yard.serve()
    server.http.post("/api/index")
    assert "own file stays" in dialog(server, root.id)

    child.path.unlink()
    database.run("DELETE FROM session")

    assert "<li>Count the wasps</li>" in dialog(server, root.id)
    assert "own file stays" not in dialog(server, root.id)
    assert "<li>Bake bread</li>" in dialog(server, baking)
    stale = server.http.post(f"/sessions/{root.id}/delete/", data={"last_copies": 0})
    assert (stale.status_code, len(server.sessions())) == (409, 3)


def test_only_its_own_files_are_looked_at_before_a_delete(yard, indexed, monkeypatch):
    root, *_ = (Transcript(yard.home).prompt("Prune") for _ in range(5))
    child = root.subagent("Look")
    indexed()
    source_ids = {stores.session(each.id).source.id for each in (root, child)}
    reader, located = registry.reader("claude-code"), []
    locate = reader.locate

    with closing(Engine(serving=False, since=0)) as engine:
        engine.prepare()
        engine.scan()
        monkeypatch.setattr(
            reader, "locate", lambda store, path: located.append(path) or locate(store, path)
        )
        user_edits.check_sources(engine, source_ids)

    assert sorted(located) == sorted([root.path, child.path])


@pytest.mark.parametrize(
    ("change", "is_held"), [("remove", False), ("cut", False), ("move", True), ("append", True)]
)
def test_the_check_before_a_delete_needs_no_file_event(yard, indexed, change, is_held):
    session = Transcript(yard.home).prompt("Prune")
    beginning = session.path.read_text()
    session.reply("Done")
    indexed()
    source = stores.session(session.id).source
    elsewhere = session.path.parent.with_name("-elsewhere") / session.path.name
    changes = {
        "remove": session.path.unlink,
        "cut": lambda: session.path.write_text(beginning),
        "move": lambda: os.renames(session.path, elsewhere),
        "append": lambda: session.prompt("More"),
    }

    with closing(Engine(serving=False, since=0)) as engine:
        engine.prepare()
        engine.scan()
        changes[change]()
        user_edits.check_sources(engine, {source.id})
        while not engine.has_read({source.id}):
            engine.step()
        engine.commit()

    source.refresh_from_db()
    assert (not source.missing and not source.partial) == is_held


def test_a_delete_takes_the_same_database_work_among_ten_times_the_sessions(yard, indexed):
    steps = []
    for others in (20, 180):
        root = Transcript(yard.home).prompt("Prune")
        root.subagent("Look").reply("Seen")
        for _ in range(others):
            Transcript(yard.home).prompt("Plant")
        indexed()
        steps.append([])
        with closing(Engine(serving=False, since=0)) as engine:
            engine.database._connection.set_progress_handler(lambda: steps[-1].append(1), 10)
            user_edits.delete(engine, stores.session(root.id).id)

    assert 0 < len(steps[1]) < 1.2 * len(steps[0])


def test_a_deleted_session_comes_back_only_with_a_new_prompt(yard, indexed):
    session = Transcript(yard.home).prompt("First")
    indexed()
    delete(stores.session(session.id).id)

    session.reply("Still writing").title("Renamed")
    indexed()
    assert stores.listed() == []

    session.prompt("Second")
    indexed()
    assert [text for _, text in stores.said(session.id)] == ["First", "Still writing", "Second"]


def test_a_session_deleted_by_an_earlier_version_comes_back_with_a_new_prompt(yard, indexed):
    session = Transcript(yard.home).prompt("First")
    indexed()
    paths.marks().write_text(f'{{"version": 1, "deleted": ["{stores.session(session.id).id}"]}}')
    indexed()
    assert stores.listed() == []

    session.prompt("Second")
    indexed()
    assert stores.listed() == [session.id]


def test_a_deleted_inline_subagent_leaves_its_parents_archive(yard, indexed):
    root = Transcript(yard.home).prompt("Survey")
    root.call("Task", {"description": "Birds", "prompt": "Count birds"})
    inline = Transcript(yard.home, id=root.id)
    inline.envelope = {"isSidechain": True}
    inline.prompt("Count birds").reply("Xanthophyll")
    root.result("Counted").reply("Done")
    indexed()
    before = stores.said(root.id)

    delete(stores.session(root.id).children.get().id)
    assert b"anthophyll" not in held_bytes(yard)
    assert stores.said(root.id) == before

    shutil.rmtree(yard.own / "archive")
    indexed()
    assert stores.said(root.id) == before
    [archive] = (yard.own / "archive").rglob("*.zst")
    assert b"Xanthophyll" not in zstandard.open(archive).read()


@pytest.fixture
def disk_full_at(monkeypatch):
    """Makes statements that start with a text fail as they do on a full disk."""
    run, starts = Database.run, []

    def failing(database, sql, *values):
        if sql.startswith(tuple(starts)):
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise error
        return run(database, sql, *values)

    monkeypatch.setattr(Database, "run", failing)
    return starts


def test_erasing_is_postponed_on_a_full_disk(yard, indexed, disk_full_at):
    doomed, kept = Transcript(yard.home).prompt("Xanthophyll"), Transcript(yard.home).prompt("Kept")
    indexed()
    disk_full_at.append("CREATE TEMP TABLE")

    delete(stores.session(doomed.id).id)
    indexed()
    assert (stores.listed(), report_stores().is_erasing) == ([kept.id], True)

    disk_full_at.clear()
    indexed()
    assert not report_stores().is_erasing
    assert b"anthophyll" not in held_bytes(yard)


def test_a_delete_on_a_full_disk_is_reported_and_finished_later(yard, indexed, disk_full_at):
    doomed, kept = Transcript(yard.home).prompt("Xanthophyll"), Transcript(yard.home).prompt("Kept")
    indexed()
    disk_full_at.append("DELETE FROM entry")

    with pytest.raises(Unavailable, match="files were deleted, but the disk is too full"):
        delete(stores.session(doomed.id).id)
    indexed()
    assert stores.found_in("kept") == {kept.id}

    disk_full_at.clear()
    indexed()
    assert stores.listed() == [kept.id]
    assert b"anthophyll" not in held_bytes(yard)


def test_marks_and_their_new_name_are_synced_before_an_edit_returns(monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda file: synced.append(stat.S_IFMT(os.fstat(file).st_mode))
    )
    paths.prepare()

    with marks.editing() as edited:
        edited.stars.add("one")

    assert synced == [stat.S_IFREG, stat.S_IFDIR]


def test_the_usage_sums_follow_rewritten_calls_new_prices_and_deletes(yard, indexed):
    kept, deleted = (Transcript(yard.home, model="home-made").prompt("Hi") for _ in range(2))
    for session in (kept, deleted):
        session.reply("One", output_tokens=7).reply("Two", output_tokens=11)
    indexed()
    last = json.loads(kept.path.read_text().splitlines()[-1])
    last["message"]["usage"]["output_tokens"] = 30
    stores.append(kept.path, last)
    yard.write_config("[prices.home-made]\ninput = 0\noutput = 1000\n")
    indexed()

    delete(stores.session(deleted.id).id)

    names = ("output_tokens", "priced_usd", "calls", "unpriced_calls")
    sums = UsageSum.objects.values_list("session").annotate(*map(Sum, names))
    assert list(sums) == [(stores.session(kept.id).row, 37, pytest.approx(0.037), 2, 0)]
