"""Claude Code's subagents in each layout, and how a session's status is known."""

import json
import os
import subprocess

import pytest

from sessions_app.models import Session
from tests.support import stores
from tests.support.claude_store import Transcript


@pytest.fixture
def root(yard):
    return Transcript(yard.home).prompt("Survey")


def parent_of(child):
    return stores.session(child.id).parent.native_id


def move(child, path):
    child.path.with_suffix(".meta.json").unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    child.path = child.path.rename(path)


def sidechain(root, prompt):
    chain = Transcript(root.home, id=root.id)
    chain.envelope = {"isSidechain": True}
    return chain.prompt(prompt)


def standing(session):
    found = stores.session(session.id)
    return found.status, found.activity or found.reason


def test_running_subagents_are_linked_to_their_callers_at_once(root, indexed):
    child = root.subagent("Count birds", description="Birds", subagent_type="Plan")
    grandchild = child.subagent("Count wrens")
    indexed()

    found = stores.session(child.id)
    assert (parent_of(child), parent_of(grandchild)) == (root.id, child.id)
    assert (found.title, found.subagent_type, found.status) == ("Birds", "Plan", "active")
    assert found.parent_call == stores.session(root.id).entries.get(call__isnull=False).call


@pytest.mark.parametrize(
    "place", [".", "{id}/subagents", "{id}/subagents/workflows/w1", "{id}/workflows/w1"]
)
def test_a_subagent_without_a_sidecar_is_linked_in_every_layout(place, root, indexed):
    child = root.subagent("Count birds", description="Birds")
    move(child, root.path.parent / place.format(id=root.id) / child.path.name)
    indexed()

    assert parent_of(child) == root.id
    assert stores.session(child.id).parent_call is not None
    assert stores.session(child.id).title == "Birds"


def test_a_nested_subagent_without_a_sidecar_moves_to_the_subagent_that_started_it(root, indexed):
    child = root.subagent("Count birds")
    grandchild = child.subagent("Count wrens").reply("Two.")
    move(grandchild, grandchild.path)
    child.hand_back(grandchild, "Two.")
    indexed()

    assert parent_of(grandchild) == child.id


def test_a_subagent_that_names_no_session_is_placed_by_its_prompt(root, indexed):
    child = root.subagent("Count birds")
    move(child, root.path.with_name(child.path.name))
    child.path.write_text(child.path.read_text().replace("sessionId", "x"))
    indexed()

    assert (parent_of(child), stores.session(child.id).parent_guessed) == (root.id, True)


def test_the_same_short_agent_id_in_two_sessions_is_two_subagents(yard, indexed):
    roots = [Transcript(yard.home).prompt("Survey") for _ in "ab"]
    for root in roots:
        child = root.subagent("Count birds")
        move(child, child.path.with_name("agent-a1b2c3d.jsonl"))
    indexed()

    children = Session.objects.listed().filter(native_id="a1b2c3d")
    assert {child.parent.native_id for child in children} == {root.id for root in roots}


def test_interleaved_sidechains_become_children_with_their_own_usage(root, indexed):
    for task in ("Birds", "Bees"):
        root.call("Task", {"description": task, "prompt": f"Count {task}"})
    birds, bees = sidechain(root, "Count Birds"), sidechain(root, "Count Bees")
    birds.call("Bash", {"command": "ls"})
    indexed()
    bees.reply("Three hives.")
    birds.result("wren").reply("One wren.")
    indexed()

    children = stores.session(root.id).children.order_by("title")
    assert [(each.title, each.input_tokens, each.status) for each in children] == [
        ("Bees", 10, "completed"),
        ("Birds", 20, "completed"),
    ]
    assert len({child.parent_call for child in children} - {None}) == 2
    assert stores.found_in("hives") == {children[0].native_id}
    assert stores.tokens(root.id) == (20, 200, 10)


def test_internal_sessions_are_not_listed(root, indexed):
    root.subagent("Warmup").reply("Ready.")
    sidechain(root, "Warmup").reply("Ready.")
    compacting = root.subagent("Summarise").reply("Summary.")
    move(compacting, compacting.path.with_name("agent-acompact-1f2e3d.jsonl"))
    (compacting.path.parent / "journal.jsonl").write_text(root.path.read_text())
    indexed()

    assert stores.listed() == [root.id]


def test_a_sidecar_that_changes_ends_its_subagent(root, indexed):
    child = root.subagent("Count birds")
    indexed()
    meta = child.path.with_suffix(".meta.json")
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"stoppedByUser": True}))
    indexed()

    assert standing(child) == ("aborted", "cancelled")


@pytest.mark.parametrize(
    ("status", "activity"), [("busy", "working"), ("waiting", "needs_you"), ("idle", "idle")]
)
def test_a_live_process_gives_the_activity(status, activity, root, indexed):
    root.reply("Done.").pid_file(os.getpid(), status)
    indexed()

    assert standing(root) == ("active", activity)
    assert f"process {os.getpid()} alive" in stores.session(root.id).evidence


def test_a_pid_file_of_a_dead_or_another_process_means_interrupted(yard, indexed):
    dead, reused = (Transcript(yard.home).prompt("Survey") for _ in "ab")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        dead.pid_file(process.pid)
    reused.pid_file(os.getpid(), procStart="1")
    indexed()

    assert standing(dead) == standing(reused) == ("aborted", "interrupted")


def test_keys_beside_the_pid_files_are_never_opened(root, indexed):
    sign = root.pid_file(os.getpid())
    # Opening one of these would block until the test's time is up.
    os.mkfifo(sign.with_suffix(".key"))
    os.mkfifo(sign.with_suffix(".0f.key.json"))
    indexed()

    assert standing(root) == ("active", "working")


def test_without_a_process_the_last_records_give_the_status(yard, indexed):
    ended = Transcript(yard.home).prompt("Survey").reply("Done.")
    ended.prompt("<command-name>/exit</command-name>")
    cancelled = Transcript(yard.home).prompt("Survey").interrupt()
    indexed()

    assert [standing(ended), standing(cancelled)] == [("completed", None), ("aborted", "cancelled")]
