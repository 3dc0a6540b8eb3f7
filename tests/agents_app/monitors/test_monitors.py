from tests.support.repositories import git, standing
from tests.support.scripted import each_of
from tests.support.yard import until


def warnings(driver, session_id):
    return [each["text"] for each in driver.session(session_id)["warnings"]]


def test_tasks_that_would_conflict_warn_until_one_is_gone(scripted, repository):
    objects = git(repository, "count-objects")
    prompts = ("WRITE README.md mine", "WRITE README.md yours", "WRITE other.txt fine")
    one, two, three = (scripted.wait(scripted.start(each), "completed")["id"] for each in prompts)
    before = standing(repository), objects

    assert until(lambda: warnings(scripted, one)) == [
        "Would conflict with “WRITE README.md yours” in README.md"
    ]
    assert warnings(scripted, three) == []
    assert (standing(repository), git(repository, "count-objects")) == before

    scripted.act(one, "keep")
    until(lambda: warnings(scripted, two) == ["Would conflict with main in README.md"])
    until(lambda: warnings(scripted, one) == [])  # each task's state is reported on its own


def test_a_task_that_was_read_stays_to_review_until_it_is_merged_anywhere(scripted, repository):
    task = scripted.wait(scripted.start("WRITE a.txt a"), "completed")
    server = scripted.server
    until(lambda: "1 file to merge" in server.http.get("/").text)
    server.http.post(f"/sessions/{task['id']}/read/", data={"through": 2**60})
    assert (scripted.session(task["id"])["unread"], server.get("/api/status")["to_review"]) == (
        False,
        1,
    )

    scripted.act(task["id"], "commit")
    git(repository, "merge", "-q", task["branch"])

    until(lambda: server.get("/api/status")["to_review"] == 0)


@each_of("claude-code")
def test_a_session_is_paused_at_its_cost_limit_and_can_be_resumed(real):
    steps = "\n".join(["RUN sleep 0.5"] * 60)
    root = real.start(steps, max_cost_usd=0.000001)

    paused = real.wait(root, "paused")

    assert (paused["reason"], paused["tool_calls"] < 10) == ("max_cost", True)
    assert "max_cost_usd" in paused["evidence"]
    assert real.act(root, "resume")["status"] == "active"
