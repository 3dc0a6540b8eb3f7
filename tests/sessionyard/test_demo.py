import io
import signal
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from tests.support.claude_store import Transcript
from tests.support.yard import Server, until


@pytest.fixture
def temporary(yard, tmp_path):
    folder = tmp_path / "temporary"
    folder.mkdir()
    yard.env["TMPDIR"] = str(folder)
    return folder


def samples(server):
    until(lambda: not server.get("/api/index")["busy"])
    return [session for session in server.sessions() if session["agent"] != "scripted"]


def test_the_history_shows_several_agents_a_tree_and_a_test_that_gets_mended(yard, temporary):
    server = yard.serve("--demo")
    sessions = samples(server)

    assert {each["agent"] for each in sessions} == {"claude-code", "codex", "gemini-cli"}
    assert {each["project"] for each in sessions} == {"demo-shop", "demo-docs"}
    assert sorted(each["depth"] for each in sessions) == [0] * 7 + [1, 1, 2]
    assert Counter(each["status"] for each in sessions) == {"completed": 9, "active": 1}
    assert all(each["cost_usd"] and each["tool_calls"] for each in sessions)
    assert "<b>Demo.</b>" in server.http.get("/").text

    [failure] = server.search("in:output AssertionError")
    repository = server.session(failure["session_id"])["cwd"]
    tests = subprocess.run([sys.executable, "-m", "pytest"], cwd=repository, capture_output=True)
    assert b"1 passed" in tests.stdout


def test_a_live_tree_can_be_cancelled_resumed_and_exported(yard, temporary):
    server = yard.serve("--demo")

    def live_child():
        return next((s for s in server.sessions() if s["agent"] == "scripted" and s["depth"]), None)

    child = until(live_child, timeout=60)
    root = f"/api/sessions/{child['parent_id']}"
    assert server.http.post(f"{root}/cancel").json()["reason"] == "cancelled"
    assert server.session(child["id"])["status"] == "aborted"
    assert server.http.post(f"{root}/resume").json()["status"] == "active"

    bundle = zipfile.ZipFile(io.BytesIO(server.http.get(f"{root}/bundle.zip").content))
    assert {child["id"], child["parent_id"]} <= {name.split("/")[0] for name in bundle.namelist()}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_nothing_of_the_users_is_seen_or_touched_and_nothing_is_left(yard, temporary, stop):
    Transcript(yard.home).prompt("My private plans")
    yard.env["CLAUDE_CONFIG_DIR"] = str(yard.home / ".claude")
    yard.env["OPENAGENTS_HOME"] = str(yard.home / "own")
    (yard.bin / "opencode").write_text("#!/bin/sh\n")
    (yard.bin / "opencode").chmod(0o755)
    before = set(yard.home.rglob("*"))

    server = yard.serve("--demo")
    directory = Path(samples(server)[0]["cwd"])
    assert directory.is_relative_to(temporary)
    assert server.search("private plans") == []
    task = {"agent": "opencode", "cwd": str(directory), "prompt": "Hello"}
    assert "not on PATH" in server.http.post("/api/sessions", json=task).text

    assert server.stop(stop) == 0
    assert list(temporary.iterdir()) == []
    assert set(yard.home.rglob("*")) == before


def test_the_browser_opens_with_the_users_own_home(yard, temporary):
    opened = yard.folder / "opened"
    (yard.bin / "browser").write_text(f'#!/bin/sh\necho "$HOME $1" > {opened}\n')
    (yard.bin / "browser").chmod(0o755)
    yard.env["BROWSER"] = "browser"

    server = Server(yard, "--demo")

    launched = until(lambda: opened.exists() and opened.read_text())
    assert launched.startswith(f"{yard.home} {server.url}/?code=")


def test_without_git_it_says_so(yard):
    yard.env["PATH"] = str(yard.bin)
    refused = yard.run("--demo", "--no-browser", check=False)
    assert refused.returncode == 1
    assert "`git` is not on PATH" in refused.stderr
