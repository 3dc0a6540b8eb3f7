"""Delegated and native subagents, with the real agents."""

import http.client
from pathlib import Path

import psutil
import pytest

from tests.support.real_agents import AGENTS, FURTHER_AGENTS
from tests.support.scripted import delegate, each_of
from tests.support.yard import until


@each_of(*AGENTS, *FURTHER_AGENTS)
def test_each_agent_is_a_parent_and_a_child(real):
    other = AGENTS[AGENTS.index(real.agent) - 1] if real.agent in AGENTS else real.agent
    root = real.start(delegate("SAY quince", agent=other))

    real.wait(root, "completed", timeout=120)

    child = real.session(real.child(root))
    assert "quince" in real.texts(root)[-1]
    assert (child["agent"], child["status"], child["title"]) == (other, "completed", "Helper")
    assert real.cards(root) == [[child["id"]]]
    assert child["cwd"] == real.session(root)["cwd"]
    assert real.texts(child["id"], "prompt") == ["SAY quince"]
    assert any("delegate_task" in text for text in real.texts(child["id"], "context"))
    assert real.processes() == []


@each_of(*AGENTS, *FURTHER_AGENTS)
def test_a_child_of_an_ask_session_asks_to_write_but_not_to_complete(real):
    script = 'WRITE child.txt x\nCALL complete_task {"result": "medlar"}'
    root = real.start("SAY ready", kind="chat", permissions="ask", agent="scripted")
    real.act(root, "pause")
    child = real.start(script, parent_id=root, interactive=True, permissions="allow")

    real.request(child)
    assert not (real.project / "child.txt").exists()
    real.choose(child, "allow_once")

    real.wait(child, "completed", timeout=90)
    assert (real.project / "child.txt").exists()
    assert real.session(root)["queue"][-1]["text"].endswith("medlar")


@each_of("claude-code")
def test_a_long_delegation_returns_before_the_agents_tool_timeout(real):
    gate = real.yard.home / "gate"
    script = f"RUN until [ -e {gate} ]; do sleep 0.2; done\nSAY at last"
    root = real.start(delegate(script, agent="scripted"))

    real.wait(root, "idle", timeout=120)  # after the default limits.wait_seconds
    gate.touch()

    real.wait(root, "completed")
    assert "still running" in real.texts(root, "result")[-1]
    assert real.texts(root, "notice")[-1].endswith("at last")


@pytest.mark.parametrize(
    ("real", "shown"),
    [("claude-code", "42 so far"), ("codex", "chunk2")],  # Claude Code sends only whole messages
    indirect=["real"],
)
def test_a_native_subagent_shows_live_and_is_cancelled_alone(real, shown):
    root = real.start("SUBAGENT RUN echo $((6 * 7)) so far ;; SLOW 400")
    child = real.child(root)
    until(lambda: shown in real.server.http.get(f"/sessions/{child}/").text, 60)
    assert root in real.act(child, "resume", 409)["error"]
    assert f'id="cancel-{child}"' in real.server.http.get("/").text

    assert real.act(child, "cancel")["status"] == "aborted"

    assert real.session(root)["status"] != "aborted"


@each_of("qwen-code")
def test_a_subagents_text_is_not_attributed_to_its_parent(real):
    root = real.start("SUBAGENT SLOW 24\nSAY parent")
    child = real.child(root)
    until(lambda: "chunk2" in real.server.http.get(f"/sessions/{child}/").text, 60)
    assert "Cancel its parent" in real.act(child, "cancel", 409)["error"]
    assert f'id="cancel-{child}"' not in real.server.http.get("/").text

    real.wait(root, "completed")

    assert real.texts(root) == ["parent"]


@each_of("opencode")
def test_opencodes_subagent_asks_through_its_password_protected_server(real):
    root = real.start("SUBAGENT WRITE child.txt hi", permissions="ask")

    assert "child.txt" in real.request(root)["title"]
    sockets = [each for process in real.processes() for each in process.net_connections("tcp")]
    [port] = [each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN]
    stranger = http.client.HTTPConnection("127.0.0.1", port)
    stranger.request("GET", "/session")
    assert stranger.getresponse().status == 401
    stranger.close()
    real.choose(root, "allow_once")

    assert Path(real.wait(root, "completed")["cwd"], "child.txt").read_text() == "hi\n"
