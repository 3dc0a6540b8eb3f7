import json
import shutil

import pytest

from sessions_app.indexing.state import store_locations
from sessions_app.models import Session
from tests.support import stores
from tests.support.claude_store import Transcript

SAMPLES = stores.FIXTURES / "samples"
FINISHED = "100000-075bcd15"


def copy_bundle(yard, origin=SAMPLES / "home/.openagents/sessions" / FINISHED, name=FINISHED):
    return shutil.copytree(origin, yard.home / ".openagents/sessions" / name)


def write_replay(yard, name, *events):
    path = yard.home / ".openagents/sessions" / name / "REPLAY.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(event) + "\n" for event in events))


def test_a_bundle_reads_as_task_calls_and_summary(yard, indexed):
    copy_bundle(yard)
    indexed()
    said, session = stores.said(FINISHED), stores.session(FINISHED)
    assert said[0] == ("prompt", "Show the euro sign in prices")
    assert ("notice", "Verification passed: cargo test") in said
    assert said[-1][0] == "reply" and "## Modified Files" in said[-1][1]
    assert (session.status, session.tool_calls, session.files_changed) == ("completed", 3, 1)


def test_an_unfinished_bundle_shows_and_ends_like_one_read_whole(yard, indexed):
    folder = copy_bundle(yard)
    files = {path: path.read_bytes() for path in folder.iterdir()}
    indexed()
    whole = stores.snapshot()
    shutil.rmtree(yard.own)
    for path in files:
        path.unlink()
    replay = folder / "REPLAY.jsonl"
    replay.write_bytes(b"".join(files[replay].splitlines(keepends=True)[:4]))
    indexed()
    unfinished = stores.session(FINISHED)
    assert (unfinished.title, unfinished.tool_calls) == ("Issue #17", 1)
    assert unfinished.status != "completed"
    for path, content in files.items():
        path.write_bytes(content)
        indexed()
    assert stores.snapshot() == whole


@pytest.mark.parametrize(
    ("sample", "native_id", "calls"),
    [("runtime", "0c9a4e52-7b1d-4f38-a6e0-5d2c8b7f1a94", 1), ("published", FINISHED, 3)],
)
def test_runtime_and_published_replays_are_read(yard, indexed, sample, native_id, calls):
    copy_bundle(yard, SAMPLES / f"loose/openagents-{sample}", "renamed")
    indexed()
    session = stores.session(native_id)
    assert (session.status, session.tool_calls) == ("completed", calls)
    assert (session.source.unknown_types, session.source.skipped_lines) == ({}, 0)


def test_the_type_and_ts_dialect_joins_results_by_step(yard, indexed):
    events = [
        {"type": "ReplayHeader", "replay_version": 1},
        {"type": "SessionStart", "session_id": "feb"},
        {"type": "ToolCall", "step_id": "s1", "tool": "bash", "params": {"command": "make"}},
        {"type": "ToolResult", "step_id": "s1", "ok": False},
        {"type": "Verification", "command": "make test", "exit_code": 2},
        {"type": "SessionEnd", "status": "cancelled"},
    ]
    write_replay(yard, "feb", *(event | {"ts": "2026-02-15T10:00:00Z"} for event in events))
    indexed()
    call = next(message for message in stores.messages("feb") if message["kind"] == "call")
    assert (call["text"], stores.messages("feb")[call["pair"]]["failed"]) == ("bash make", True)
    assert call["time"] == "2026-02-15T10:00:00.000Z"
    assert ("error", "Verification failed (exit 2): make test") in stores.said("feb")
    assert stores.session("feb").reason == "cancelled"


def test_a_bundle_that_sessionyard_exported_is_not_indexed_again(yard, indexed):
    session = Transcript(yard.home).prompt("Hello").reply("Hi")
    yard.run("session", "export", session.id, "--output", yard.home / ".openagents/sessions")
    indexed()
    assert list((yard.home / ".openagents/sessions").glob("*/REPLAY.jsonl"))
    assert [each.agent for each in Session.objects.all()] == ["claude-code"]
    assert not any(place.problems for place in store_locations())


def test_a_newer_replay_and_a_lone_receipt_are_reported(yard, indexed):
    write_replay(yard, "newer", {"event": "ReplayHeader", "replay_version": 2})
    (copy_bundle(yard) / "REPLAY.jsonl").unlink()
    indexed()
    assert sorted(problem.message for place in store_locations() for problem in place.problems) == [
        "this bundle has no REPLAY.jsonl",
        "unknown format: replay_version is 2, not 1",
    ]


def test_a_legacy_store_is_found_where_another_session_ran(yard, indexed):
    project = shutil.copytree(SAMPLES / "projects/legacy-app", yard.folder / "app")
    Transcript(yard.home, project).prompt("Hello")
    indexed()
    session = stores.session("sess_7f3a91")
    assert (session.title, session.cwd) == ("Raised the retry limit from 3 to 5", str(project))
    assert (session.status, session.reason, session.files_changed) == ("aborted", "error", 1)


def test_a_summary_that_links_to_another_file_is_not_read(yard, indexed):
    summary = copy_bundle(yard) / "PR_SUMMARY.md"
    summary.unlink()
    (yard.home / "diary.txt").write_text("Task: private")
    summary.symlink_to(yard.home / "diary.txt")
    indexed()
    assert stores.session(FINISHED).title == "Issue #17"
    assert not stores.found_in("private")
