"""Whatever happens to an agent's file, the fullest copy of its session is shown."""

import os
import shutil
from datetime import UTC, datetime

import pytest
import zstandard

from sessions_app.core import paths
from sessions_app.readers import registry
from sessions_app.reports.stores import report_stores
from tests.sessions_app.readers.gemini_cli import chats
from tests.support import opencode_store, stores
from tests.support.claude_store import Transcript

MAY = datetime(2026, 5, 1, tzinfo=UTC)
WHOLE = ["First", "Damson", "Second", "Medlar"]


@pytest.fixture
def session(yard, indexed):
    written = Transcript(yard.home, start=MAY).prompt("First").reply("Damson")
    written.prompt("Second").reply("Medlar")
    indexed()
    return written


def texts(session):
    return [text for _, text in stores.said(session.id)]


def findings(about):
    found = (finding for store in report_stores().stores for finding in store.findings)
    return [detail for finding in found if about in finding.what for detail in finding.details]


def first_lines(session, count):
    return b"".join(session.path.read_bytes().splitlines(keepends=True)[:count])


def archived_text(yard):
    files = (path for path in (yard.own / "archive").rglob("*") if path.is_file())
    return b"".join(zstandard.open(path).read() for path in files)


@pytest.mark.parametrize("rebuild", [False, True])
@pytest.mark.parametrize("harm", ["cut", "torn", "emptied", "stub"])
def test_a_shortened_file_changes_nothing_but_is_reported(session, indexed, harm, rebuild):
    left = {
        "cut": first_lines(session, 2),
        "torn": session.path.read_bytes()[:-200],
        "emptied": b"",
        "stub": b'{"type": "last-prompt", "lastPrompt": "Second"}\n',
    }
    session.path.write_bytes(left[harm])
    if rebuild:
        shutil.rmtree(paths.cache())

    indexed()

    assert texts(session) == WHOLE
    assert stores.tokens(session.id) == (20, 200, 10)
    assert stores.found_in("medlar") == {session.id}
    assert findings("fullest copy") == [str(session.path)]


def test_a_stub_at_an_archived_sessions_old_path_changes_nothing(session, indexed):
    session.path.unlink()
    indexed()
    session.write({"type": "last-prompt", "lastPrompt": "Second"})
    indexed()
    assert texts(session) == WHOLE


def test_a_cut_file_that_is_restored_is_followed_again(session, indexed):
    whole = session.path.read_bytes()
    session.path.write_bytes(first_lines(session, 1))
    indexed()
    session.path.write_bytes(whole)
    session.prompt("Third")
    indexed()

    assert texts(session) == [*WHOLE, "Third"]
    assert stores.session(session.id).held_in == "local"
    assert findings("fullest copy") == []


def test_a_session_continued_in_a_truncated_file_shows_both_parts(session, indexed):
    session.path.write_bytes(first_lines(session, 1))
    session.prompt("Third")
    indexed()
    session.reply("Quince")
    indexed()
    assert texts(session) == [*WHOLE, "Third", "Quince"]

    shutil.rmtree(paths.cache())
    indexed()
    assert texts(session) == [*WHOLE, "Third", "Quince"]
    assert findings("fullest copy") == [str(session.path)]


@pytest.mark.parametrize("rebuild", [False, True])
def test_touching_an_older_copy_does_not_roll_the_session_back(yard, session, indexed, rebuild):
    older = session.path.parent.with_name("-elsewhere") / session.path.name
    older.parent.mkdir()
    older.write_bytes(first_lines(session, 2))
    os.utime(older, (2**32, 2**32))
    if rebuild:
        shutil.rmtree(yard.own)

    indexed()

    assert texts(session) == WHOLE
    assert stores.session(session.id).held_in == "local"
    assert findings("fullest copy") == [str(older)]


def test_a_session_continued_in_a_second_file_shows_both(session, indexed):
    session.path = session.path.parent.with_name("-worktree") / session.path.name
    session.prompt("Third")
    indexed()
    session.reply("Quince")
    indexed()
    assert texts(session) == [*WHOLE, "Third", "Quince"]


def test_a_local_stub_does_not_hide_an_extra_stores_copy(yard, indexed):
    there = Transcript(yard.folder / "laptop", start=MAY).prompt("First").reply("Damson")
    yard.write_config(f'[[stores]]\nagent = "claude-code"\npath = "{there.home}"\nlabel = "L"\n')
    Transcript(yard.home, id=there.id).write({"type": "last-prompt", "lastPrompt": "First"})
    indexed()
    assert texts(there) == ["First", "Damson"]


@pytest.mark.parametrize("appended", [False, True])
def test_a_word_masked_in_place_is_gone_everywhere(yard, session, indexed, appended):
    session.bash("cat", "filler " * 500 + "hunter2" + " filler" * 500).reply("Done")
    indexed()
    with session.path.open("r+b") as file:
        masked = file.read().replace(b"hunter2", b"XXXXXXX")
        file.seek(0)
        file.write(masked)
    if appended:
        session.prompt("More")

    indexed()

    assert "XXXXXXX" in texts(session)[5]
    assert stores.found_in("hunter2") == set()
    assert b"hunter2" not in archived_text(yard)


def test_a_document_rewritten_with_other_messages_keeps_its_earlier_version(yard, indexed):
    chats.write_document(yard, chats.header(), chats.user("a", "Damson"))
    indexed()
    chats.write_document(yard, chats.header(), chats.user("b", "Medlar"), chats.user("c", "Sloe"))
    indexed()

    assert [text for _, text in stores.said(chats.CHAT)] == ["Medlar", "Sloe"]
    assert b"Damson" in archived_text(yard)
    assert len(findings("set aside")) == 1


def test_a_document_that_lost_messages_changes_nothing(yard, indexed):
    chats.write_document(yard, chats.header(), chats.user("a", "Damson"), chats.user("b", "Sloe"))
    indexed()
    chats.write_document(yard, chats.header(note="x" * 999), chats.user("a", "Damson"))
    indexed()
    assert [text for _, text in stores.said(chats.CHAT)] == ["Damson", "Sloe"]


def test_a_database_restored_from_an_older_copy_changes_nothing(yard, indexed):
    database = opencode_store.Database(opencode_store.data_folder(yard.home) / "opencode.db")
    session = database.session()
    database.turn(session, "First")
    database.reopen()
    older = database.path.read_bytes()
    database.turn(session, "Second")
    database.run("UPDATE session SET time_updated = time_updated + 60000")
    database.close()
    indexed()
    database.path.write_bytes(older)
    indexed()
    assert [text for _, text in stores.said(session)] == ["First", "Done.", "Second", "Done."]


@pytest.mark.parametrize("lines_left", [0, 2])
def test_a_fuller_copy_that_an_earlier_version_set_aside_comes_back(
    yard, session, indexed, lines_left
):
    [archive] = (yard.own / "archive").rglob("*.zst")
    full = archive.read_bytes()
    session.path.write_bytes(first_lines(session, lines_left))
    shutil.rmtree(yard.own)
    indexed()
    archive.parent.mkdir(parents=True, exist_ok=True)
    archive.with_suffix(".1780000000000.replaced").write_bytes(full)

    indexed()

    assert texts(session) == WHOLE
    assert findings("set aside") == []


def test_files_that_yield_no_session_are_named(session, indexed):
    empty, nameless = session.path.with_name("empty.jsonl"), session.path.with_name("agent-1.jsonl")
    empty.touch()
    nameless.write_text('{"type": "last-prompt"}\n')
    indexed()
    assert findings("without a session") == [str(nameless), str(empty)]


@pytest.mark.parametrize("harm", ["lost", "cut", "overwritten"])
def test_a_lost_or_damaged_archive_is_read_again_from_its_source(yard, session, indexed, harm):
    [archive] = (yard.own / "archive").rglob("*.zst")
    if harm == "lost":
        archive.unlink()
    else:
        archive.write_bytes(archive.read_bytes()[:-40] + bytes(40 if harm == "overwritten" else 0))

    indexed()

    assert texts(session) == WHOLE
    assert findings("set aside") == []


def test_a_lost_archive_without_a_source_is_reported(yard, session, indexed):
    session.path.unlink()
    shutil.rmtree(yard.own / "archive")
    indexed()
    [detail] = findings("unreadable")
    assert "missing or damaged" in detail


def test_a_reader_that_cannot_name_its_folders_is_not_watched(yard, running_engine, monkeypatch):
    (yard.home / ".codex").mkdir()
    running_engine.scan()
    catalog = running_engine.catalog
    store = next(each for each in catalog.stores if each.reader == "codex")
    monkeypatch.setattr(type(registry.reader("codex")), "watched_trees", lambda *_: {}["oops"])

    assert catalog.watched_folders(store) == []
    assert [each.message for each in catalog.problems[store]] == [
        "The reader failed: KeyError('oops')"
    ]


@pytest.mark.parametrize("method", ["discover", "owning_processes"])
def test_a_readers_exception_is_reported_and_other_readers_continue(
    yard, indexed, monkeypatch, method
):
    def fail(*_):
        raise KeyError("oops")

    (yard.home / ".codex").mkdir()
    monkeypatch.setattr(type(registry.reader("codex")), method, fail)
    session = Transcript(yard.home).prompt("Fine")

    indexed()

    assert stores.listed() == [session.id]
    [detail] = findings("unreadable")
    assert "The reader failed: KeyError('oops')" in detail
