"""Changes and Files changed follow the work while they are open."""

import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, serious_violations
from tests.support.claude_store import Transcript
from tests.support.repositories import commit_file, git, write
from tests.support.steering import button

pytestmark = pytest.mark.browser


@pytest.fixture
def task(scripted, repository):
    return scripted.wait(scripted.start("WRITE README.md the task's"), "completed")


def test_changes_follows_the_worktree_but_commits_only_what_was_shown(
    scripted, task, visit, console_errors
):
    page = visit(scripted.server, f"/sessions/{task['id']}/changes/")
    page.locator(".changed-name").click()
    button(page, "Commit").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("README.md")

    write(Path(task["cwd"]), "LATER.txt", "written later")

    expect(page.locator(".review-file > [open] ins")).to_have_text("written later")
    button(dialog, "Commit").click()
    expect(dialog.get_by_role("alert")).to_contain_text("changed since this was shown")
    screenshot(page, "stale-commit")
    assert git(task["cwd"], "rev-list", "--count", "HEAD") == "1"
    console_errors[:] = [error for error in console_errors if "409" not in error]


def test_an_unfinished_merge_is_shown_and_concluded(scripted, repository, task, visit):
    top = Path(task["cwd"])
    scripted.act(task["id"], "commit")
    commit_file(repository, "README.md", "main's\n")
    subprocess.run(["git", "merge", "main"], cwd=top)
    git(top, "init", "-q", "tool")
    page = visit(scripted.server, f"/sessions/{task['id']}/changes/")
    expect(page.get_by_text("Conflicts remain in README.md")).to_be_visible()
    screenshot(page, "unfinished-merge")
    assert serious_violations(page) == []

    write(top, "README.md", "both\n")
    expect(page.get_by_text("No conflict remains")).to_be_visible()
    button(page, "Conclude the merge").click()
    button(page.get_by_role("dialog"), "Commit").click()

    expect(page.locator("#unfinished")).to_have_count(0)
    assert git(top, "log", "--merges", "--format=%s").startswith("Merge branch 'main'")


def test_files_changed_follows_the_session(yard, visit):
    transcript = Transcript(yard.home).prompt("Edit").edit("/shop/b.py", "old", "one")
    session_id = yard.json("session", "show", transcript.id)["id"]
    page = visit(yard.serve(), f"/sessions/{session_id}/?view=files")
    expect(page.locator(".files ins")).to_have_text(["+one"])

    transcript.edit("/shop/a.py", "old", "two")
    expect(page.locator(".files ins")).to_have_text(["+two", "+one"])
    transcript.edit("/shop/b.py", "old", "three")
    expect(page.locator(".files ins")).to_have_text(["+two", "+one", "+three"])
