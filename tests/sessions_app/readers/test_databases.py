"""Reading an agent's SQLite database must never make the agent's own statements fail."""

import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from sessions_app.readers import databases
from sessions_app.readers.base import UnreadableSource

# Like OpenCode when it starts, it does not wait for a lock.
OWNER = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).executescript(sys.argv[2])"
CREATE = "CREATE TABLE note (text); INSERT INTO note VALUES ('first')"
UPDATE = "UPDATE note SET text = 'later'"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.db"


def run_as_owner(path, script):
    subprocess.run([sys.executable, "-c", OWNER, path, script], check=True)


def notes(path):
    with databases.reading(path) as connection:
        return [text for (text,) in connection.execute("SELECT text FROM note")]


def changed_while_reading():
    return pytest.raises(UnreadableSource, match="changed while")


@pytest.mark.parametrize("left_behind", [(), ("-wal", "-shm")])
def test_the_owner_can_set_up_a_new_database_during_a_read(path, left_behind):
    path.touch()
    side_files = [path.with_name(path.name + suffix) for suffix in left_behind]
    for each in side_files:
        each.write_bytes(b"of a database that was deleted")

    with changed_while_reading(), databases.reading(path) as connection:
        assert connection.execute("SELECT * FROM sqlite_master").fetchall() == []
        assert all(each.exists() for each in side_files)
        run_as_owner(path, f"PRAGMA journal_mode = WAL; {CREATE}")

    assert notes(path) == ["first"]


@pytest.mark.parametrize("journal", ["DELETE", "TRUNCATE", "PERSIST", "WAL"])
def test_the_owner_can_commit_during_a_read_which_is_then_refused(path, journal):
    run_as_owner(path, f"PRAGMA journal_mode = {journal}; {CREATE}")

    with changed_while_reading(), databases.reading(path) as connection:
        connection.execute("SELECT * FROM note").fetchall()
        run_as_owner(path, f"PRAGMA journal_mode = {journal}; {UPDATE}")

    assert notes(path) == ["later"]


def test_a_commit_is_noticed_although_the_files_size_and_time_stay_the_same(path):
    run_as_owner(path, CREATE)
    before = path.stat()

    with changed_while_reading(), databases.reading(path):
        run_as_owner(path, UPDATE)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_file_that_changes_during_a_read_is_not_reported_as_damaged(path):
    run_as_owner(path, CREATE)

    with changed_while_reading(), databases.reading(path) as connection:
        connection.execute("SELECT * FROM sqlite_master").fetchall()
        run_as_owner(path, "DROP TABLE note; VACUUM")
        connection.execute("SELECT * FROM note").fetchall()


def test_a_database_with_an_empty_log_is_read_without_a_copy(path):
    run_as_owner(path, f"PRAGMA journal_mode = WAL; {CREATE}")
    path.with_name("agent.db-wal").touch()

    with databases.reading(path) as connection:
        [(_, _, opened)] = connection.execute("PRAGMA database_list")
        assert connection.execute("SELECT text FROM note").fetchall() == [("first",)]

    assert opened == str(path)


def test_a_read_waits_for_a_transaction_that_has_begun_to_write(path, monkeypatch):
    monkeypatch.setattr(databases, "_LOCK_WAIT_SECONDS", 60)
    run_as_owner(path, CREATE)
    with closing(sqlite3.connect(path, check_same_thread=False)) as owner:
        owner.execute("PRAGMA cache_size = 1")  # so that uncommitted rows reach the file
        owner.execute(UPDATE)
        owner.execute("INSERT INTO note VALUES (zeroblob(500000))")
        rollback = threading.Timer(0.1, owner.rollback)
        rollback.start()

        found = notes(path)

        rollback.join()
    assert found == ["first"]
