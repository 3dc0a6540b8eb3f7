"""Cursor's database and transcripts, beyond what the case of that name pins."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from sessions_app.core import paths
from sessions_app.core.entries import Kind
from sessions_app.readers import registry
from sessionyard.testing import reading
from tests.support import stores

CASE = stores.FIXTURES / "cases/cursor/home"
USER = ".config/Cursor/User"


@pytest.fixture
def store(yard, indexed):
    yard.copy_home(CASE)
    indexed()
    with closing(sqlite3.connect(yard.home / USER / "globalStorage/state.vscdb")) as connection:
        connection.isolation_level = None
        connection.execute("PRAGMA journal_mode = WAL")
        yield connection


@pytest.mark.usefixtures("store")
def test_each_form_of_an_edit():
    assert stores.edits("editor-chat") == [
        ("pears.txt", "edit", 1, 1),
        ("plums.txt", "create", 1, 0),
    ]
    assert stores.edits("agent-chat") == [("/home/dev/orchard/quinces.txt", "create", 1, 0)]
    [change] = stores.entries("text-chat", Kind.CALL)[0].changes
    assert (change.old, change.new) == ("medlar:\n  age: 3", "nottingham:\n  age: 3")


@pytest.mark.usefixtures("store")
def test_a_transcript_is_dated_by_its_prompt():
    assert stores.session("agent-chat").started_at == 1780477200000
    assert stores.session("text-chat").started_at == 1780477200000


def test_a_transcript_without_times_keeps_its_files_after_that_is_gone(yard, indexed):
    prompt = {"role": "user", "message": {"content": "<user_query>Hello</user_query>"}}
    path = stores.append(yard.home / ".cursor/projects/p/agent-transcripts/s1.jsonl", prompt)
    os.utime(path, (1780477200, 1780477200))
    indexed()

    path.unlink()
    shutil.rmtree(paths.cache())
    indexed()

    assert stores.session("s1").started_at == 1780477200000


def test_a_bubble_that_is_rewritten_in_an_open_database_is_followed(store, indexed):
    bubble = json.dumps({"type": 2, "text": "Behind the flour."})
    store.execute("INSERT INTO cursorDiskKV VALUES ('bubbleId:editor-child:b8', ?)", [bubble])

    indexed()

    assert stores.shown("editor-child") == ["prompt: Look for sugar", "reply: Behind the flour."]


def test_a_damaged_chat_is_named_and_the_rest_is_read(store, indexed):
    store.execute("INSERT INTO cursorDiskKV VALUES ('composerData:torn', '{\"name')")

    indexed()

    assert [error for _, error in stores.errors()] == ["the chat's row is damaged"]
    assert len(stores.listed()) == 6


def test_an_older_chat_gets_its_directory_from_its_workspace(yard, indexed):
    yard.copy_home(CASE)
    workspace = yard.home / USER / "workspaceStorage/w"
    stores.write_json(workspace / "workspace.json", {"folder": "file:///srv/damsons"})
    chats = json.dumps({"allComposers": [{"composerId": "early-chat"}]})
    with closing(sqlite3.connect(workspace / "state.vscdb")) as connection, connection:
        connection.execute("CREATE TABLE ItemTable (key, value)")
        connection.execute("INSERT INTO ItemTable VALUES ('composer.composerData', ?)", [chats])

    indexed()

    assert stores.session("early-chat").cwd == "/srv/damsons"


def test_neither_the_login_nor_a_chats_key_is_archived():
    archived = json.dumps(list(reading.logs(registry.reader("cursor"), CASE)))

    assert "Pear list" in archived
    assert "dummy-" not in archived
