import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import zstandard

from sessions_app.readers.base import Problem
from sessions_app.readers.codex import CodexReader
from tests.sessions_app.readers.codex.rollouts import (
    THREAD,
    TIME,
    call,
    exchange,
    header,
    message,
    numbered,
    output,
    timed_id,
    token_count,
    turn,
    write,
)
from tests.support.stores import append, listed, session, shown, tokens

BARE = [
    message("user", "<environment_context><cwd>/quay</cwd></environment_context>")["payload"],
    message("user", "Go")["payload"],
    call("shell", command=["ls"])["payload"],
    output("a")["payload"],
    message("assistant", "Gone")["payload"],
]
BARE_SHOWN = ["prompt: Go", "call: ls", "result: a", "reply: Gone"]


def test_a_rollout_without_envelopes_is_read(yard, indexed):
    bare_header = {"id": THREAD, "timestamp": TIME, "git": {"branch": "main"}}
    write(yard, bare_header, {"record_type": "state"}, *BARE)
    indexed()
    found = session(THREAD)
    assert shown(THREAD)[1:] == BARE_SHOWN
    assert (found.cwd, found.branch, found.status) == ("/quay", "main", "completed")
    assert found.source.unknown_types == {}


def test_a_rollout_that_is_one_document_is_read(yard, indexed):
    document = {"session": {"id": THREAD, "timestamp": TIME}, "items": BARE}
    append(yard.home / f".codex/sessions/rollout-2025-04-20-{THREAD}.json", document)
    indexed()
    assert shown(THREAD)[1:] == BARE_SHOWN


def test_a_renamed_rollout_is_identified_by_its_header(yard, indexed):
    append(yard.home / ".codex/sessions/saved.jsonl", header(), *exchange("Go", "Gone"))
    indexed()
    assert listed() == [THREAD]


def test_a_file_in_another_format_is_reported(yard):
    path = append(yard.home / ".codex/sessions/threads.cbor", {})
    assert list(CodexReader().discover(yard.home / ".codex")) == [
        Problem(str(path), "not a rollout in a known format")
    ]


def test_a_rollout_stays_one_session_when_compressed_and_archived(yard, indexed):
    plain = write(yard, header(), *turn(11, "One", "1"))
    indexed()
    write(yard, *turn(12, "Two", "2"))
    packed = yard.home / ".codex/archived_sessions" / f"{plain.name}.zst"
    packed.parent.mkdir()
    packed.write_bytes(zstandard.compress(plain.read_bytes()))
    for step in (lambda: None, plain.unlink):
        step()
        indexed()
        assert shown(THREAD) == ["prompt: One", "reply: 1", "prompt: Two", "reply: 2"]
        assert session(THREAD).held_in == "local"


@pytest.mark.parametrize("read_before", [True, False])
def test_a_reverted_thread_goes_on_in_its_next_file(yard, indexed, read_before):
    spent = token_count((9, 0, 1), (9, 0, 1))
    kept = [header(history_mode="paginated"), *turn(11, "One", "1")]
    write(yard, *numbered([*kept, *turn(12, "Two", "2", spent)]))
    if read_before:
        indexed()
    base = {"thread_id": THREAD, "end_ordinal_exclusive": len(kept)}
    after = [header(history_mode="paginated", history_base=base), *turn(14, "Three", "3")]
    write(yard, *numbered(after, len(kept)), thread=f"{THREAD}_{timed_id(13)}", day="04")
    indexed()
    assert shown(THREAD) == [
        *("prompt: One", "reply: 1", "[prompt: Two]", "[reply: 2]", "prompt: Three", "reply: 3")
    ]
    assert tokens(THREAD) == (9, 0, 1)


def test_an_amended_header_rewinds_nothing(yard, indexed):
    paginated = header(history_mode="paginated")
    write(yard, *numbered([paginated, *turn(11, "One", "1"), paginated]))
    indexed()
    assert shown(THREAD) == ["prompt: One", "reply: 1"]


def test_the_latest_thread_name_is_the_title(yard, indexed):
    write(yard, header(), *turn(11, "Go", "Gone"))
    for name in ("First name", "Second name"):
        append(yard.home / ".codex/session_index.jsonl", {"id": THREAD, "thread_name": name})
        indexed()
        assert session(THREAD).title == name


@pytest.mark.parametrize(
    ("column", "values"), [("name", ("Go", "Named")), ("first_user_message", ("Named", "Go"))]
)
def test_a_name_is_read_from_the_database_without_touching_it(yard, indexed, column, values):
    write(yard, header(), *turn(11, "Go", "Gone"))
    root = yard.home / ".codex"
    with closing(sqlite3.connect(root / "state_5.sqlite", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(f"CREATE TABLE threads (id, title, {column})")
        database.execute("INSERT INTO threads VALUES (?, ?, ?)", (THREAD, *values))
    indexed()
    assert session(THREAD).title == "Named"
    assert sorted(path.name for path in root.iterdir()) == ["sessions", "state_5.sqlite"]


HOLD_LOCKS = """
import fcntl, sys
files = [open(name) for name in sys.argv[1:] if name.endswith(".lock")]
for file in files:
    fcntl.flock(file, fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["a.lock", ".coordination.lock"], {"a": True}),
        (["a.lock", "b.lock"], {"a": False, "b": False}),
        (["a.lock", "app-server"], {"a": False}),
    ],
)
def test_a_writer_lock_shows_its_process_and_whether_that_is_shared(yard, arguments, expected):
    root = yard.home / ".codex"
    for name in ("a.lock", "b.lock", ".coordination.lock"):
        locks = append(root / "thread-writer-locks" / name).parent
    command = [sys.executable, "-c", HOLD_LOCKS, *arguments]
    with subprocess.Popen(
        command, cwd=locks, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        found = list(CodexReader().owning_processes(root))
    assert {each.key: each.exclusive for each in found} == expected
    assert {each.pid for each in found} == {holder.pid}
    assert list(CodexReader().owning_processes(root)) == []
