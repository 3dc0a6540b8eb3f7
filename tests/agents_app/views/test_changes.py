import json
import re
from pathlib import Path

from tests.support.repositories import add_remote, check_tasks_land_apart, git, install_gh
from tests.support.yard import until


def test_each_task_commits_and_publishes_its_own_work(scripted, repository):
    tasks = {
        name: scripted.start(f"WRITE {name}.txt x\nSAY {name} done") for name in ("one", "two")
    }
    check_tasks_land_apart(scripted, tasks)


def test_clean_up_waits_for_the_session_and_a_confirmation(scripted, repository):
    task = scripted.start("WRITE draft.txt text\nSLOW 400")
    top = Path(scripted.session(task)["cwd"])
    until((top / "draft.txt").exists)
    assert "still open" in scripted.act(task, "clean-up", 409)["error"]
    scripted.act(task, "cancel")

    refusal = scripted.act(task, "clean-up", 409)["error"]
    assert "draft.txt" in refusal
    confirmation = refusal.split()[-1].rstrip(".")
    assert scripted.act(task, "clean-up", confirm=confirmation)["present"] is False
    assert not top.exists()

    scripted.act(task, "resume", text="WRITE again.txt text")
    scripted.wait(task, "completed")
    assert scripted.server.get(f"/api/sessions/{task}/changes")["uncommitted"] == ["again.txt"]


def test_a_secret_in_the_prompt_names_no_branch_commit_or_pull_request(scripted, repository):
    remote, pull_requests = add_remote(repository), install_gh(scripted.yard.bin)
    secret = "ghp_" + "a1b2c3" * 6
    task = scripted.start(f"Use {secret} here\nWRITE a.txt a")
    branch = scripted.wait(task, "completed")["branch"]
    shown = scripted.server.http.get(f"/sessions/{task}/changes/commit/").text

    scripted.act(task, "commit")
    scripted.act(task, "pull-request")

    assert git(remote, "log", "-1", "--format=%s", branch).startswith("Use [REDACTED] here")
    assert "a1b2c3" not in f"{branch} {shown} {pull_requests()}"


def test_deleting_a_task_names_the_worktree_that_stays(scripted, repository):
    task = scripted.start("SAY hi")
    branch = scripted.wait(task, "completed")["branch"]

    def dialog():
        return scripted.server.http.get(f"/sessions/{task}/delete/").text

    assert branch in dialog() and f"/sessions/{task}/changes/" in dialog()
    scripted.act(task, "clean-up")
    assert branch not in dialog()


def test_git_actions_are_refused_without_a_worktree(scripted, repository):
    (repository / "README.md").write_text("the user's own edit")
    chat = scripted.start("SAY hello", kind="chat")
    for action in ("commit", "merge", "pull-request", "clean-up"):
        assert "no worktree" in scripted.act(chat, action, 409)["error"]
    assert git(repository, "status", "--porcelain") == "M README.md"


def test_what_the_buttons_made_is_found_and_the_summary_is_attached(scripted, repository):
    add_remote(repository)
    install_gh(scripted.yard.bin)
    secret = "ghp_" + "a1b2c3" * 6
    task = scripted.wait(scripted.start(f"Use {secret}\nRUN seq 3 > a.txt"), "completed")
    scripted.act(task["id"], "commit", message="Add a")
    scripted.act(task["id"], "pull-request")
    server, sha = scripted.server, git(task["cwd"], "rev-parse", "HEAD")

    assert [hit["session_id"] for hit in until(lambda: server.search(sha))] == [task["id"]]
    made = server.get(f"/api/sessions/{task['id']}/commits")
    assert [each["subject"] for each in made["commits"]] == ["Add a"]
    assert scripted.session(task["id"])["status"] == "completed"

    address = f"/sessions/{task['id']}/attach/"
    form = dict(re.findall(r'name="(\w+)"\s+value="(.*?)"', server.http.get(address).text))
    assert server.http.post(address, data=form | {"confirm": "older"}).status_code == 409
    assert server.http.post(address, data=form | {"target": "--web"}).status_code == 400
    assert server.http.post(address, data=form).status_code == 204
    target, body = json.loads((scripted.yard.bin / "comment.json").read_text())
    assert [target] == made["pull_requests"] and "Use [REDACTED]" in body.replace("\\", "")
