"""goose's database, beyond what the case of that name pins."""

import json
import sqlite3
from contextlib import closing

import pytest

from sessions_app.core.entries import Kind
from tests.support import stores

WORKED, CHILD = "20261229_1", "20261229_2"


@pytest.fixture
def database(yard):
    yard.copy_home(stores.FIXTURES / "cases/goose/home")
    path = yard.home / ".local/share/goose/sessions/sessions.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        yield connection


@pytest.mark.usefixtures("database")
def test_a_recorded_store(indexed):
    indexed()

    assert [edit[1:] for edit in stores.edits(WORKED)] == [("edit", 1, 1), ("create", 1, 0)]
    assert stores.entries(WORKED, Kind.RESULT)[2].exit_code == 3
    assert len(stores.entries(WORKED, Kind.COMPACTION)) == 1
    assert stores.session(CHILD).parent_call is not None
    assert stores.edits("20250603_090000") == [("/home/dev/orchard/damsons.txt", "create", 1, 0)]


def test_a_message_that_is_saved_after_its_tokens_counts_them_once(database, indexed):
    database.execute(
        "INSERT INTO usage_ledger (session_id, created_timestamp, output_tokens) VALUES (?, ?, 7)",
        [CHILD, 1798570009],
    )
    indexed()

    database.execute(
        "INSERT INTO messages (session_id, role, content_json, created_timestamp)"
        " VALUES (?, 'assistant', ?, 1798570000)",
        [CHILD, json.dumps([{"type": "text", "text": "And a medlar."}])],
    )
    indexed()

    assert stores.shown(CHILD)[-2:] == ["reply: Found a quince.", "reply: And a medlar."]
    assert stores.tokens(CHILD) == (1600, 400, 107)


def test_totals_from_before_the_ledger_count_once_when_it_takes_them_over(database, indexed):
    database.execute("DELETE FROM usage_ledger")
    indexed()
    assert stores.tokens(CHILD) == (1600, 400, 100)

    database.execute(
        "INSERT INTO usage_ledger (session_id, created_timestamp, output_tokens, cost_source)"
        " VALUES (?1, 1798570000, 100, 'carried_forward'), (?1, 1798570000, 7, NULL)",
        [CHILD],
    )
    database.execute("UPDATE sessions SET updated_at = '2026-12-29 19:00:00'")
    indexed()

    assert stores.tokens(CHILD)[2] == 107
