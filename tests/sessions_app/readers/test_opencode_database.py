"""Following a database that OpenCode is writing, without disturbing it."""

import json
import random
import shutil
from contextlib import closing

import psutil
import pytest

from sessions_app.indexing import state
from sessions_app.readers import databases
from sessions_app.readers.base import Problem
from sessions_app.readers.formats.opencode import change_detection, log
from sessions_app.readers.opencode import OpenCodeReader
from tests.support import stores
from tests.support.opencode_store import SECRET, START, Database, data_folder, text, tool
from tests.support.yard import until

LENGTHS = pytest.mark.parametrize("later_turns", [0, log.OPEN_MESSAGES], ids=["recent", "settled"])


@pytest.fixture
def database(yard):
    with closing(Database(data_folder(yard.home) / "opencode.db")) as opened:
        yield opened


@pytest.fixture
def statements(monkeypatch):
    """The SQL that the reader runs."""
    seen, connect = [], databases._connect

    def traced(address):
        opened = connect(address)
        opened.set_trace_callback(seen.append)
        return opened

    monkeypatch.setattr(databases, "_connect", traced)
    return seen


def session_with(database, later_turns):
    """A session, and the rows of its first turn."""
    session = database.session()
    rows = database.turn(session, "Bake", "Sourdough")
    for _ in range(later_turns):
        database.turn(session, "More")
    return session, rows


def problems():
    return [problem.message for place in state.store_locations() for problem in place.problems]


@LENGTHS
def test_a_row_that_changes_in_place_replaces_its_entry(later_turns, database, indexed):
    session, rows = session_with(database, later_turns)
    indexed()
    # Only a recent row can change within the millisecond that it was read in.
    database.update("part", rows[-1], text("Focaccia!"), touch=bool(later_turns))
    indexed()

    assert stores.said(session)[:2] == [("prompt", "Bake"), ("reply", "Focaccia!")]
    assert len(stores.said(session)) == 2 + 2 * later_turns
    assert (stores.found_in("focaccia"), stores.found_in("sourdough")) == ({session}, set())


@LENGTHS
@pytest.mark.parametrize(("table", "row"), [("message", 2), ("part", 3)])
def test_a_deleted_row_is_removed_from_the_transcript(later_turns, table, row, database, indexed):
    session, rows = session_with(database, later_turns)
    indexed()
    database.run(f"DELETE FROM {table} WHERE id = ?", (rows[row],))
    indexed()

    assert len(stores.said(session)) == 1 + 2 * later_turns
    assert stores.found_in("sourdough") == set()


def test_undone_turns_are_marked_until_they_are_redone(database, indexed):
    session, _ = session_with(database, 0)
    undone, *_ = database.turn(session, "Burn it")
    database.run("UPDATE session SET revert = ?", (json.dumps({"messageID": undone}),))
    indexed()
    assert stores.abandoned(session) == ["Burn it", "Done."]

    database.run("UPDATE session SET revert = NULL")
    indexed()
    assert stores.abandoned(session) == []


def test_a_damaged_row_is_counted_once_and_the_rest_is_read(database, indexed):
    session, rows = session_with(database, 0)
    database.run("UPDATE part SET data = ? WHERE id = ?", (b'{"type":"te\xff\n{"a":1}', rows[-1]))
    indexed()
    database.turn(session, "Again")
    indexed()

    assert [said for _, said in stores.said(session)] == ["Bake", "Again", "Done."]
    assert stores.skipped_lines() == 1


def test_a_running_tools_output_is_logged_only_when_it_is_final(database):
    reader, session = OpenCodeReader(), database.session()
    part = tool("bash", {"command": "make"}, "running")
    _, row = database.reply(session, part)
    [source] = reader.discover(database.path.parent)
    cursor = reader.fetch(source, {}, 2**20).cursor

    part["state"]["metadata"] = {"output": "compiling"}
    database.update("part", row, part)
    assert reader.fetch(source, cursor, 2**20).lines == []

    part["state"] |= {"status": "completed", "output": "compiled"}
    database.update("part", row, part)
    [line] = reader.fetch(source, cursor, 2**20).lines
    assert b"compiled" in line


def test_a_text_that_is_filled_in_late_stays_before_its_call(database, indexed):
    session, begun = database.session(), {"start": START}
    database.prompt(session, "Bake")
    running = tool("bash", {"command": "make"}, "running")
    _, row, _ = database.reply(session, text("", time=begun), running, time={"created": START})
    indexed()
    database.update("part", row, text("Making", time=begun | {"end": START + 1}))
    indexed()

    assert stores.shown(session) == ["prompt: Bake", "reply: Making", "call: make"]


def test_a_text_that_a_crash_left_empty_hides_no_finished_call(database, indexed):
    session, done = database.session(), tool("bash", {"command": "make"}, output="made")
    database.prompt(session, "Bake")
    database.reply(session, text("", time={"start": START}), done, time={"created": START})
    indexed()

    assert stores.shown(session) == ["prompt: Bake", "call: make", "result: made"]


def bytes_read():
    return psutil.Process().io_counters().read_chars


def grow(database, sessions, turns):
    """The last of some new sessions, whose every reply fills a page of the file."""
    for _ in range(sessions):
        session = database.session()
        for _ in range(turns):
            database.turn(session, "More", "crumb " * 600)
    return session


@pytest.mark.parametrize(
    "closed", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["open", "closed"]
)
def test_a_new_message_costs_the_same_in_a_larger_session_and_database(closed, database):
    reader, root, costs = OpenCodeReader(), database.path.parent, []
    for sessions, turns in ((3, 20), (12, 200)):
        session = grow(database, sessions, turns)
        source = next(each for each in reader.discover(root) if each.key == session)
        cursor = reader.fetch(source, {}, 2**30).cursor
        database.prompt(session, "One more")
        if closed:
            database.close()
        before = bytes_read()

        events = [root / f"opencode.db{suffix}" for suffix in ("-wal", "-shm", "")]
        [changed] = [found for path in events for found in reader.locate(root, path)]
        fetched = reader.fetch(changed, cursor, 2**20)

        costs.append(bytes_read() - before)
        assert len(fetched.lines) == 2
        assert len(json.dumps(fetched.cursor)) < 1500
        database.reopen()
    assert costs[1] < 2 * costs[0]
    assert costs[1] < database.path.stat().st_size / 10


def test_a_file_event_without_a_commit_does_not_open_the_database(database, statements):
    reader, root = OpenCodeReader(), database.path.parent
    session = grow(database, 3, 20)
    list(reader.discover(root))
    database.prompt(session, "One more")
    assert reader.locate(root, database.path)
    statements.clear()

    assert (reader.locate(root, database.path), statements) == ([], [])


@pytest.mark.slow
def test_a_start_after_a_new_message_does_not_read_the_database(database, monkeypatch):
    monkeypatch.setattr(change_detection, "_ROWS_PER_SCAN", 100)
    session, root = grow(database, 100, 20), database.path.parent
    before = set(OpenCodeReader().discover(root))
    database.prompt(session, "One more")
    database.close()
    start = bytes_read()

    [changed] = set(OpenCodeReader().discover(root)) - before

    assert changed.key == session
    assert bytes_read() - start < database.path.stat().st_size / 10


def test_a_settled_row_that_changes_beside_a_new_one_shows_at_the_next_scan(database):
    reader, root = OpenCodeReader(), database.path.parent
    session, rows = session_with(database, 20)
    [source] = reader.discover(root)
    cursor = reader.fetch(source, {}, 2**20).cursor
    database.update("part", rows[-1], text("Focaccia"))
    for _ in range(log.OPEN_MESSAGES):
        database.turn(session, "More")
    [source] = reader.locate(root, database.path)
    cursor = reader.fetch(source, cursor, 2**20).cursor

    [source] = reader.discover(root)

    assert b"Focaccia" in reader.fetch(source, cursor, 2**20).lines[0]


def test_the_end_of_a_turn_shows_while_other_sessions_are_busy(database):
    reader, root = OpenCodeReader(), database.path.parent
    sessions = [session_with(database, 0) for _ in range(7)]
    list(reader.discover(root))
    (quiet, rows), (busy, _) = sessions[0], sessions[-1]
    database.update("part", rows[-1], text("Focaccia"))
    database.prompt(busy, "More")

    assert {source.key for source in reader.locate(root, database.path)} == {quiet, busy}


def test_a_change_in_a_quiet_session_of_a_large_database_is_found_within_a_few_scans(database):
    reader, root = OpenCodeReader(), database.path.parent
    sessions = [session_with(database, 20) for _ in range(30)]
    before = set(reader.discover(root))
    for _, rows in sessions:
        database.update("part", rows[-1], text("Focaccia"))

    at_once = list(reader.locate(root, database.path))
    *_, after_scans = (set(reader.discover(root)) for _ in range(2))

    assert 0 < len(at_once) < len(sessions)
    assert {source.key for source in after_scans - before} == {session for session, _ in sessions}


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_live_indexing_of_random_writes_matches_a_fresh_index(seed, database):
    chance, reader, root = random.Random(seed), OpenCodeReader(), database.path.parent
    sessions, logs = [session_with(database, 8)[0] for _ in range(3)], {}

    def follow(sources, logs):
        for source in sources:
            more = True
            while more:
                cursor, lines = logs.get(source.key, ({}, []))
                fetched = reader.fetch(source, cursor, chance.choice([500, 2**20]))
                logs[source.key] = fetched.cursor, [] if fetched.restart else lines + fetched.lines
                more = fetched.more or fetched.restart
        return {key: reader.export(map(json.loads, lines)) for key, (_, lines) in logs.items()}

    follow(reader.discover(root), logs)
    for step in range(120):
        parts = database.run("SELECT id, message_id FROM part").fetchall()
        (part, message), action = chance.choice(parts), chance.random()
        if action < 0.6:
            database.turn(chance.choice(sessions), f"Step {step}")
        elif action < 0.9:
            database.update("part", part, text(f"Changed at {step}"))
        else:
            database.run("DELETE FROM part WHERE id = ?", (part,))
            if action < 0.95:
                database.run("DELETE FROM message WHERE id = ?", (message,))
        if chance.random() < 0.7:
            follow(reader.locate(root, database.path), logs)
        if chance.random() < 0.1:
            sources = list(reader.discover(root))
            assert follow(sources, logs) == follow(sources, {})


def test_a_restart_with_nothing_new_reads_no_table(database, statements):
    session_with(database, 0)
    before = list(OpenCodeReader().discover(database.path.parent))
    assert any("FROM part" in statement for statement in statements)
    assert not any("credential" in statement for statement in statements)
    statements.clear()

    assert list(OpenCodeReader().discover(database.path.parent)) == before
    assert statements == []


@pytest.mark.parametrize("left", [(), ("-wal",), ("-wal", "-shm")])
def test_a_closed_or_crashed_database_is_read_whole_and_left_alone(left, yard, tmp_path, indexed):
    with closing(Database(tmp_path / "writer" / "opencode.db")) as database:
        session, _ = session_with(database, 0)
        if not left:
            database.run("PRAGMA wal_checkpoint")
        data_folder(yard.home).mkdir(parents=True)
        for suffix in ("", *left):
            shutil.copy(f"{database.path}{suffix}", data_folder(yard.home))
    before = stores.digests(stores.agents_files(yard))

    indexed()

    assert stores.found_in("sourdough") == {session}
    assert stores.digests(stores.agents_files(yard)) == before
    own = [path for path in yard.own.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in own)


def test_a_locked_database_is_reported_keeps_its_sessions_and_is_read_later(yard, indexed):
    path = data_folder(yard.home) / "opencode.db"
    with closing(Database(path, journal="DELETE")) as database:
        session, _ = session_with(database, 0)
        indexed()
        database.turn(session, "Focaccia")
        database.run("PRAGMA cache_size = 1")  # so that uncommitted rows reach the file
        database.run("BEGIN EXCLUSIVE")
        database.turn(session, "crumb " * 20_000)
        yard.run("index")
        assert problems() == ["database is locked"]
        assert stores.session(session).held_in == "local"

        database.run("COMMIT")
        indexed()

    assert (problems(), stores.found_in("focaccia")) == ([], {session})


@pytest.mark.parametrize(
    "schema", ["CREATE TABLE threads (id)", "CREATE TABLE session (id); CREATE TABLE part (id)"]
)
def test_an_unknown_schema_is_a_problem_not_an_empty_store(schema, yard):
    Database(data_folder(yard.home) / "opencode.db", schema).close()

    [problem] = OpenCodeReader().discover(data_folder(yard.home))

    assert "format that this version does not know" in problem.message


def test_a_later_generation_is_reported_beside_the_sessions_that_can_be_read(database):
    session, _ = session_with(database, 0)
    database.run("CREATE TABLE session_v3 (id)")

    source, problem = OpenCodeReader().discover(database.path.parent)

    assert source.key == session
    assert "session_v3" in problem.message


def test_a_file_that_is_not_a_database_is_reported(tmp_path):
    path = tmp_path / "opencode.db"
    path.write_text("Not SQLite. " * 100)

    assert list(OpenCodeReader().discover(tmp_path)) == [
        Problem(str(path), "file is not a database")
    ]


@pytest.mark.parametrize("absolute", [True, False])
def test_opencode_db_names_another_database(absolute, yard):
    path = (yard.home / "work" if absolute else data_folder(yard.home)) / "mine.sqlite"
    with closing(Database(path)) as database:
        session, _ = session_with(database, 0)
    yard.env["OPENCODE_DB"] = str(path) if absolute else path.name

    assert [each["native_id"] for each in yard.json("session", "list")] == [session]


def test_a_server_follows_commits_that_touch_only_the_log(database, yard):
    session, rows = session_with(database, 0)
    server = yard.serve()

    def shows(*texts):
        found = server.sessions()
        return found and [each["text"] for each in server.messages(found[0]["id"])] == list(texts)

    until(lambda: shows("Bake", "Sourdough"))
    database.update("part", rows[-1], text("Focaccia"))
    until(lambda: shows("Bake", "Focaccia"))
    database.run("DELETE FROM message WHERE id = ?", (rows[2],))
    database.prompt(session, "Again")
    until(lambda: shows("Bake", "Again"))
    assert database.run("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
