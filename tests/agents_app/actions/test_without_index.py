"""Driving goes on while the index is locked or cannot be written."""

import sqlite3
from contextlib import closing

from tests.support.claude_store import Transcript
from tests.support.yard import until


def journal_has(driver, session_id, text):
    return text in (driver.yard.own / "journal" / f"{session_id}.jsonl").read_text()


def test_a_turn_and_a_cancel_finish_while_the_index_is_locked(scripted):
    scripted.serve()
    with closing(sqlite3.connect(scripted.yard.own / "cache/index.sqlite3", timeout=30)) as lock:
        lock.execute("BEGIN IMMEDIATE")

        task, endless = scripted.start("SAY done"), scripted.start("SLOW 400")
        scripted.wait_for_chunk(endless)

        until(lambda: journal_has(scripted, task, '"phase":"completed"'))
        assert scripted.act(endless, "cancel")["reason"] == "cancelled"
        until(lambda: not scripted.processes())

    until(lambda: len(scripted.server.sessions()) == 2)
    assert scripted.texts(scripted.wait(task, "completed")["id"]) == ["done"]


def test_a_message_is_accepted_and_sent_while_indexing_is_paused(scripted):
    chat = scripted.start("SAY one", kind="chat")
    scripted.wait(chat, "idle")
    archive = scripted.yard.own / "archive"
    archive.mkdir(exist_ok=True)
    (archive / "claude-code").write_text("a file where its folder belongs")
    Transcript(scripted.yard.home, scripted.yard.home).prompt("This cannot be archived")
    until(lambda: "Indexing is paused" in scripted.server.http.get("/").text)

    assert scripted.act(chat, "messages", text="SAY two")["status"] == "active"

    until(lambda: journal_has(scripted, chat, '"final_text":"two"'))
    assert not journal_has(scripted, chat, '"phase":"aborted"')
