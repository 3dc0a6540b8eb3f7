import shutil

import pytest
from atif import Trajectory

from sessions_app import transcript
from sessions_app.bundles.export.exporter import Export
from sessions_app.bundles.export.packing import write_folders
from sessions_app.bundles.imports.importer import finish_interrupted_import
from sessions_app.core import marks, paths
from sessions_app.core.errors import Conflict, NewerFormat, UserError
from sessions_app.models import Session
from sessions_app.queries import find_session
from sessions_app.serializers import message_json, sessions_json
from tests.support.bundles import (
    START,
    add,
    empty_home,
    export,
    files,
    receipt,
    replay,
    reseal,
    zipped,
)
from tests.support.claude_store import Transcript
from tests.support.killing import was_killed
from tests.support.yard import CHECKOUT

TREE_AND_TOTALS = (
    "agent", "native_id", "parent_id", "children", "depth", "kind", "status", "reason",
    "started_at", "updated_at", "tool_calls", "input_tokens", "cache_read_tokens",
    "cache_write_tokens", "output_tokens", "cost_usd", "parent_guessed",
)  # fmt: skip
FIXTURES = CHECKOUT / "tests/fixtures"


def shown(privacy):
    fields = TREE_AND_TOTALS + (("title", "cwd", "branch") if privacy == "full" else ())
    sessions = list(Session.objects.listed())
    found = {each["id"]: {name: each[name] for name in fields} for each in sessions_json(sessions)}
    for session in sessions if privacy == "full" else ():
        found[session.id]["messages"] = [message_json(each) for each in transcript.stream(session)]
    return found


def assert_round_trip(yard, indexed, out, privacy):
    indexed()
    before = shown(privacy)
    for root in Session.objects.listed().filter(depth=0):
        write_folders(Export(root, privacy).files(), out)
        Trajectory.model_validate_json((out / root.id / "trajectory.json").read_bytes())
    empty_home(yard)

    add(out)
    indexed()

    assert before and shown(privacy) == before
    assert {session.held_in for session in Session.objects.all()} == {"import"}


@pytest.mark.parametrize(
    "privacy",
    ["full", *(pytest.param(each, marks=pytest.mark.slow) for each in ("redacted", "hashes"))],
)
def test_awkward_stores_survive_a_round_trip(yard, indexed, out, privacy):
    for home in (*FIXTURES.glob("cases/*/home"), FIXTURES / "samples/home"):
        yard.copy_home(home)

    assert_round_trip(yard, indexed, out, privacy)


@pytest.mark.slow
@pytest.mark.parametrize("privacy", ["full", "redacted", "hashes"])
def test_real_stores_survive_a_round_trip(yard, indexed, out, shared, privacy):
    for store in ("recorded", "published"):
        yard.copy_home(shared / "stores" / store / "home")

    assert_round_trip(yard, indexed, out, privacy)


def test_the_commands_carry_a_tree_to_an_empty_home(shop, yard):
    bundle = yard.folder / "shop.zip"
    yard.run("session", "export", shop.id, "--output", bundle)
    empty_home(yard)

    assert "Imported 3 sessions" in yard.run("session", "import", bundle).stdout
    assert yard.json("session", "show", shop.id)["cwd"] == "~/shop"


def test_a_repeated_import_changes_nothing(top, out, yard):
    empty_home(yard)
    add(out)
    before = {path: path.stat().st_ctime_ns for path in paths.imports().rglob("*")}

    assert not add(out).changed
    assert {path: path.stat().st_ctime_ns for path in paths.imports().rglob("*")} == before


def test_an_import_never_replaces_a_local_session(shop, out, indexed):
    add(export(shop, out, "hashes").parent)
    indexed()

    assert {session.held_in for session in Session.objects.listed()} == {"local"}
    assert "checkout" in find_session(shop.id).title


def test_hashes_never_replace_a_readable_import(shop, top, out, yard, indexed):
    hashes = export(shop, yard.folder / "hashes", "hashes").parent
    empty_home(yard)
    add(out)

    with pytest.raises(Conflict, match="would replace the readable import"):
        add(hashes)

    assert files(paths.imports()) == files(out)


def test_hashes_never_remove_a_readable_subagent(shop, top, yard, indexed):
    child = find_session(receipt(top)["children"][0]["session_id"])
    readable = export(child, yard.folder / "child").parent
    hashes = export(shop, yard.folder / "hashes", "hashes").parent
    shutil.rmtree(shop.path.with_suffix(""))
    shutil.rmtree(paths.root())
    indexed()
    hashes_without_child = export(shop, yard.folder / "alone", "hashes").parent
    empty_home(yard)
    add(hashes)
    add(readable)

    with pytest.raises(Conflict, match="would replace the readable import"):
        add(hashes_without_child)

    assert files(paths.imports() / child.id) == files(readable / child.id)


def test_an_import_says_what_it_replaced_and_removed(top, out, later, yard):
    empty_home(yard)
    add(out)

    assert add(later).describe() == [
        f"Imported 2 sessions: {top.name}",
        "Replaced the earlier import of 1 session.",
        "Removed 2 subagents that only the earlier import had.",
        "Unsigned.",
    ]


@pytest.fixture
def later(shop, top, yard, indexed):
    """A later bundle of the shop session: one subagent is gone, and another has come."""
    shutil.rmtree(shop.path.with_suffix(""))
    shutil.rmtree(paths.root())
    shop.prompt("And again").hand_back(shop.subagent("Look again").reply("Seen."), "Seen.")
    shop.reply("Done again.")
    indexed()
    return export(shop, yard.folder / "later").parent


def ids(folder):
    return {path.name for path in folder.iterdir()}


def test_a_later_bundle_replaces_the_earlier_import(shop, out, later, yard, indexed):
    empty_home(yard)
    add(out)
    indexed()

    add(later)
    indexed()

    assert files(paths.imports()) == files(later)
    assert {session.id for session in Session.objects.listed()} == ids(later)
    assert list(transcript.stream(find_session(shop.id)))[-1].entry.text == "Done again."


IMPORTS = """
from pathlib import Path
from sessions_app.bundles.imports.importer import import_package
from sessions_app.bundles.imports.package import open_package
"""


@pytest.mark.slow
def test_a_killed_import_is_all_or_nothing(shop, out, later, yard, indexed):
    outcomes = []
    for point in (3, 10, 11, 14, 19, 24, 28):
        empty_home(yard)
        add(out)
        work = f"with open_package(Path({str(later)!r})) as package: import_package(package)"
        assert was_killed(yard, IMPORTS, work, point)
        indexed()
        seen = {session.id for session in Session.objects.listed()}
        last = list(transcript.stream(find_session(shop.id)))[-1].entry.text
        outcomes.append(later if last == "Done again." else out)

        assert seen == ids(outcomes[-1])
        finish_interrupted_import()
        assert files(paths.imports()) == files(outcomes[-1])
        add(later)
        assert files(paths.imports()) == files(later)
    assert set(outcomes) == {out, later}


def test_a_bundle_that_does_not_verify_leaves_no_trace(top, out, yard):
    child = out / receipt(top)["children"][0]["session_id"]
    (child / "PR_SUMMARY.md").write_text("All is well.")
    empty_home(yard)

    with pytest.raises(UserError, match=f"Nothing was imported.*{child.name}/PR_SUMMARY.md"):
        add(out)
    assert list(yard.home.iterdir()) == []


def test_a_full_disk_leaves_the_earlier_import(out, later, yard, monkeypatch):
    add(out)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        add(later)
    assert files(paths.imports()) == files(out)


def test_an_import_by_a_newer_version_is_left_untouched(top, out, later):
    add(out)
    reseal(paths.imports() / top.name, bundle_version=2)

    with pytest.raises(NewerFormat):
        add(later)
    assert receipt(paths.imports() / top.name)["bundle_version"] == 2


def test_an_import_undoes_a_deletion(top, out, yard, indexed):
    empty_home(yard)
    paths.prepare()
    with marks.editing() as edited:
        edited.deleted |= ids(out)

    add(out)
    indexed()

    assert {session.id for session in Session.objects.listed()} == ids(out)


def test_a_snapshot_is_not_shown_as_running(yard, indexed, out):
    session = Transcript(yard.home).prompt("Work").call("Bash", {"command": "sleep 9"})
    indexed()
    export(session, out)
    empty_home(yard)

    add(out)
    indexed()

    imported = find_session(session.id)
    assert (imported.status, imported.reason) == ("aborted", "interrupted")
    assert "snapshot" in imported.evidence


def test_a_subagents_bundle_stands_alone(shop, top, yard, indexed):
    child = find_session(receipt(top)["children"][0]["session_id"])
    export(child, yard.folder / "part")
    empty_home(yard)

    assert add(yard.folder / "part").top_ids == [child.id]
    indexed()
    assert sorted(Session.objects.listed().values_list("depth", flat=True)) == [0, 1]


@pytest.mark.parametrize(
    ("members", "refusal"),
    [({"session_id": "../../escaped"}, "does not verify"), ({"parent_id": "itself"}, "cycle")],
)
def test_forged_ids_are_refused(yard, indexed, out, members, refusal):
    session = Transcript(yard.home, start=START).prompt("Hello").reply("Hi.")
    indexed()
    top = export(session, out)
    forged = {"session_id": "itself", "top_session_id": "itself", "parent_id": None} | members
    events = replay(top)
    events[1]["session_id"] = forged["session_id"]
    events[1]["session"]["parent_id"] = forged["parent_id"]
    reseal(top, events, **forged)

    with pytest.raises(UserError, match=refusal):
        add(out)
    assert not paths.imports().exists()


def test_an_openagents_bundle_joins_the_home_and_replaces_nothing(yard, indexed):
    sample = FIXTURES / "samples/home/.openagents/sessions/100000-075bcd15"

    (session_id,) = add(sample).top_ids
    indexed()

    assert find_session(session_id).tool_calls == 3
    assert not add(sample).changed
    with pytest.raises(Conflict, match="already holds another bundle"):
        add(zipped(yard.folder / "b.zip", files(sample) | {"PR_SUMMARY.md": b"Other"}))
