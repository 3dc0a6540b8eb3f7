"""What an agent or a pull request leaves behind is shown truly, and is no dead end."""

import subprocess

import pytest

from agents_app.worktrees import publish
from agents_app.worktrees.changes import review
from agents_app.worktrees.losses import Losses
from sessions_app.core.errors import Conflict
from tests.support.repositories import add_remote, commit_file, git, make_repository, write


def paths(changes):
    return [file.path for file in changes.files]


def squash(repository, task):
    git(repository, "merge", "-q", "--squash", task.branch)
    git(repository, "commit", "-qm", "Squashed")


@pytest.fixture
def conflicting(repository, new_task):
    """conflicting(command) gives a task where `git COMMAND main` has stopped at a conflict."""

    def stop_in(command):
        task = new_task()
        commit_file(task.top, "README.md", "the task's\n")
        commit_file(repository, "README.md", "main's\n")
        commit_file(repository, "from-main.txt", "a")
        assert subprocess.run(["git", command, "main"], cwd=task.top).returncode == 1
        return task

    return stop_in


@pytest.fixture
def two_commits(new_task):
    task = new_task()
    commit_file(task.top, "a.txt", "draft\n")
    commit_file(task.top, "a.txt", "final\n")
    return task


def test_nested_repositories_are_listed_and_left_out_of_a_commit(new_task):
    task = new_task()
    git(task.top, "init", "-q", "empty")
    make_repository(task.top / "füll")
    write(task.top, "a.txt")

    assert review(task).nested_repositories == ["empty/", "füll/"]
    publish.commit(task, "Work")

    assert git(task.top, "ls-tree", "--name-only", "HEAD").split() == ["README.md", "a.txt"]


def test_an_unfinished_merge_shows_its_conflicts_and_not_the_bases_files(conflicting):
    changes = review(conflicting("merge"))

    assert (changes.operation.name, changes.conflicts) == ("merge", ["README.md"])
    assert paths(changes) == ["README.md"]


@pytest.mark.parametrize("staged", [False, True])
def test_conflict_markers_are_never_committed(conflicting, staged):
    task = conflicting("merge")
    if staged:
        git(task.top, "add", "--all")

    with pytest.raises(Conflict, match=r"unresolved in README\.md"):
        publish.commit(task, "Merge")


@pytest.mark.parametrize("resolution", ["both\n", "the task's\n"])
def test_a_merge_that_was_resolved_by_editing_is_concluded(repository, conflicting, resolution):
    task = conflicting("merge")
    write(task.top, "README.md", resolution)

    publish.commit(task, "Merge main")
    publish.merge(task)

    assert (repository / "README.md").read_text() == resolution


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_an_unfinished_operation_is_aborted_once_confirmed(conflicting, command):
    task = conflicting(command)
    with pytest.raises(Conflict, match=r"README\.md"):
        publish.abort(task)

    publish.abort(task, confirmation=review(task).confirmation)

    assert review(task).operation is None
    assert (task.top / "README.md").read_text() == "the task's\n"


@pytest.mark.parametrize("switch", [["-c", "own"], ["--detach"]])
def test_work_off_the_tasks_branch_is_committed_and_merged(repository, new_task, switch):
    task = new_task()
    git(task.top, "switch", "-q", *switch)
    write(task.top, "a.txt", "a")

    publish.commit(task, "Work", confirmation=review(task).confirmation)
    publish.merge(task)

    assert (repository / "a.txt").read_text() == "a"


def test_a_branch_that_the_agent_left_again_is_shown_and_merged(repository, new_task):
    task = new_task()
    git(task.top, "switch", "-qc", "own")
    commit_file(task.top, "a.txt", "a")
    git(task.top, "switch", "-q", task.branch)

    assert paths(review(task)) == ["a.txt"]
    assert publish.merge(task) == "Merged own into main."


def test_the_agents_own_branch_is_pushed_under_the_tasks_name(repository, new_task, pull_requests):
    remote = add_remote(repository)
    task = new_task()
    git(task.top, "switch", "-qc", "own")
    commit_file(task.top, "a.txt", "a")

    publish.publish(task, "Title", "Summary")

    assert git(remote, "rev-parse", task.branch) == git(task.top, "rev-parse", "own")


@pytest.mark.parametrize("later", ["b.txt", "a.txt"])
def test_a_squash_merged_task_counts_as_merged(repository, two_commits, later):
    squash(repository, two_commits)
    commit_file(repository, later, "main goes on\n")

    changes = review(two_commits)

    assert (changes.squashed_into, changes.unmerged, changes.files) == ("main", [], [])
    assert not Losses(two_commits)


def test_a_squash_that_was_only_fetched_counts(repository, two_commits):
    add_remote(repository)
    squash(repository, two_commits)
    git(repository, "push", "-qu", "origin", "main")
    git(repository, "reset", "-q", "--hard", "HEAD~")

    assert review(two_commits).squashed_into == "origin/main"


def test_work_after_a_squash_merge_is_unmerged(repository, two_commits):
    squash(repository, two_commits)
    commit_file(two_commits.top, "b.txt", "more")

    changes = review(two_commits)

    assert paths(changes) == ["b.txt"]
    assert changes.unmerged == Losses(two_commits).commits
    assert [commit.split(maxsplit=1)[1] for commit in changes.unmerged] == ["Write b.txt"]


def test_other_edits_to_the_same_file_are_not_mistaken_for_a_squash(repository, two_commits):
    commit_file(repository, "a.txt", "final \n")

    assert len(review(two_commits).unmerged) == len(Losses(two_commits).commits) == 2
