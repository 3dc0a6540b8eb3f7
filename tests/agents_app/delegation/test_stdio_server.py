"""`sessionyard mcp`, called by something that is no known session."""

import json
import subprocess
from itertools import count

import pytest

from tests.support.claude_store import Transcript
from tests.support.yard import COMMAND


@pytest.fixture
def mcp(yard, scripted):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([COMMAND, "mcp"], env=yard.env, cwd=scripted.project, **pipes) as process:
        ids = count()

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin)

        def request(method, **params):
            send(id=next(ids), method=method, params=params)
            return json.loads(process.stdout.readline())["result"]

        client = {"name": "test", "version": "1"}
        request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        yield request


def test_an_unknown_caller_is_told_so_and_starts_a_root_that_asks(mcp, scripted):
    task = {"description": "Greet", "prompt": "SAY hello", "agent": "scripted"}
    assert {"delegate_task", "wait_for_task"} <= {
        each["name"] for each in mcp("tools/list")["tools"]
    }
    refusal = mcp("tools/call", name="delegate_task", arguments=task)
    assert refusal["isError"] and "not running" in refusal["content"][0]["text"]
    server = scripted.serve()

    answer = mcp("tools/call", name="delegate_task", arguments=task)["content"][0]["text"]

    assert "could not tell which session" in answer and answer.endswith("hello")
    [root] = server.sessions()
    assert (root["parent_id"], root["permissions"]) == (None, "ask")
    assert root["cwd"] == str(scripted.project)
    users_own = scripted.start("SAY private")
    assert mcp("tools/call", name="wait_for_task", arguments={"session_id": users_own})["isError"]


def test_history_is_recalled_with_and_without_a_server(mcp, scripted):
    Transcript(scripted.yard.home, scripted.project).prompt("Count the pears").reply("Twelve pears")

    def search():
        return mcp("tools/call", name="search_history", arguments={"query": "twelve"})["content"][
            0
        ]["text"]

    assert "Twelve pears" in search()
    assert scripted.serve().url in search()
