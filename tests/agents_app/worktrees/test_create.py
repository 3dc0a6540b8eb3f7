import asyncio
import os
import shutil
from pathlib import Path

import psutil
import pytest
from pydantic import ValidationError

from agents_app.worktrees.config import ProjectConfig
from agents_app.worktrees.create import prepare
from agents_app.worktrees.planning import plan
from agents_app.worktrees.preview import preview
from sessions_app.core import paths
from sessions_app.core.errors import Conflict, UserError
from tests.support.repositories import commit_file, git


def planned(directory, title="Fix it", session_id="abcdef0123456789", **options):
    return plan(str(directory), session_id, title, worktree=True, **options)


def test_planning_changes_nothing(repository):
    workspace = planned(repository)
    assert Path(workspace.worktree).parent == paths.worktrees().resolve()
    assert not Path(workspace.worktree).exists()
    assert git(repository, "branch", "--format=%(refname:short)") == "main"


def test_a_task_gets_its_own_branch_outside_the_repository(repository, new_task):
    task = new_task("Fix the flaky checkout!")
    assert git(task.top, "branch", "--show-current").startswith(
        "sessionyard/fix-the-flaky-checkout"
    )
    assert not task.top.is_relative_to(repository)
    assert git(repository, "branch", "--show-current") == "main"
    assert git(repository, "status", "--porcelain") == ""


def test_a_task_starts_from_the_chosen_base(repository, new_task):
    git(repository, "switch", "-qc", "release")
    commit_file(repository, "release.txt", "1")
    git(repository, "switch", "-q", "main")
    assert (new_task(base="release").top / "release.txt").exists()
    assert not (new_task().top / "release.txt").exists()


@pytest.mark.parametrize("base", ["nowhere", "--all", "-h", "main..main", "a\0b"])
def test_a_bad_base_is_refused_with_the_choices(repository, base):
    with pytest.raises(UserError, match="the choices are main"):
        planned(repository, base=base)


@pytest.mark.parametrize("title", ["--force", "$(touch x); `id`", "../..", "日本語", "a.lock", ""])
def test_any_title_gives_a_valid_branch(new_task, title):
    task = new_task(title)
    assert git(task.top, "branch", "--show-current") == task.branch


def test_a_branch_named_sessionyard_does_not_prevent_task_branches(repository, new_task):
    git(repository, "branch", "sessionyard")
    assert new_task().exists()


def test_a_directory_without_git_or_commits_runs_in_place(tmp_path, make_ready):
    workspace = planned(tmp_path)
    assert (workspace.cwd, workspace.worktree) == (str(tmp_path), None)
    assert "not a git repository" in workspace.note
    assert make_ready(workspace) is False
    git(tmp_path, "init", "-q")
    assert "no commit yet" in planned(tmp_path).note


@pytest.mark.parametrize(
    "cwd", ["relative", "/no/such/place", "/" + "x" * 5000, "/a\0b", "~nobody9"]
)
def test_an_unusable_directory_is_refused(cwd):
    with pytest.raises(UserError):
        planned(cwd)


def test_a_task_started_in_a_subdirectory_runs_in_that_subdirectory(repository, make_ready):
    (repository / "untracked" / "api").mkdir(parents=True)
    workspace = planned(repository / "untracked" / "api")
    make_ready(workspace)
    assert Path(workspace.cwd) == Path(workspace.worktree, "untracked", "api")
    assert Path(workspace.cwd).is_dir()
    assert workspace.project_path == str(repository)


def test_a_task_started_in_a_worktree_belongs_to_the_repository(repository, new_task):
    parent = new_task()
    child = planned(parent.top)
    assert (child.project_path, child.base) == (str(repository), parent.branch)


def test_many_worktrees_are_made_at_once(repository):
    workspaces = [planned(repository, session_id=f"{n:016}") for n in range(12)]

    async def make_all():
        await asyncio.gather(*(prepare(each, {}, os.environ) for each in workspaces))

    asyncio.run(make_all())
    found = [git(each.cwd, "branch", "--show-current") for each in workspaces]
    assert found == [each.branch for each in workspaces]
    assert len(set(found)) == 12


def test_files_are_copied_in_before_the_set_up_runs_once(repository, make_ready):
    (repository / ".env").write_text("KEY=1\n")
    (repository / "conf").mkdir()
    (repository / "conf" / "a.local").write_text("A\n")
    workspace = planned(repository)
    project = {
        "copy_files": [".env", "conf/*.local", "absent"],
        "setup": "cat .env conf/a.local >> seen",
    }
    assert make_ready(workspace, **project) is True
    assert make_ready(workspace, **project) is False
    assert Path(workspace.cwd, "seen").read_text() == "KEY=1\nA\n"


@pytest.mark.parametrize("pattern", ["../secret", "/etc/hosts", ".git/config", "", "."])
def test_only_files_of_the_repository_can_be_copied(pattern):
    with pytest.raises(ValidationError, match="not a path inside the repository"):
        ProjectConfig(copy_files=[pattern])


def test_a_failed_set_up_is_reported_and_tried_again(repository, make_ready):
    workspace = planned(repository)
    with pytest.raises(Conflict, match=r"exited with 3\.\nno network"):
        make_ready(workspace, setup="echo no network >&2; exit 3")
    make_ready(workspace, setup="touch ready")
    assert Path(workspace.cwd, "ready").exists()


def test_a_set_up_that_hangs_is_killed(repository, make_ready):
    workspace = planned(repository)
    with pytest.raises(Conflict, match="ran for more than"):
        make_ready(workspace, setup="echo $$ > pid; exec sleep 600", setup_timeout_minutes=0.02)
    assert not psutil.pid_exists(int(Path(workspace.cwd, "pid").read_text()))


def test_a_deleted_worktree_is_recreated_with_its_commits(repository, make_ready):
    workspace = planned(repository)
    make_ready(workspace)
    commit_file(Path(workspace.cwd), "work.txt", "kept")
    shutil.rmtree(workspace.worktree)
    assert make_ready(workspace) is True
    assert Path(workspace.cwd, "work.txt").read_text() == "kept"


def test_the_preview_names_bases_and_what_the_worktree_will_lack(repository):
    git(repository, "branch", "another")
    (repository / "README.md").write_text("edited")
    (repository / "new file.txt").touch()
    seen = preview(str(repository), {})
    assert seen.bases == ["main", "another"]
    assert seen.left_behind == ["README.md", "new file.txt"]
