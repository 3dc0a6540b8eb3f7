"""Many tasks at once, with each of the real agents."""

import signal
from pathlib import Path

from sessions_app.core.injected_text import CONTINUE_PROMPT
from tests.support.real_agents import AGENTS, FURTHER_AGENTS
from tests.support.repositories import check_tasks_land_apart
from tests.support.scripted import each_of
from tests.support.yard import until

pytestmark = each_of(*AGENTS, *FURTHER_AGENTS)


def gated_script(gate, name):
    """A script that shows that it runs, and goes on once the gate exists."""
    return f"WRITE {name}.txt x\nRUN until [ -e {gate} ]; do sleep 0.2; done\nSAY {name} done"


def wait_until_running(real, task, name):
    until(Path(real.session(task)["cwd"], f"{name}.txt").exists, 90)


def test_two_tasks_run_beside_a_chat_and_get_separate_pull_requests(real):
    gate = real.yard.home / "gate"
    tasks = {name: real.start(gated_script(gate, name)) for name in ("left", "right")}
    for name, task in tasks.items():
        wait_until_running(real, task, name)

    chat = real.start("SAY chatted", kind="chat")
    until(lambda: real.texts(chat) == ["chatted"], 90)
    assert real.start("SAY researched", kind="research") == chat
    until(lambda: real.texts(chat) == ["chatted", "researched"], 60)
    assert real.wait(chat, "idle")["cwd"] == str(real.project)
    assert [real.session(task)["activity"] for task in tasks.values()] == ["working"] * 2
    gate.touch()

    for name, task in tasks.items():
        worktree = Path(real.wait(task, "completed")["cwd"])
        assert [path.name for path in worktree.glob("*.txt")] == [f"{name}.txt"]
        assert real.texts(task, "prompt") == [gated_script(gate, name)]
        assert real.texts(task) == [f"{name} done"]
    assert real.texts(chat, "prompt") == ["SAY chatted", "SAY researched"]
    assert not list(real.project.glob("*.txt"))
    real.act(chat, "complete")
    assert len(real.server.sessions()) == 3
    assert real.processes() == []
    check_tasks_land_apart(real, tasks)


def test_a_cancelled_task_resumes_with_its_context_while_another_keeps_running(real):
    gate = real.yard.home / "gate"
    other_task = real.start(gated_script(gate, "spared"))
    cancelled_task = real.start("SAY apple")
    real.act(cancelled_task, "messages", text="SLOW 400")
    wait_until_running(real, other_task, "spared")
    real.wait_for_chunk(cancelled_task, "chunk3")

    assert real.act(cancelled_task, "cancel")["reason"] == "cancelled"

    assert real.session(other_task)["activity"] == "working"
    gate.touch()
    real.wait(other_task, "completed")
    real.act(cancelled_task, "resume", text="RECALL")
    real.wait(cancelled_task, "completed")
    assert real.texts(cancelled_task, "prompt") == ["SAY apple", "SLOW 400", "RECALL"]
    first, cut, recalled = real.texts(cancelled_task)
    assert first == "apple" and cut.startswith("chunk0 chunk1") and "SAY apple" in recalled
    assert real.processes() == []


def test_a_killed_server_leaves_no_command_and_its_task_resumes(real):
    task = real.start("RUN timeout 600 tail -f /dev/null")
    until(lambda: real.processes("tail"), 90)
    real.act(task, "messages", text="RECALL")

    real.restart(signal.SIGKILL)

    assert real.session(task)["reason"] == "interrupted"
    real.act(task, "resume")
    real.wait(task, "completed")
    assert "tail -f" in real.texts(task)[-1]
    assert real.texts(task, "prompt") == ["RUN timeout 600 tail -f /dev/null", "RECALL"]


def test_under_ask_an_edit_waits_for_the_user_and_can_be_cancelled(real):
    task = real.start("WRITE one.txt 1", permissions="ask")
    real.act(task, "messages", text="WRITE two.txt 2")
    worktree = Path(real.session(task)["cwd"])

    assert real.request(task)["changes"][0]["new"] == "1\n"
    real.choose(task, "allow_once")
    assert real.request(task)["changes"][0]["new"] == "2\n"
    assert real.act(task, "cancel")["pending_permissions"] == []

    assert [path.name for path in worktree.glob("*.txt")] == ["one.txt"]
    real.act(task, "resume", text="SAY back")
    real.wait(task, "completed")
    assert real.texts(task)[-1] == "back"


def test_a_session_of_the_plain_cli_resumes_under_its_own_id(real, real_agents):
    real_agents.run_cli(real.agent, "SAY cherry")
    real.serve()
    [session] = until(real.server.sessions)

    real.act(session["id"], "resume", text="RECALL")

    real.wait(session["id"], "completed")
    assert real.texts(session["id"]) == ["cherry", "RECALLED: SAY cherry"]
    assert [each["id"] for each in real.server.sessions()] == [session["id"]]


def test_a_failing_model_aborts_the_task(real):
    task = real.start("FAIL 400")

    session = real.wait(task, "aborted")

    assert session["reason"] == "error" and "scripted failure" in session["evidence"]
    assert real.texts(task, "prompt") == ["FAIL 400"]


def test_a_cancelled_first_turn_continues_on_a_resume_with_no_text(real, real_agents):
    # Codex drops a reply that was cut off, so the model plays the whole script again.
    task = real.start("SLOW 60")
    real.wait_for_chunk(task)
    assert real.act(task, "cancel")["reason"] == "cancelled"

    real.act(task, "resume")

    real.wait(task, "completed")
    assert real.texts(task, "prompt") == ["SLOW 60"]
    assert CONTINUE_PROMPT in real.texts(task, "notice")
    assert real.texts(task)[0].startswith("chunk0 chunk1")
    told = [text for text in map(str, real_agents.model.requests) if CONTINUE_PROMPT in text]
    assert any("SLOW 60" in text for text in told)
