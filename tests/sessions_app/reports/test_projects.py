import re
from datetime import UTC, datetime

from tests.support.claude_store import Transcript
from tests.support.repositories import git, make_repository


def test_worktrees_are_grouped_under_their_repository(yard, page, links, tmp_path):
    shop, worktree = make_repository(tmp_path / "shop"), tmp_path / "elsewhere"
    git(shop, "worktree", "add", "-b", "fix/retry", str(worktree))
    (shop / "src").mkdir(exist_ok=True)
    Transcript(yard.home, "/gone/mill", start=datetime(2026, 3, 1, tzinfo=UTC)).prompt("Old")
    Transcript(yard.home, shop / "src").prompt("One").subagent("Look").reply("Seen.")
    Transcript(yard.home, worktree, branch="fix/retry").prompt("Two").reply("Done.")

    text = page("/projects/")

    assert links(text) == [f"/sessions/?project={shop}", "/sessions/?project=/gone/mill"]
    assert re.findall(r"(\d+) sessions? ?<", text) == ["2", "1", "1"]
    assert text.count('class="place worktree"') == 1
    listed = page("/sessions/", project=str(shop), branch="fix/retry")
    assert f"/sessions/?project={shop}&amp;branch=fix/retry" in text
    assert ">Two<" in listed
    assert ">One<" not in listed


def test_without_sessions_it_points_to_the_stores(page):
    assert "No projects yet" in page("/projects/")
