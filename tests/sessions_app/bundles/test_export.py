import json
import shutil
import zipfile
import zlib
from unittest.mock import Mock

import pytest
from atif import Trajectory
from django.db import connection
from hypothesis import example, given
from hypothesis import strategies as st

from sessions_app import transcript
from sessions_app.bundle_format import hashing
from sessions_app.bundle_format.hashing import value_hash
from sessions_app.bundles.export.exporter import Export
from sessions_app.bundles.export.packing import write_zip
from sessions_app.bundles.lazy_export import save_bundle
from sessions_app.core import paths
from sessions_app.core.records import TOO_DEEP
from sessions_app.queries import find_session
from tests.support.bundles import (
    START,
    all_text,
    canonical,
    export,
    files,
    problems,
    receipt,
    replay,
    sha256,
)
from tests.support.claude_store import Transcript
from tests.support.yard import CHECKOUT

V1_FILES = {"REPLAY.jsonl", "RECEIPT.json", "PR_SUMMARY.md"}


def test_hashes_match_the_openagents_vectors():
    path = CHECKOUT / "tests/fixtures/samples/loose/openagents-hash-vectors.json"
    for vector in json.loads(path.read_bytes()):
        assert value_hash(vector["value"]).endswith(vector["hash"]), vector["label"]


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(JSON_VALUES)
@example({"😀": "".join(map(chr, range(256))), "\uffff": [-0.0, 1e-4, 9999999999999998.0, 2**70]})
@example([{"small": 9e-5}])
@example([{"large": 1e16}])
def test_canonical_json_is_that_of_the_standard_library(value):
    assert hashing.canonical(value) == canonical(value)


def test_half_a_character_becomes_a_question_mark():
    assert hashing.canonical({"text": "a\ud83d"}) == b'{"text":"a?"}'


def test_each_session_has_a_folder_and_the_top_has_the_files_of_the_tree(top, out):
    (child,) = (out / each["session_id"] for each in receipt(top)["children"])
    (grandchild,) = (out / each["session_id"] for each in receipt(child)["children"])

    assert set(out.iterdir()) == {top, child, grandchild}
    assert set(files(top)) == V1_FILES | {"PATCH.diff", "index.html", "trajectory.json"}
    assert set(files(child)) == V1_FILES | {"PATCH.diff"}
    assert set(files(grandchild)) == V1_FILES


def test_the_replay_is_canonical_v1_with_real_hashes(top):
    events = replay(top)

    assert (top / "REPLAY.jsonl").read_bytes() == b"".join(canonical(e) + b"\n" for e in events)
    assert [event["event"] for event in events[:2]] == ["ReplayHeader", "SessionStart"]
    assert (events[-1]["status"], events[-1]["confidence"]) == ("Success", None)
    assert all("t" in event for event in events[1:])
    calls, outputs = replay(top, "ToolCall"), replay(top, "ToolOutput")
    assert len(calls) == events[-1]["total_tool_calls"] == 4
    assert [sha256(canonical(call["params"])) for call in calls] == [
        call["params_hash"] for call in receipt(top)["tool_calls"]
    ]
    assert [sha256(canonical(each["output"])) for each in outputs] == [
        each["output_hash"] for each in replay(top, "ToolResult")
    ]


def test_the_receipt_has_the_hashes_of_the_files_and_the_children(top, out):
    sealed = receipt(top)
    (child,) = sealed["children"]

    assert sealed["files"] == {
        name: sha256(content) for name, content in files(top).items() if name != "RECEIPT.json"
    }
    assert child["receipt_hash"] == sha256(
        (out / child["session_id"] / "RECEIPT.json").read_bytes()
    )


def test_the_receipt_has_the_usage_the_checks_and_the_edits(top, shop):
    sealed, session = receipt(top), find_session(shop.id)

    assert sealed["tokens"] == {"input": 50, "cache_read": 500, "cache_write": 100, "output": 25}
    assert (sealed["models"], sealed["cost_usd"]) == (["claude-sonnet-4-5"], session.cost_usd)
    assert sealed["verification"]["commands_run"] == ["pytest -q", "pytest -q"]
    assert sealed["verification"]["exit_codes"][0] == 1
    assert [effect for call in sealed["tool_calls"] for effect in call["side_effects"]] == [
        {"effect_type": "file_modified", "path": "pay.py", "lines_added": 2, "lines_removed": 1}
    ]


def test_the_patch_holds_the_edits_that_were_made(yard, indexed, out):
    session = Transcript(yard.home, "/src", start=START).prompt("Edit")
    session.create("/src/new.txt", "one\n").edit("/src/new.txt", "one\n", "two\n")
    session.call("Edit", {"file_path": "/src/no.txt", "old_string": "a", "new_string": "b"})
    session.result("String not found", failed=True).reply("Done.")
    indexed()

    patch = (export(session, out) / "PATCH.diff").read_text()

    assert patch.endswith(
        "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+one\n"
        "--- a/new.txt\n+++ b/new.txt\n@@ -1 +1 @@\n-one\n+two\n"
    )


@pytest.mark.parametrize("privacy", ["full", "redacted", "hashes"])
def test_the_trajectory_is_atif_with_embedded_subagents(shop, out, privacy):
    top = export(shop, out, privacy)
    root = Trajectory.model_validate_json((top / "trajectory.json").read_bytes())
    (child,) = root.subagent_trajectories
    (grandchild,) = child.subagent_trajectories

    assert root.final_metrics.total_prompt_tokens == 650
    assert sum(step.metrics.prompt_tokens for step in root.steps if step.metrics) == 650
    for each, below in ((root, [child]), (child, [grandchild]), (grandchild, [])):
        assert (each.schema_version, each.steps[0].source) == ("ATIF-v1.8", "user")
        answered = [step for step in each.steps if step.observation]
        results = [result for step in answered for result in step.observation.results]
        assert [result.source_call_id for result in results] == [
            call.tool_call_id for step in answered for call in step.tool_calls
        ]
        references = [ref for result in results for ref in result.subagent_trajectory_ref or ()]
        assert [ref.trajectory_id for ref in references] == [sub.trajectory_id for sub in below]


def test_the_same_session_exports_to_the_same_bytes_after_a_rebuild(shop, top, out, yard):
    connection.close()
    shutil.rmtree(paths.cache())

    yard.run("session", "export", shop.id, "--output", yard.folder / "again.zip")

    with zipfile.ZipFile(yard.folder / "again.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert members == files(out) | {"index.html": next(out.glob("*/index.html")).read_bytes()}


def test_a_running_session_is_a_marked_snapshot(yard, indexed, out):
    session = Transcript(yard.home).prompt("Work").call("Bash", {"command": "pytest"})
    indexed()

    top = export(session, out)

    assert (receipt(top)["snapshot"], receipt(top)["completed_at"]) == (True, None)
    assert (replay(top)[-1]["snapshot"], replay(top)[-1]["status"]) == (True, None)
    assert "**Snapshot:**" in (top / "PR_SUMMARY.md").read_text()
    assert "`pytest` → no result was recorded" in (top / "PR_SUMMARY.md").read_text()
    assert "This is a snapshot" in (top / "index.html").read_text()
    assert problems(out) == []


def test_hashes_withholds_all_text_and_keeps_the_hashes(shop, top, yard):
    published = export(shop, yard.folder / "published", "hashes")

    text = all_text(published.parent)
    for private in ("checkout", "pay.py", "notes.txt", "pytest", "rounding", "shop", "3 passed"):
        assert private not in text
    assert not any({"params", "output", "text"} & event.keys() for event in replay(published))
    assert [(each["params_hash"], each["output_hash"]) for each in receipt(top)["tool_calls"]] == [
        (each["params_hash"], each["output_hash"]) for each in receipt(published)["tool_calls"]
    ]


def test_exporting_again_leaves_no_file_of_the_earlier_level(shop, top, out):
    export(shop, out, "hashes")

    assert "pay.py" not in all_text(out)
    assert problems(out) == []


def test_a_failed_export_leaves_the_earlier_one(shop, top, out, monkeypatch):
    before = files(out)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        export(shop, out, "full")
    assert files(out) == before


def test_a_saved_bundle_has_three_files_and_verifies_alone(shop, top):
    save_bundle(top.name)

    kept = paths.bundles() / top.name
    assert list(paths.bundles().iterdir()) == [kept]
    assert set(files(kept)) == V1_FILES
    assert (kept / "REPLAY.jsonl").read_bytes() == (top / "REPLAY.jsonl").read_bytes()
    assert (kept / "PR_SUMMARY.md").read_bytes() == (top / "PR_SUMMARY.md").read_bytes()
    assert problems(kept) == []


def test_arguments_nested_past_the_limit_are_cut_off(yard, indexed, out):
    nested = json.loads('{"a":' * 300 + "1" + "}" * 300)
    session = Transcript(yard.home, start=START).prompt("Go").call("Deep", nested).result("ok")
    indexed()

    assert TOO_DEEP in (export(session, out) / "REPLAY.jsonl").read_text()
    assert problems(out) == []


def test_an_integer_of_any_size_is_exported(yard, indexed, out):
    session = Transcript(yard.home, start=START).prompt("Go").call("Add", {"n": 2**70}).result("ok")
    indexed()

    assert replay(export(session, out), "ToolCall")[0]["params"] == {"n": 2**70}
    assert problems(out) == []


def test_each_transcript_is_loaded_once(shop, top, out, monkeypatch):
    stream = Mock(wraps=transcript.stream)
    monkeypatch.setattr(transcript, "stream", stream)

    export(shop, out)

    loaded = [call.args[0].id for call in stream.call_args_list]
    assert sorted(loaded) == sorted(folder.name for folder in out.iterdir())


def test_a_zip_is_not_packed_by_the_slow_deflater(shop, top, tmp_path, monkeypatch):
    monkeypatch.setattr(zlib, "compressobj", lambda *_: object())  # it fails if it is used

    write_zip(Export(find_session(shop.id)).files(), tmp_path / "bundle.zip")

    assert problems(tmp_path / "bundle.zip") == []


def test_the_page_leaves_out_the_middle_of_a_huge_session(yard, indexed, out, monkeypatch):
    session = Transcript(yard.home, start=START)
    for number in range(10):
        session.prompt(f"question-{number}").reply(f"answer-{number}")
    indexed()
    monkeypatch.setattr("sessions_app.bundles.export.html.MAX_ENTRIES", 8)

    page = (export(session, out) / "index.html").read_text()

    assert [number for number in range(10) if f"answer-{number}" in page] == [0, 1, 8, 9]
    assert "12 entries are left out" in page
