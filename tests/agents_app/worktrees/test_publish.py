import shutil

import pytest

from agents_app.worktrees import publish
from agents_app.worktrees.changes import MAX_FILE_LINES, review
from agents_app.worktrees.losses import Losses
from agents_app.worktrees.planning import plan
from sessions_app.core.errors import Conflict
from tests.support.repositories import add_remote, commit_file, git, standing


def test_the_diff_has_committed_edited_and_new_files_but_not_the_bases(repository, new_task):
    task = new_task()
    commit_file(task.top, "committed.txt", "a\n")
    (task.top / "README.md").write_text("one\n2\nthree\n")
    (task.top / "--néw *.txt").write_text("b\n")
    (task.top / "logo.png").write_bytes(b"\0\1")
    (task.top / "huge.txt").write_text("x\n" * (MAX_FILE_LINES + 1))
    commit_file(repository, "later.txt", "on main\n")
    before = git(task.top, "status", "--porcelain")

    changes = review(task, patches=True)

    files = {file.path: file for file in changes.files}
    assert set(files) == {"committed.txt", "README.md", "--néw *.txt", "logo.png", "huge.txt"}
    assert set(changes.uncommitted) == set(files) - {"committed.txt"}
    assert "-two\n+2" in files["README.md"].patch
    assert files["--néw *.txt"].patch.endswith("+b")
    assert files["logo.png"].binary
    assert files["huge.txt"].patch is None
    assert git(task.top, "status", "--porcelain") == before


def test_a_commit_takes_one_tasks_work_and_no_copied_secret(repository, new_task):
    (repository / ".env").write_text("KEY=secret")
    task, other = new_task(copy_files=[".env"]), new_task()
    (task.top / "mine.txt").write_text("1")
    (task.top / "README.md").unlink()
    (other.top / "theirs.txt").write_text("2")
    publish.commit(task, "--amend is only text", [".env"])
    assert git(repository, "ls-tree", "--name-only", task.branch) == "mine.txt"
    assert git(repository, "log", "-1", "--format=%s", task.branch) == "--amend is only text"
    assert git(repository, "rev-parse", other.branch) == git(repository, "rev-parse", "main")
    with pytest.raises(Conflict, match="nothing to commit"):
        publish.commit(task, "Again", [".env"])


def test_a_commit_to_another_branch_needs_confirmation(new_task):
    task = new_task()
    git(task.top, "switch", "-qc", "elsewhere")
    (task.top / "a.txt").touch()
    with pytest.raises(Conflict, match="is on elsewhere"):
        publish.commit(task, "Work")


def test_two_tasks_merge_one_after_the_other(repository, new_task):
    tasks = {name: new_task() for name in ("a.txt", "b.txt")}
    for name, task in tasks.items():
        commit_file(task.top, name, name)
        publish.merge(task)
        assert (repository / name).read_text() == name
        assert review(task).unmerged == []
    assert git(repository, "status", "--porcelain") == ""


def test_a_merge_into_a_base_that_is_not_checked_out_leaves_the_checkout(repository, new_task):
    task = new_task()
    commit_file(task.top, "a.txt", "a")
    commit_file(repository, "b.txt", "b")
    git(repository, "switch", "-qc", "other")
    publish.merge(task)
    assert git(repository, "show", "main:a.txt", "main:b.txt") == "ab"
    assert not (repository / "a.txt").exists()


def test_a_conflict_is_named_and_changes_nothing(repository, new_task):
    task = new_task()
    commit_file(task.top, "README.md", "the task's\n")
    commit_file(repository, "README.md", "main's\n")
    before = standing(repository), standing(task.top)
    with pytest.raises(Conflict, match=r"conflicts with main in README\.md"):
        publish.merge(task)
    assert (standing(repository), standing(task.top)) == before


@pytest.mark.parametrize("name", ["README.md", "a.txt"])
def test_a_dirty_target_is_named_and_changes_nothing(repository, new_task, name):
    task = new_task()
    commit_file(task.top, "a.txt", "the task's")
    (repository / name).write_text("the user's")
    before = standing(repository)
    with pytest.raises(Conflict, match=name):
        publish.merge(task)
    assert standing(repository) == before
    assert (repository / name).read_text() == "the user's"


def test_uncommitted_work_is_not_left_out_of_a_merge(new_task):
    task = new_task()
    commit_file(task.top, "a.txt", "a")
    (task.top / "b.txt").touch()
    with pytest.raises(Conflict, match="Commit the task's changes first"):
        publish.merge(task)


def test_a_pull_request_is_opened_once_and_then_updated(repository, new_task, pull_requests):
    remote = add_remote(repository)
    task = new_task(base="origin/main")
    commit_file(task.top, "a.txt", "a")
    assert "opened https://git.example.test/shop/shop/pull/1" in publish.publish(
        task, "--web", "Summary"
    )
    commit_file(task.top, "b.txt", "b")
    assert "updated https://git.example.test/shop/shop/pull/1" in publish.publish(
        task, "Title", "Summary"
    )
    [opened] = pull_requests()
    assert (opened["head"], opened["base"]) == (task.branch, "main")
    assert (opened["title"], opened["body"], opened["cwd"]) == ("--web", "Summary", str(task.top))
    assert git(remote, "rev-parse", task.branch) == git(task.top, "rev-parse", "HEAD")
    assert git(remote, "rev-parse", "main") == task.base_commit
    assert review(task).pull_request == opened["url"]


def test_a_pull_request_needs_a_remote(new_task, pull_requests):
    task = new_task()
    commit_file(task.top, "a.txt", "a")
    with pytest.raises(Conflict, match="no remote"):
        publish.publish(task, "Title", "Summary")
    assert pull_requests() == []


def test_clean_up_loses_work_only_with_a_confirmation_of_that_work(repository, new_task):
    task = new_task()
    commit_file(task.top, "a.txt", "a")
    (task.top / "draft.txt").touch()
    with pytest.raises(Conflict, match=r"draft\.txt.*Write a\.txt"):
        publish.clean_up(task)
    stale = Losses(task).confirmation
    (task.top / "later.txt").touch()
    with pytest.raises(Conflict, match=r"later\.txt"):
        publish.clean_up(task, stale)
    assert (task.top / "draft.txt").exists()

    publish.clean_up(task, Losses(task).confirmation)

    assert not task.top.exists()
    assert git(repository, "branch", "--format=%(refname:short)") == "main"


def test_clean_up_counts_commits_off_the_branch_and_without_a_folder(new_task):
    detached, deleted = new_task(), new_task()
    git(detached.top, "switch", "-q", "--detach")
    for task in (detached, deleted):
        commit_file(task.top, "a.txt", task.branch)
    shutil.rmtree(deleted.top)
    for task in (detached, deleted):
        with pytest.raises(Conflict, match=r"Write a\.txt"):
            publish.clean_up(task)


def test_merged_work_needs_no_confirmation_to_clean_up_and_is_there_on_resume(
    repository, make_ready
):
    workspace = plan(str(repository), "0123456789abcdef", "Fix it", worktree=True)
    make_ready(workspace)
    task = workspace.own_worktree()
    commit_file(task.top, "a.txt", "a")
    publish.merge(task)
    publish.clean_up(task)
    assert not review(task).present
    make_ready(workspace)
    assert (task.top / "a.txt").read_text() == "a"
