"""Transcripts shrink, move, vanish and appear while the index lives."""

import os
import shutil

import pytest

from sessions_app.readers.files import MAX_LINE_BYTES
from tests.support.claude_store import Transcript
from tests.support.yard import until


def texts(server, session):
    return [message["text"] for message in server.messages(session.id)]


def test_a_server_keeps_what_a_file_loses_and_follows_it_when_it_is_edited(yard):
    session = Transcript(yard.home).prompt("First")
    first_line = session.path.read_bytes()
    whole = session.reply("Damson").path.read_bytes()
    server = yard.serve()
    until(lambda: server.search("damson"))

    session.path.write_bytes(first_line)
    until(lambda: "less than the fullest copy" in server.http.get("/sources/").text)
    assert texts(server, session) == ["First", "Damson"]
    assert server.session(session.id)["output_tokens"] == 5

    session.path.write_bytes(whole.replace(b"First", b"Other"))
    until(lambda: server.search("other"))
    assert texts(server, session) == ["Other", "Damson"]


def test_a_store_that_appears_moves_and_is_recreated_is_followed(yard):
    server = yard.serve()
    session = Transcript(yard.home).prompt("One")
    [listed] = until(server.sessions)

    moved = session.path.parent.with_name("-elsewhere")
    session.path.parent.rename(moved)
    session.path = moved / session.path.name
    session.reply("Two")
    until(lambda: texts(server, session) == ["One", "Two"])

    shutil.rmtree(yard.home / ".claude")
    until(lambda: server.session(listed["id"])["archived"])
    Transcript(yard.home).prompt("Three")
    until(lambda: len(server.sessions()) == 2)


def test_symlink_loops_and_special_files_are_skipped(yard):
    session = Transcript(yard.home).prompt("Fine")
    folder = session.path.parent
    (folder / "loop.jsonl").symlink_to("loop.jsonl")
    (folder / "up").symlink_to("..")
    (folder / "unreadable.jsonl").symlink_to("/proc/self/mem")
    (folder / "foreign.jsonl").write_bytes(b"PK\x03\x04")
    os.utime(folder / "foreign.jsonl", (0, 0))
    (folder / "begun.jsonl").write_text('{"type": "us')

    done = yard.run("index")

    assert all(f"{name}.jsonl" in done.stderr for name in ("loop", "unreadable", "foreign"))
    assert "begun.jsonl" not in done.stderr
    assert [each["title"] for each in yard.json("session", "list")] == ["Fine"]


@pytest.mark.slow
def test_a_line_of_15_mb_is_read_and_one_past_the_limit_is_counted(yard):
    session = Transcript(yard.home).prompt("Start").bash("cat", "x " * 7_500_000 + "damson")
    session.bash("cat", "y" * MAX_LINE_BYTES).reply("Medlar")

    assert "1 damaged line" in yard.run("index").stdout
    assert len(yard.json("search", "damson")) == len(yard.json("search", "medlar")) == 1


def test_changes_still_arrive_when_files_cannot_be_watched(yard):
    # Python runs this module at start, and watchdog then fails as it does without watches.
    (yard.bin / "sitecustomize.py").write_text(
        "import watchdog.observers\n"
        "def exhausted(*_, **__): raise OSError('inotify watch limit reached')\n"
        "watchdog.observers.Observer.schedule = exhausted\n"
    )
    yard.env["PYTHONPATH"] = str(yard.bin)
    session = Transcript(yard.home).prompt("One")
    server = yard.serve()
    until(lambda: "watch limit reached" in server.http.get("/sources/").text)

    session.reply("Two")

    until(lambda: texts(server, session) == ["One", "Two"])
