"""Work is proportional to what changed. It is guarded by counts, not by times."""

from datetime import UTC, datetime

import psutil
import pytest

from sessions_app.indexing import engine
from sessions_app.indexing.scan.discovery import Store
from sessions_app.indexing.write.database import Database
from sessions_app.models import Session
from sessions_app.readers import files, registry
from sessions_app.search import find
from tests.sessions_app.readers.gemini_cli import chats
from tests.support import stores
from tests.support.claude_store import Transcript
from tests.support.yard import until


def long_session(home, calls):
    session = Transcript(home, start=datetime(2026, 5, 1, tzinfo=UTC)).prompt("Start")
    for number in range(calls):
        session.bash(f"cat {number}", f"line {number}\n" * 1000)
    return session.reply("Done")


@pytest.fixture
def opened(monkeypatch):
    """The transcripts that this process opens."""
    paths, real_open = [], files._open
    monkeypatch.setattr(files, "_open", lambda path: paths.append(path) or real_open(path))
    return paths


def test_an_append_to_a_large_session_reads_little_and_the_workers_are_gone(yard):
    session = long_session(yard.home, calls=1500)
    server = yard.serve()
    server.http.post("/api/index")
    process = psutil.Process(server.process.pid)
    # A child's reads are added to its parent's count when it ends.
    until(lambda: not process.children())

    with server.events() as socket:
        session.prompt("Warm up")
        socket.recv(30)
        before = process.io_counters().read_chars
        session.reply("Appended")
        while "session_completed" not in socket.recv(30):
            pass

    assert session.path.stat().st_size > 15_000_000
    assert process.io_counters().read_chars - before < 1_000_000


def test_an_append_that_a_scan_finds_starts_no_worker(yard, indexed, worker_jobs):
    session = long_session(yard.home, calls=40)
    indexed()
    assert worker_jobs
    worker_jobs.clear()
    session.prompt("And now?").reply("Appended")

    indexed()

    assert worker_jobs == []
    assert len(find("appended").hits) == 1


def test_a_large_transcript_that_was_replaced_goes_to_the_workers(yard, indexed, worker_jobs):
    session = long_session(yard.home, calls=40)
    indexed()
    worker_jobs.clear()
    session.path.write_bytes(session.path.read_bytes().replace(b"Start", b"Begin"))

    indexed()

    assert worker_jobs
    assert Session.objects.values_list("title", "tool_calls").get() == ("Begin", 40)


@pytest.mark.parametrize(("padding", "in_worker"), [(0, False), (150_000, True)])
def test_only_a_large_changed_json_document_goes_to_the_workers(
    yard, running_engine, worker_jobs, padding, in_worker
):
    first = chats.user("a", "Damson" + " x" * padding)
    chats.write_document(yard, chats.header(), first)
    running_engine.scan()
    read_backlog(running_engine)
    worker_jobs.clear()

    path = chats.write_document(yard, chats.header(), first, chats.user("b", "Medlar"))
    [store] = [each for each in running_engine.catalog.stores if path.is_relative_to(each.root)]
    running_engine.queue_changed_file(store, path)
    read_backlog(running_engine)

    assert bool(worker_jobs) == in_worker
    assert stores.found_in("medlar") == {chats.CHAT}


def test_many_changed_files_are_committed_as_they_are_read(yard, running_engine, monkeypatch):
    monkeypatch.setattr(engine, "COMMIT_TEXT_BYTES", 1000)
    running_engine.scan()
    store = Store("claude-code", yard.home / ".claude")
    for prompt in ("Long " * 300, "Short"):
        running_engine.queue_changed_file(store, Transcript(yard.home).prompt(prompt).path)

    running_engine.read_urgent()

    assert [session.title[:4] for session in Session.objects.all()] == ["Long"]


def read_backlog(running_engine):
    while running_engine.has_work:
        running_engine.step()


def test_a_restart_with_nothing_new_reads_no_transcript(yard, indexed, opened):
    session = long_session(yard.home, calls=2)
    indexed()
    assert opened == [session.path]

    indexed()

    assert opened == [session.path]


def test_a_restart_does_not_read_every_sessions_row(yard, indexed, monkeypatch):
    long_session(yard.home, calls=2)
    indexed()
    steps, run = [], Database.run

    def explained(database, sql, *values):
        steps.extend(step[-1] for step in run(database, f"EXPLAIN QUERY PLAN {sql}", *values))
        return run(database, sql, *values)

    monkeypatch.setattr(Database, "run", explained)

    indexed()

    scans = [step for step in steps if step.startswith("SCAN session")]
    of_rows = [scan for scan in scans if "COVERING INDEX" not in scan]
    partial_indexes = ("session_in_process", "session_to_review")
    assert of_rows == [f"SCAN session USING INDEX {name}" for name in partial_indexes]


def test_a_new_version_of_a_reader_reads_its_sessions_again(yard, indexed, monkeypatch):
    long_session(yard.home, calls=2).path.rename(
        yard.home / ".claude/projects/-home-dev-orchard/kept.jsonl"
    )
    indexed()
    before = Session.objects.get()
    reader = type(registry.reader("claude-code"))
    monkeypatch.setattr(reader, "version", reader.version + 1)

    indexed()

    after = Session.objects.get()
    assert after.epoch != before.epoch
    assert (after.tool_calls, after.input_tokens) == (before.tool_calls, before.input_tokens)
    assert len(find("done").hits) == 1


def test_a_changed_price_reaches_sessions_that_are_already_indexed(yard, indexed):
    Transcript(yard.home, model="home-made").prompt("Hello").reply("Hi")
    indexed()
    assert Session.objects.values_list("cost_usd", "unpriced_calls").get() == (None, 1)
    yard.write_config("[prices.home-made]\ninput = 1000\noutput = 2000\n")

    indexed()

    assert Session.objects.values_list("cost_usd", "unpriced_calls").get() == (0.14, 0)
