"""Clean up names all that exists nowhere else, and asks about nothing more."""

import os
import shutil

import pytest

from agents_app.worktrees import publish
from agents_app.worktrees.losses import MAX_FILES_NAMED_IN_FOLDER, Losses
from sessions_app.core.errors import Conflict
from tests.support.repositories import add_remote, commit_file, git, make_repository, write

LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def ignoring(repository):
    patterns = ".env\n*.sqlite3\nnode_modules\n.venv/\n__pycache__/\ndist/\ndata/\nscratch/\n"
    commit_file(repository, ".gitignore", patterns)


@pytest.fixture
def with_submodule(tmp_path, repository, new_task):
    """A task whose submodule `lib` is checked out."""
    git(repository, *LOCAL, "submodule", "add", "-q", str(make_repository(tmp_path / "lib")), "lib")
    git(repository, "commit", "-qm", "Add lib")
    task = new_task()
    git(task.top, *LOCAL, "submodule", "update", "-q", "--init")
    git(task.top / "lib", "config", "user.name", "dev")
    git(task.top / "lib", "config", "user.email", "dev@example.test")
    return task


def test_ignored_files_are_named(ignoring, new_task):
    task = new_task()
    for name in (".env", "app/db.sqlite3", "data/deep/results.csv", "dist/notes.txt"):
        write(task.top, name)

    with pytest.raises(Conflict, match=r"ignored files: \.env, app/db\.sqlite3, data/deep/results"):
        publish.clean_up(task)
    assert "dist/notes.txt" in Losses(task).ignored


def test_rebuildable_folders_and_unchanged_copies_need_no_question(ignoring, repository, new_task):
    commit_file(repository, "package.json", "{}")
    write(repository, ".env")
    write(repository, "local/settings.json")
    task = new_task(copy_files=[".env", "local"])
    for name in ("node_modules/a/a.js", ".venv/pyvenv.cfg", "src/__pycache__/a.pyc", "dist/a.js"):
        write(task.top, name)

    publish.clean_up(task)

    assert not task.top.exists()


def test_an_edited_copy_is_named(ignoring, repository, new_task):
    write(repository, ".env", "A=1")
    task = new_task(copy_files=[".env"])
    write(task.top, ".env", "A=2")

    assert Losses(task).by_kind == {"ignored files": [".env"]}


def test_a_file_that_the_main_checkout_only_links_to_is_named(ignoring, repository, new_task):
    task = new_task()
    write(task.top, "data/a.csv")
    (repository / "data").symlink_to(task.top / "data")

    assert Losses(task).ignored == ["data/a.csv"]


def test_a_large_folder_is_named_once_with_its_count(ignoring, new_task):
    task = new_task()
    for number in range(MAX_FILES_NAMED_IN_FOLDER + 1):
        write(task.top, f"data/{number}.csv")

    assert Losses(task).ignored == ["data/ (51 files)"]


def test_a_name_that_is_not_utf8_is_named(ignoring, new_task):
    task = new_task()
    write(task.top, os.fsdecode(b"caf\xe9.sqlite3"))

    assert Losses(task).ignored == ["caf\ufffd.sqlite3"]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_status_hides_is_named(new_task, flag):
    task = new_task()
    git(task.top, "update-index", flag, "README.md")
    assert not Losses(task)
    write(task.top, "README.md")

    assert Losses(task).files == ["README.md"]


def test_a_confirmation_does_not_cover_a_later_edit_of_a_named_file(new_task):
    task = new_task()
    write(task.top, "draft.txt", "short")
    confirmation = Losses(task).confirmation
    write(task.top, "draft.txt", "much longer")

    with pytest.raises(Conflict, match=r"draft\.txt"):
        publish.clean_up(task, confirmation)


@pytest.mark.parametrize("folder", ["tool", "scratch/tool"])
def test_a_nested_repositorys_only_copy_is_named(ignoring, new_task, folder):
    task = new_task()
    nested = make_repository(task.top / folder)
    write(nested, "draft.txt")

    lost = Losses(task)

    assert lost.files == [f"{folder}/draft.txt"]
    assert lost.nested_commits == [f"{folder}: {git(nested, 'log', '--format=%h %s')}"]


def test_a_nested_repository_that_was_committed_and_merged_is_named(new_task):
    task = new_task()
    make_repository(task.top / "tool")
    git(task.top, "add", "tool")
    git(task.top, "commit", "-qm", "Add tool")
    publish.merge(task)

    with pytest.raises(Conflict, match=r"tool: \w+ Write README"):
        publish.clean_up(task)


def test_an_untouched_submodule_needs_no_question(with_submodule):
    publish.clean_up(with_submodule)

    assert not with_submodule.top.exists()


@pytest.mark.parametrize("then", ["nothing", "deinit", "delete the worktree"])
def test_a_submodule_commit_that_main_points_at_is_named(with_submodule, then):
    task = with_submodule
    commit_file(task.top / "lib", "fix.txt", "fix")
    publish.commit(task, "Update lib")
    publish.merge(task)
    if then == "deinit":
        git(task.top, "submodule", "deinit", "-q", "lib")
    elif then == "delete the worktree":
        shutil.rmtree(task.top)

    with pytest.raises(Conflict, match=r"lib: \w+ Write fix\.txt\. Nothing"):
        publish.clean_up(task)


def test_a_submodule_commit_that_the_main_checkout_has_is_safe(repository, with_submodule):
    lib = with_submodule.top / "lib"
    commit_file(lib, "fix.txt", "fix")
    git(repository / "lib", "fetch", "-q", str(lib), "HEAD:refs/heads/fix")

    assert Losses(with_submodule).nested_commits == []


def test_the_commits_of_a_deleted_base_are_named(repository, new_task):
    git(repository, "switch", "-qc", "feature")
    commit_file(repository, "feature.txt", "a")
    git(repository, "switch", "-q", "main")
    task = new_task(base="feature")
    git(repository, "branch", "-qD", "feature")

    with pytest.raises(Conflict, match=r"Write feature\.txt"):
        publish.clean_up(task)


@pytest.mark.parametrize("pushed_to", ["HEAD", "HEAD:main"])
def test_pushed_commits_are_named_until_another_branch_has_them(repository, new_task, pushed_to):
    add_remote(repository)
    task = new_task()
    commit_file(task.top, "a.txt", "a")
    git(task.top, "push", "-q", "origin", pushed_to)

    assert bool(Losses(task)) == (pushed_to == "HEAD")
