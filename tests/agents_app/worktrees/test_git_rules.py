"""Commit, Merge and a push obey the user's git settings and hooks, and take only what was shown."""

import os

import pytest

from agents_app.worktrees import publish
from agents_app.worktrees.changes import review
from sessions_app.core.errors import Conflict
from tests.support.repositories import (
    add_remote,
    commit_file,
    git,
    standing,
    write,
    write_script,
)

SIGNER = """cat > /dev/null
printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nsigned\\n-----END PGP SIGNATURE-----\\n'"""


def ignored_hook(repository, name, body):
    """A hook where husky puts it."""
    git(repository, "config", "core.hooksPath", ".husky/_")
    write(repository, ".husky/_/.gitignore", "*")
    write_script(repository / ".husky/_" / name, body)


@pytest.fixture(params=["checked out", "not checked out"])
def diverged(request, repository, new_task):
    """A task that needs a merge commit."""
    task = new_task()
    commit_file(task.top, "a.txt", "a")
    commit_file(task.top, "README.md", "the task's")
    commit_file(repository, "b.txt", "b")
    if request.param == "not checked out":
        git(repository, "switch", "-qc", "other")
    return task


def test_a_commit_runs_hooks_from_an_ignored_folder(repository, new_task):
    task = new_task()
    ignored_hook(repository, "pre-commit", "echo lint failed in $PWD; exit 1")
    write(task.top, "a.txt")

    with pytest.raises(Conflict, match=f"git commit failed: lint failed in {task.top}"):
        publish.commit(task, "Work")


def test_the_agents_own_commits_run_hooks_from_an_ignored_folder(repository, new_task):
    ignored_hook(repository, "commit-msg", 'echo checked > "$1"')
    task = new_task()

    commit_file(task.top, "a.txt", "a")

    assert git(task.top, "log", "-1", "--format=%s") == "checked"
    assert review(task).uncommitted == []


def test_a_push_runs_hooks_from_an_ignored_folder(repository, new_task, pull_requests):
    add_remote(repository)
    task = new_task()
    commit_file(task.top, "a.txt", "a")
    ignored_hook(repository, "pre-push", "echo tests failed >&2; exit 1")

    with pytest.raises(Conflict, match="tests failed"):
        publish.publish(task, "Title", "Summary")


@pytest.mark.parametrize("pattern", ["local/.env", "local/*", "local", "./local/", "**/.env"])
def test_a_copied_file_that_the_agent_staged_is_not_committed(repository, new_task, pattern):
    write(repository, "local/.env", "KEY=secret")
    task = new_task(copy_files=[pattern])
    write(task.top, "a.txt")
    git(task.top, "add", "--all")

    assert review(task, [pattern]).uncommitted == ["a.txt"]
    publish.commit(task, "Work", [pattern])

    assert git(task.top, "ls-tree", "-r", "--name-only", "HEAD").split() == ["README.md", "a.txt"]
    assert (task.top / "local/.env").read_text() == "KEY=secret"


def test_local_edits_in_a_copied_tracked_file_are_not_committed(repository, new_task):
    commit_file(repository, "settings.ini", "password=")
    write(repository, "settings.ini", "password=secret")
    task = new_task(copy_files=["settings.ini"])
    write(task.top, "a.txt")

    publish.commit(task, "Work", ["settings.ini"])

    assert git(task.top, "show", "HEAD:settings.ini") == "password="


def test_a_file_whose_name_is_not_utf8_is_committed(new_task):
    task = new_task()
    write(task.top, os.fsdecode(b"caf\xe9.txt"))

    publish.commit(task, "Work")

    assert git(task.top, "status", "--porcelain") == ""


@pytest.mark.parametrize("name", ["shown.txt", "never-shown.txt"])
def test_a_commit_refuses_what_was_written_after_it_was_shown(new_task, name):
    task = new_task()
    write(task.top, "shown.txt")
    shown = review(task).confirmation
    write(task.top, name, "written later")

    with pytest.raises(Conflict, match="changed since this was shown"):
        publish.commit(task, "Work", confirmation=shown)
    assert git(task.top, "rev-parse", "HEAD") == task.base_commit


def test_a_merge_refuses_commits_that_were_not_shown(new_task):
    task = new_task()
    commit_file(task.top, "a.txt", "a")
    shown = review(task).confirmation
    commit_file(task.top, "b.txt", "b")

    with pytest.raises(Conflict, match="changed since this was shown"):
        publish.merge(task, confirmation=shown)


def test_a_merge_commit_is_signed(tmp_path, repository, diverged):
    write_script(tmp_path / "signer", SIGNER)
    git(repository, "config", "gpg.program", str(tmp_path / "signer"))
    git(repository, "config", "commit.gpgsign", "true")

    publish.merge(diverged)

    assert "gpgsig" in git(repository, "cat-file", "commit", "main")


def test_a_merge_runs_every_hook(tmp_path, repository, diverged):
    hooks = ["pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-merge"]
    for hook in hooks:
        ignored_hook(repository, hook, f"echo {hook} >> {tmp_path}/ran")

    publish.merge(diverged)

    assert (tmp_path / "ran").read_text().split() == hooks


@pytest.mark.parametrize(
    "obstacle", ["pre-merge-commit", "prepare-commit-msg", "commit-msg", "signing", "ff-only"]
)
def test_a_merge_that_git_refuses_changes_nothing(repository, diverged, obstacle):
    if obstacle == "signing":
        git(repository, "config", "gpg.program", "false")
        git(repository, "config", "commit.gpgsign", "true")
    elif obstacle == "ff-only":
        git(repository, "config", "merge.ff", "only")
    else:
        write_script(repository / ".git/hooks" / obstacle, "echo formatted > a.txt; exit 1")
    before = standing(repository)

    with pytest.raises(Conflict, match=r"(?s)git merge failed.*Nothing was changed"):
        publish.merge(diverged)
    assert standing(repository) == before


def test_merge_ff_false_makes_a_merge_commit(repository, new_task):
    git(repository, "config", "merge.ff", "false")
    task = new_task()
    commit_file(task.top, "a.txt", "a")

    publish.merge(task)

    assert git(repository, "log", "--merges", "--format=%s") == f"Merge branch '{task.branch}'"


def test_a_branch_that_is_set_to_squash_gets_one_commit(repository, diverged):
    git(repository, "config", "branch.main.mergeOptions", "--squash")

    publish.merge(diverged)

    assert git(repository, "rev-list", "--count", "main") == "3"
    assert review(diverged).unmerged == []


def test_a_merge_does_not_overwrite_an_ignored_file(repository, new_task):
    task = new_task()
    commit_file(task.top, ".env", "the task's")
    commit_file(repository, ".gitignore", ".env")
    write(repository, ".env", "the user's")

    with pytest.raises(Conflict, match=r"overwrite.*\.env"):
        publish.merge(task)
    assert (repository / ".env").read_text() == "the user's"


def test_unpushed_commits_of_the_base_are_named_before_a_push(repository, new_task, pull_requests):
    remote = add_remote(repository)
    commit_file(repository, "private.txt", "not yet")
    task = new_task()
    commit_file(task.top, "a.txt", "a")

    with pytest.raises(Conflict, match=r"no remote has: \w+ Write private\.txt\. Nothing"):
        publish.publish(task, "Title", "Summary")
    assert git(remote, "branch", "--format=%(refname:short)") == "main"

    publish.publish(task, "Title", "Summary", confirmation=review(task).confirmation)
    assert len(pull_requests()) == 1


@pytest.mark.parametrize(
    ("url", "prefix"),
    [
        ("git@git.example.test:me/shop.git", "me:"),
        ("https://git.example.test/me/shop", "me:"),
        ("ssh://git@git.example.test:22/Acme/shop.git", ""),
    ],
)
def test_a_pull_request_from_a_fork_names_its_owner(
    repository, new_task, pull_requests, url, prefix
):
    git(repository, "config", f"url.{add_remote(repository)}.insteadOf", url)
    git(repository, "remote", "set-url", "origin", url)
    git(repository, "remote", "add", "upstream", "https://git.example.test/acme/shop.git")
    task = new_task()
    commit_file(task.top, "a.txt", "a")

    publish.publish(task, "Title", "Summary")

    assert pull_requests()[0]["head"] == prefix + task.branch
