"""In old history, a shell child is inferred from the command, prompt, directory and time."""

from datetime import UTC, datetime, timedelta

import pytest

from sessions_app.core.agent_programs import recognize, shell_runs
from sessions_app.queries import find_session
from tests.support.claude_store import Transcript

START = datetime(2026, 3, 1, tzinfo=UTC)
PROMPT = "Review the parser"


def parent_running(yard, command):
    return Transcript(yard.home, start=START).prompt("Get a review").bash(command, "Fine")


def child_of(yard, indexed, prompt=PROMPT, seconds=2, cwd="/home/dev/orchard"):
    child = Transcript(yard.home, cwd, start=START + timedelta(seconds=seconds))
    child.prompt(prompt).reply("Fine")
    indexed()
    return find_session(child.id)


@pytest.mark.parametrize(
    ("command", "cwd"),
    [
        (f"claude -p '{PROMPT}'", "/home/dev/orchard"),
        (f'timeout 60 ~/bin/claude --model opus -p "{PROMPT}" 2>&1 | tail', "/home/dev/orchard"),
        (f"echo '{PROMPT}' | claude -p", "/home/dev/orchard"),
        (f"claude -p <<'EOF'\n{PROMPT}\nEOF", "/home/dev/orchard"),
        (f"bash -lc \"claude -p '{PROMPT}'\"", "/home/dev/orchard"),
        (f"cd ../cellar && claude -p '{PROMPT}'", "/home/dev/cellar"),
    ],
)
def test_a_matching_session_is_a_guessed_child_at_that_call(yard, indexed, command, cwd):
    parent = parent_running(yard, command)

    child = child_of(yard, indexed, cwd=cwd)

    assert child.parent == find_session(parent.id)
    assert child.parent_guessed and child.started_by_shell
    assert child.parent.entries.filter(call=child.parent_call).count() == 2


@pytest.mark.parametrize(
    "difference",
    [
        {"prompt": "Review the lexer"},
        {"seconds": -60},
        {"seconds": 600},
        {"cwd": "/home/dev/other"},
    ],
)
def test_a_session_that_differs_stays_a_root(yard, indexed, difference):
    parent_running(yard, f"claude -p '{PROMPT}'")

    assert child_of(yard, indexed, **difference).parent is None


def test_a_command_for_another_agent_adopts_nothing(yard, indexed):
    parent_running(yard, f"codex exec '{PROMPT}'")

    assert child_of(yard, indexed).parent is None


def test_a_second_possible_parent_removes_the_guess(yard, indexed):
    parent_running(yard, f"claude -p '{PROMPT}'")
    child = child_of(yard, indexed)
    assert child.parent

    parent_running(yard, f"claude -p '{PROMPT}'")
    indexed()

    assert find_session(child.id).parent is None


@pytest.mark.parametrize(
    "command", ["ls ~/.claude", "claude -p 'unclosed", "codex " + "x" * 60_000]
)
def test_other_commands_name_no_agent(command):
    assert shell_runs(command) == []


@pytest.mark.parametrize(
    ("command_line", "agent"),
    [
        (["/usr/bin/node", "--max-old-space-size=8", "/usr/bin/gemini", "-p", "hi"], "gemini-cli"),
        (["node", "/lib/@qwen-code/qwen-code/cli.js"], "qwen-code"),
        (["/lib/opencode-ai/bin/opencode.exe"], "opencode"),
        (["vim", "codex"], None),
        (["node", "/bin/codex-acp"], None),
        ([], None),
    ],
)
def test_an_agent_is_recognised_by_its_command_line(command_line, agent):
    found = recognize(command_line)

    assert (found and found[0].agent) == agent
