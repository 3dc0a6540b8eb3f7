"""Work is proportional to what changed. It is guarded by counts, not by times."""

from datetime import UTC, datetime

import psutil
import pytest

from sessions_app.indexing.parse.pool import WorkerPool
from sessions_app.indexing.write.database import Database
from sessions_app.models import Session
from sessions_app.readers import files, registry
from sessions_app.search import find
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


@pytest.fixture
def worker_jobs(monkeypatch):
    """The jobs that are handed to worker processes."""
    jobs, submit = [], WorkerPool.submit
    monkeypatch.setattr(
        WorkerPool, "submit", lambda pool, job: jobs.append(job) or submit(pool, job)
    )
    return jobs


def test_an_append_that_a_scan_finds_is_no_backlog(yard, indexed, worker_jobs):
    session = long_session(yard.home, calls=1500)
    indexed()
    assert worker_jobs
    worker_jobs.clear()
    session.prompt("And now?").reply("Appended")

    indexed()

    assert worker_jobs == []
    assert len(find("appended").hits) == 1


def test_a_large_transcript_that_was_replaced_is_a_backlog_again(yard, indexed, worker_jobs):
    session = long_session(yard.home, calls=1500)
    indexed()
    worker_jobs.clear()
    session.path.write_bytes(session.path.read_bytes().replace(b"Start", b"Begin"))

    indexed()

    assert worker_jobs
    assert Session.objects.values_list("title", "tool_calls").get() == ("Begin", 1500)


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
    assert of_rows == ["SCAN session USING INDEX session_in_process"]  # a partial index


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
