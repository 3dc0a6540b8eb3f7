import io
import json
import zipfile
from pathlib import Path

import pytest

from tests.support.repositories import git, write
from tests.support.yard import until


@pytest.fixture
def checked(scripted, repository):
    """checked(command) runs a task in a project that has this check."""

    def start(command, more=""):
        scripted.serve(f'[projects."{repository}"]\ncheck = {json.dumps(command)}\n{more}')
        return scripted.wait(scripted.start("WRITE a.txt wrong"), "completed")

    return start


def check_of(driver, task):
    return driver.server.get(f"/api/sessions/{task['id']}/changes")["check"] or {}


def ended(driver, task):
    until(lambda: check_of(driver, task).get("ended_at"))
    return check_of(driver, task)


def test_a_check_runs_when_the_task_ends_and_is_tied_to_its_files(scripted, checked):
    task = checked("grep wrong a.txt")
    assert (ended(scripted, task)["status"], check_of(scripted, task)["output"]) == (
        "passed",
        "wrong\n",
    )

    scripted.act(task["id"], "commit")
    assert check_of(scripted, task)["status"] == "passed"
    write(Path(task["cwd"]), "b.txt")
    assert check_of(scripted, task)["status"] == "stale"
    scripted.act(task["id"], "commit")
    assert "stale" in scripted.act(task["id"], "merge", 409)["error"]

    scripted.act(task["id"], "check")
    assert ended(scripted, task)["status"] == "passed"
    assert "Merged" in scripted.act(task["id"], "merge")["outcome"]


def test_merging_over_a_failure_asks_first(scripted, repository, checked):
    task = checked("echo it broke; exit 3")
    assert ended(scripted, task)["exit_code"] == 3
    before_it_failed = scripted.act(task["id"], "commit")["confirmation"].partition("-")[0]

    refusal = scripted.act(task["id"], "merge", 409, confirm=before_it_failed)["error"]

    assert "failed" in refusal and not (repository / "a.txt").exists()
    scripted.act(task["id"], "merge", confirm=refusal.split()[-1].rstrip("."))
    assert git(repository, "show", "main:a.txt") == "wrong"


def test_a_failure_goes_to_the_agent_and_into_the_bundle(scripted, checked):
    secret = "ghp_" + "a1b2c3" * 6
    task = checked(f"echo it broke with {secret}; false")
    ended(scripted, task)
    bundle = scripted.server.http.get(f"/api/sessions/{task['id']}/bundle.zip").content

    scripted.server.http.post(f"/sessions/{task['id']}/check/report/")

    [message] = until(lambda: scripted.texts(task["id"], "prompt")[1:])
    assert "it broke with" in message and secret not in message
    with zipfile.ZipFile(io.BytesIO(bundle)) as files:
        receipt = json.loads(files.read(f"{task['id']}/RECEIPT.json"))
        summary = files.read(f"{task['id']}/PR_SUMMARY.md").decode()
    assert (receipt["check"]["status"], receipt["check"]["exit_code"]) == ("failed", 1)
    assert "The project's check" in summary and secret not in f"{summary}{receipt}"


def test_a_check_streams_and_can_be_cancelled(scripted, checked):
    task = checked("echo started; sleep 600")
    until(lambda: check_of(scripted, task).get("output") == "started\n")
    assert check_of(scripted, task)["status"] == "running"

    check = scripted.act(task["id"], "check/cancel")["check"]

    assert (check["status"], check["outcome"]) == ("failed", "was cancelled")
    assert scripted.processes("sleep") == []


def test_a_check_is_stopped_at_its_timeout(scripted, checked):
    task = checked("sleep 600", "check_timeout_minutes = 0.005")

    assert "ran for more than" in ended(scripted, task)["outcome"]
    assert scripted.processes("sleep") == []


def test_a_project_without_a_check_says_how_to_add_one(scripted, repository):
    task = scripted.wait(scripted.start("SAY hi"), "completed")

    assert "has no check" in scripted.act(task["id"], "check", 409)["error"]
