"""Resuming and forking a session that has ended."""

import shutil

from tests.support.repositories import make_repository


def test_an_agent_that_cannot_reload_a_session_is_given_a_summary(driver):
    task = driver.start("SAY apple", agent="minimal")
    driver.wait(task, "completed")

    driver.act(task, "messages", text="ECHO")

    driver.wait(task, "completed")
    assert "> SAY apple" in driver.texts(task)[-1]
    assert driver.texts(task, "prompt") == ["SAY apple", "ECHO"]


def test_a_removed_worktree_is_recreated(driver):
    repository = make_repository(driver.project / "repository")
    task = driver.start("SAY hi", cwd=str(repository))
    worktree = driver.wait(task, "completed")["cwd"]
    shutil.rmtree(worktree)

    driver.act(task, "resume", text="RUN git rev-parse --show-toplevel")

    driver.wait(task, "completed")
    assert driver.texts(task, "result") == [f"{worktree}\n"]


def test_a_removed_directory_is_named_in_the_error(driver):
    repository = make_repository(driver.project / "repository")
    task = driver.start("SAY hi", cwd=str(repository), worktree=False)
    driver.wait(task, "completed")
    shutil.rmtree(repository)

    assert str(repository) in driver.act(task, "resume", 409)["error"]


def test_a_fork_is_a_new_root_with_the_context(driver):
    task = driver.start("SAY apple")
    driver.wait(task, "completed")

    fork = driver.act(task, "fork", text="RECALL")["id"]

    assert driver.wait(fork, "completed")["parent_id"] is None
    assert driver.texts(fork) == ["RECALLED: SAY apple"]
    assert driver.texts(task) == ["apple"]
