"""The real agents start each other from their shells."""

import shlex
import shutil

from tests.support.claude_store import Transcript
from tests.support.real_agents import AGENTS, PLAIN_COMMANDS, PROGRAMS
from tests.support.scripted import delegate, each_of
from tests.support.yard import until

UNASKED = {
    "claude-code": ["--allowedTools", "Bash"],
    "opencode": [],
    "codex": ["--sandbox", "danger-full-access"],
    "qwen-code": ["--approval-mode", "yolo"],
    "gemini-cli": ["--approval-mode", "yolo"],
}


def command(agent, prompt):
    # Gemini CLI takes variables that look like keys out of its commands' environment.
    keys = "env OPENAI_API_KEY=dummy-key ANTHROPIC_API_KEY=dummy-key GEMINI_API_KEY=dummy-key"
    keys += f" PATH={PROGRAMS}:/usr/bin:/bin"  # Codex's login shell resets it
    return f"{keys} {shlex.join([*PLAIN_COMMANDS[agent], prompt, *UNASKED[agent]])} </dev/null"


def chain(sessions):
    by_depth = sorted(sessions, key=lambda session: session["depth"])
    return [(each["agent"], each["depth"], each["parent_guessed"]) for each in by_depth]


@each_of("claude-code")
def test_five_agents_in_a_chain_are_one_tree_live_and_in_old_history(real, real_agents, yard):
    server, prompt = real.serve(), "SLOW 8"
    for agent in reversed(AGENTS[1:]):
        prompt = f"RUN {command(agent, prompt)}"

    real_agents.run_cli(AGENTS[0], prompt, *UNASKED[AGENTS[0]])

    certain = [(agent, depth, False) for depth, agent in enumerate(AGENTS)]
    until(lambda: all(each["status"] == "completed" for each in server.sessions()))
    assert chain(server.sessions()) == certain
    for session in server.sessions():
        assert real.cards(session["id"]) == [[child] for child in session["children"]]
    server.stop()
    shutil.rmtree(yard.own / "cache")
    assert chain(yard.json("session", "list")) == certain
    shutil.rmtree(yard.own / "cache")
    (yard.own / "shell-parents.jsonl").unlink()
    guessed = [(agent, depth, depth > 0) for agent, depth, _ in certain]
    assert chain(yard.json("session", "list")) == guessed


@each_of("claude-code")
def test_a_driven_sessions_shell_child_is_linked_and_can_be_cancelled_alone(real):
    script = real.project / "review.sh"
    script.write_text(command("gemini-cli", "SLOW 900"))
    parent = real.start(f"RUN sh {script}", worktree=False)
    child = real.child(parent)
    assert real.session(child)["parent_guessed"] is False

    assert real.act(child, "cancel")["status"] == "aborted"

    real.wait(parent, "completed")
    assert real.cards(parent) == [[child]]


@each_of(*AGENTS)
def test_a_driven_session_writes_recalls_and_delegates_once_its_agent_is_connected(connected):
    Transcript(connected.yard.home, connected.project).prompt("Count").reply("Twelve damsons")
    steps = (
        "WRITE note.txt written by the agent",
        'CALL search_history {"query": "damsons"}',
        'CALL blame {"path": "note.txt"}',
        delegate("SAY handed back", agent="scripted"),
    )
    parent = connected.start("\n".join(steps), worktree=False)

    connected.wait(parent, "completed")

    [child] = map(connected.session, connected.session(parent)["children"])
    assert (child["status"], child["permissions"]) == ("completed", "allow")
    assert "handed back" in connected.texts(parent)[-1]
    assert "Twelve damsons" in "".join(connected.texts(parent, "result"))
    [line] = connected.yard.json("blame", connected.project / "note.txt")
    assert (line["session_id"], line["guessed"]) == (parent, False)
