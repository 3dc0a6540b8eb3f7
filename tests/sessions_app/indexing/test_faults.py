"""Crashes, a full disk, a ruined cache and newer data lose nothing."""

import random
import resource
import shutil
import subprocess
from datetime import UTC, datetime

import psutil
import pytest

from tests.support.claude_store import Transcript
from tests.support.yard import COMMAND, until


def write_history(home, sessions, kilobytes):
    chance = random.Random(1)
    for number in range(sessions):
        session = Transcript(home, start=datetime(2026, 5, 1, tzinfo=UTC)).prompt(f"Task {number}")
        for _ in range(kilobytes // 50):
            session.bash("cat log", chance.randbytes(17_000).hex(" "))
        session.reply(f"needle{number}x")


def totals(yard):
    listed = sorted(yard.json("session", "list"), key=lambda session: session["id"])
    return listed, sorted(hit["snippet"] for hit in yard.json("search", "needle"))


def archived_bytes(yard):
    return sum(path.stat().st_size for path in yard.own.glob("archive/*/*"))


@pytest.mark.slow
def test_being_killed_while_indexing_and_archiving_changes_no_result(yard):
    write_history(yard.home, sessions=6, kilobytes=3000)
    expected, whole = totals(yard), archived_bytes(yard)
    shutil.rmtree(yard.own)

    for share in sorted(random.Random(4).sample(range(1, 90), 4)):
        with subprocess.Popen([COMMAND, "index"], env=yard.env, stderr=subprocess.DEVNULL) as run:
            until(lambda: archived_bytes(yard) > whole * share / 100)  # noqa: B023
            run.kill()

    assert totals(yard) == expected
    shutil.rmtree(yard.home / ".claude")
    shutil.rmtree(yard.own / "cache")
    assert totals(yard)[1] == expected[1] and len(expected[1]) == 6


@pytest.mark.slow
def test_a_worker_that_dies_costs_one_read_until_the_next_scan(yard):
    write_history(yard.home, sessions=12, kilobytes=1500)

    with subprocess.Popen([COMMAND, "index"], env=yard.env, stderr=subprocess.DEVNULL) as run:
        children = psutil.Process(run.pid).children
        [worker, *_] = until(
            lambda: [each for each in children() if "worker" in str(each.cmdline())]
        )
        worker.kill()

    assert run.returncode == 0
    assert len(list(yard.own.glob("archive/*/*.zst"))) >= 11
    assert len(totals(yard)[1]) == 12


def test_a_torn_or_damaged_archive_is_repaired_from_the_transcript(yard):
    write_history(yard.home, sessions=2, kilobytes=100)
    expected = totals(yard)
    torn, damaged = yard.own.glob("archive/*/*.zst")
    torn.write_bytes(torn.read_bytes()[:-100])
    damaged.write_bytes(damaged.read_bytes()[:-100] + bytes(100))
    shutil.rmtree(yard.own / "cache")

    assert totals(yard) == expected


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_for_a_command(yard):
    write_history(yard.home, sessions=1, kilobytes=2000)

    full = yard.run_process("index", check=False, preexec_fn=limit_files_to(600_000))

    assert full.returncode == 1
    assert "cannot be written" in full.stderr and "Traceback" not in full.stderr
    assert totals(yard)[1] == ["needle0x"]


def test_a_server_reports_a_full_disk_and_resumes_when_there_is_room(yard):
    server = yard.serve(preexec_fn=limit_files_to(900_000))
    write_history(yard.home, sessions=1, kilobytes=4000)
    until(lambda: "Indexing is paused" in server.get("/api/index")["error"])
    assert "Indexing is paused" in server.http.get("/").text

    unlimited = (resource.RLIM_INFINITY, resource.RLIM_INFINITY)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)

    until(lambda: server.search("needle0x"))


@pytest.mark.parametrize("start", [0, 8192, 90_000])
def test_a_corrupt_index_is_rebuilt(yard, start):
    write_history(yard.home, sessions=2, kilobytes=100)
    expected = totals(yard)
    with (yard.own / "cache/index.sqlite3").open("r+b") as file:
        file.seek(start)
        file.write(random.Random(2).randbytes(1_000_000))

    assert totals(yard) == expected


def test_a_cache_deleted_under_a_running_server_comes_back(yard):
    write_history(yard.home, sessions=2, kilobytes=0)
    server = yard.serve()
    until(lambda: len(server.sessions()) == 2)

    shutil.rmtree(yard.own / "cache")

    until(lambda: len(server.http.get("/api/sessions").json().get("sessions", ())) == 2)


@pytest.mark.parametrize("command", ["index", pytest.param("serve", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["marks.json", "archive/*/*.zst", "../config/sessionyard.toml"])
def test_data_from_a_newer_version_is_refused_and_left_untouched(yard, name, command):
    write_history(yard.home, sessions=1, kilobytes=0)
    yard.write_config("version = 1\n")
    yard.run("index")
    (yard.own / "marks.json").write_text('{"version":1}')
    shutil.rmtree(yard.own / "cache")
    [path] = yard.own.glob(name)
    newer = path.read_bytes().replace(b'"version":1', b'"version":2', 1).replace(b"= 1", b"= 2")
    path.write_bytes(newer)

    if command == "index":
        refused = yard.run("index", check=False)
    else:
        refused = yard.run_process("--no-browser", "--port", 0, check=False)

    assert refused.returncode == 1
    assert "format version 2" in refused.stderr and path.name in refused.stderr
    assert path.read_bytes() == newer
