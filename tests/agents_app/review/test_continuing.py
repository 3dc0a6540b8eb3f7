from datetime import UTC, datetime, timedelta
from pathlib import Path

from agents_app.actions import brief
from sessions_app.queries import find_session
from tests.support.claude_store import Transcript
from tests.support.yard import until

SECRET = "ghp_" + "a1b2c3" * 6


def test_the_successor_gets_a_masked_brief_and_the_worktree(scripted, repository):
    first = scripted.start(f"Rename the shop with {SECRET}\nWRITE a.txt a\nFAIL 500 It broke")
    worktree = scripted.wait(first, "aborted")["cwd"]

    second = scripted.act(first, "continue", agent="minimal", text="ECHO", permissions="allow")

    assert (second["continued_from"], second["cwd"], second["agent"]) == (
        first,
        worktree,
        "minimal",
    )
    until(lambda: scripted.texts(second["id"]))
    received = "".join(scripted.texts(second["id"]))
    assert all(part in received for part in ("Rename the shop", "a.txt (+1 -0)", "It broke"))
    assert SECRET not in received
    assert scripted.session(first)["continued_by"] == [second["id"]]
    assert scripted.server.get(f"/api/sessions/{first}/changes")["session_id"] == second["id"]


def test_two_agents_never_work_in_a_worktree_that_was_passed_on(scripted, repository):
    first = scripted.start("Wait\nHANG")
    scripted.wait(first, "working")

    second = scripted.act(first, "continue", agent="scripted", text="SLOW 400")["id"]

    assert scripted.session(first)["status"] == "aborted"
    assert second in scripted.act(first, "resume", 409)["error"]
    assert second in scripted.act(first, "continue", 409, agent="scripted")["error"]


def test_a_session_from_elsewhere_needs_a_directory(scripted, repository):
    session = Transcript(scripted.yard.home, "/gone/shop").prompt("Count the pears").reply("Twelve")
    until(scripted.serve().sessions)

    assert "Choose one" in scripted.act(session.id, "continue", 409, agent="scripted")["error"]
    assert "nobody" in scripted.act(session.id, "continue", 400, agent="nobody")["error"]
    second = scripted.act(
        session.id, "continue", agent="scripted", cwd=str(repository), text="ECHO"
    )

    assert (Path(second["cwd"]), second["permissions"]) == (repository, "ask")
    scripted.wait(second["id"], "completed")
    assert "Count the pears" in "".join(scripted.texts(second["id"]))


def test_a_brief_fits_its_size_and_keeps_every_section(yard, indexed):
    session = Transcript(yard.home).prompt("Move the orders " + "to the new table " * 2000)
    session.call("TodoWrite", {"todos": [{"content": "Copy them", "status": "pending"}]}).result("")
    for number in range(200):
        session.prompt(f"Instruction {number} " + "很长" * 300).reply("Noted " * 500)
    session.edit("/home/dev/orchard/orders.py", "a", "b").reply("The last word")
    indexed()

    text = brief.build(find_session(session.id), 6000)

    assert len(text.encode()) <= 6000
    for part in (
        "Move the orders",
        "Instruction 199",
        "[ ] Copy them",
        "orders.py",
        "The last word",
    ):
        assert part in text


def test_a_resume_waits_for_the_limit_to_reset_also_over_a_restart(scripted):
    task = scripted.start("FAIL 429 Rate limit reached. Try again in 2 hours")
    scripted.wait(task, "aborted")
    assert "Resume when the limit resets" in scripted.server.http.get(f"/sessions/{task}/").text

    resumes_at = datetime.fromisoformat(scripted.act(task, "schedule")["resumes_at"])

    assert timedelta(hours=2) < resumes_at - datetime.now(UTC) < timedelta(hours=2, minutes=2)
    scripted.act(task, "schedule", at=(datetime.now(UTC) + timedelta(seconds=2)).isoformat())
    scripted.restart()
    until(lambda: scripted.session(task)["status"] == "completed")


def test_no_resume_is_scheduled_without_a_known_reset(scripted):
    task = scripted.start("FAIL 429 Too many requests")
    scripted.wait(task, "aborted")

    assert "did not say" in scripted.act(task, "schedule", 409)["error"]
