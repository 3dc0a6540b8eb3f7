import json
import subprocess
from datetime import UTC, datetime

import pytest

from sessions_app.indexing.write import links
from sessions_app.models import Session
from tests.support.claude_store import Transcript

MAY = datetime(2026, 5, 1, tzinfo=UTC)


def by_native_id():
    return {session.native_id: session for session in Session.objects.listed()}


@pytest.mark.parametrize("late", ["original", "fork"])
def test_copied_calls_stay_the_originals_whichever_is_read_first(yard, indexed, late):
    original = Transcript(yard.home, id="original", start=MAY).prompt("One").bash("ls").reply("A")
    fork = Transcript(yard.home, id="fork", start=MAY.replace(day=2))
    fork.path.write_text(original.path.read_text().replace('"original"', '"fork"'))
    fork.last_uuid = original.last_uuid
    fork.prompt("Two").reply("B")
    held_back = original.path.with_name(f"{late}.jsonl")
    content = held_back.read_bytes()
    held_back.unlink()
    indexed()
    held_back.write_bytes(content)
    indexed()

    found = {name: (s.input_tokens, s.tool_calls) for name, s in by_native_id().items()}
    assert found == {"original": (20, 1), "fork": (10, 0)}


def test_a_child_read_before_its_parents_finds_them_later(yard, indexed):
    root = Transcript(yard.home).prompt("Top")
    child = root.subagent("Middle")
    grandchild = child.subagent("Bottom")
    held_back = {each.path: each.path.read_bytes() for each in (child, root)}
    for path in held_back:
        path.unlink()
    for path, content in held_back.items():
        indexed()
        path.write_bytes(content)
    indexed()

    found = by_native_id()
    assert (found[grandchild.id].depth, found[grandchild.id].root_id) == (2, found[root.id].id)


@pytest.mark.parametrize("limit", [6, pytest.param(links.MAX_DEPTH, marks=pytest.mark.slow)])
def test_cycles_and_chains_past_the_depth_limit_leave_every_session_listed(
    yard, indexed, monkeypatch, limit
):
    monkeypatch.setattr(links, "MAX_DEPTH", limit)
    chain = [Transcript(yard.home).prompt("Top")]
    for _ in range(links.MAX_DEPTH + 5):
        chain.append(chain[-1].subagent("Deeper"))
    first = chain[0].subagent("Round")
    second = first.subagent("And round")
    meta = first.path.with_suffix(".meta.json")
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"parentAgentId": second.id}))
    indexed()

    found = by_native_id()
    by_id = {session.id: session for session in found.values()}
    assert len(found) == len(chain) + 2
    for session in found.values():
        parent = by_id.get(session.parent_id)
        assert session.depth == (parent.depth + 1 if parent else 0) <= links.MAX_DEPTH


def test_worktrees_and_subfolders_belong_to_their_repository(yard, indexed):
    shop = yard.folder / "shop"
    (shop / "src").mkdir(parents=True)
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in ("init", "commit --allow-empty -m Start", "worktree add ../fix"):
        subprocess.run(["git", *identity, *command.split()], cwd=shop, check=True)
    for cwd in (shop / "src", yard.folder / "fix", shop / ".claude/worktrees/gone"):
        Transcript(yard.home, cwd).prompt("Hello")
    indexed()

    assert {(s.project, s.project_path) for s in by_native_id().values()} == {("shop", str(shop))}
