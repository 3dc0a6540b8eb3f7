"""The stores that the real Claude Code and OpenCode write, read while they run."""

import shutil

import pytest

from tests.support.yard import until


def test_claude_codes_saved_output_is_searchable_beyond_its_preview(real_agents, yard):
    prompt = "RUN seq 100001 140000\nSAY Counted."
    real_agents.run_cli("claude-code", prompt, "--allowedTools", "Bash")

    assert list(yard.home.glob(".claude/projects/*/*/tool-results/*"))
    [session] = yard.json("session", "list")
    assert [hit["session_id"] for hit in yard.json("search", "123456")] == [session["id"]]
    shown = yard.json("session", "show", session["id"])["messages"]
    assert [each["kind"] for each in shown] == ["prompt", "call", "result", "reply"]


def test_claude_codes_pid_file_tells_when_it_runs_and_when_it_was_killed(real_agents, yard):
    server = yard.serve()
    process = real_agents.start_cli("claude-code", "SLOW 600")

    until(lambda: [each for each in server.sessions() if "alive" in each["evidence"]], 90)
    assert server.sessions()[0]["activity"] == "working"
    real_agents.stop()

    assert process.returncode
    until(lambda: server.sessions()[0]["reason"] == "interrupted")


@pytest.mark.parametrize("agent", ["claude-code", "opencode"])
def test_live_indexing_of_a_tree_matches_a_fresh_index(agent, real_agents, yard):
    def tree(sessions):
        numbers = ("depth", "title", "status", "tool_calls", "input_tokens", "output_tokens")
        return {each["id"]: [each[name] for name in numbers] for each in sessions}

    server = yard.serve()
    real_agents.run_cli(agent, "SUBAGENT SAY Child done.")
    until(lambda: [each["status"] for each in server.sessions()] == ["completed"] * 2)
    followed = server.sessions()
    texts = [[each["text"] for each in server.messages(session["id"])] for session in followed]
    server.stop()

    shutil.rmtree(yard.own)

    assert tree(yard.json("session", "list")) == tree(followed)
    assert sorted(session["depth"] for session in followed) == [0, 1]
    shown = [yard.json("session", "show", session["id"])["messages"] for session in followed]
    assert [[each["text"] for each in messages] for messages in shown] == texts
