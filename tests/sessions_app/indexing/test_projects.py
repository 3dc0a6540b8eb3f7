"""A worktree belongs to its repository, also where the disk cannot tell."""

import shutil

import pytest

from sessions_app.indexing.write.projects import project_path
from tests.support import bundles, stores
from tests.support.claude_store import Transcript


@pytest.mark.parametrize(
    ("cwd", "project"),
    [
        ("/home/dev/kiln/.claude/worktrees/flue/src", "/home/dev/kiln"),
        ("/home/dev/kiln/.worktrees/flue", "/home/dev/kiln"),
        ("/home/dev/kiln.worktrees/feature/burner", "/home/dev/kiln"),
        (r"C:\code\kiln\.claude\worktrees\door", r"C:\code\kiln"),
        (r"C:\code\kiln.worktrees\door", r"C:\code\kiln"),
        ("~/.openagents/sessionyard/worktrees/my-kiln-0123456789abcdef0123/src", "my-kiln"),
        ("/home/dev/.codex/worktrees/1a2b/kiln", "kiln"),
        (r"C:\Users\dev\.codex\worktrees\1a2b\kiln\src", "kiln"),
        ("/home/dev/worktrees/kiln", "/home/dev/worktrees/kiln"),
    ],
)
def test_the_path_of_a_lost_worktree_names_its_repository(cwd, project):
    assert project_path(cwd) == project


def test_a_lost_worktree_beside_its_repository_is_not_given_to_an_enclosing_one(tmp_path):
    for repository in (tmp_path, tmp_path / "kiln"):
        (repository / ".git").mkdir(parents=True)
    assert project_path(f"{tmp_path}/kiln.worktrees/burner") == f"{tmp_path}/kiln"


def test_an_imported_session_keeps_the_project_of_its_lost_worktree(yard, indexed, tmp_path):
    repository, worktree = tmp_path / "Kiln.app", tmp_path / "elsewhere"
    (repository / ".git/worktrees/one").mkdir(parents=True)
    worktree.mkdir()
    (worktree / ".git").write_text(f"gitdir: {repository}/.git/worktrees/one\n")
    session = Transcript(yard.home, worktree).prompt("Go").reply("Done")
    indexed()
    bundle = bundles.export(session, tmp_path / "out")
    bundles.empty_home(yard)
    shutil.rmtree(worktree)
    project_path.cache_clear()
    indexed()

    bundles.add(bundle)
    indexed()

    assert stores.session(session.id).project == "Kiln.app"
