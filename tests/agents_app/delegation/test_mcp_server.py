"""The MCP server's transports, credentials, cancellation and errors."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.scripted import delegate
from tests.support.yard import until


@pytest.fixture
def caller(driver):
    """A session in mid-turn, and a function that sends MCP messages in its name."""
    session = driver.start("SERVER\nASK go")
    driver.request(session)
    driver.wait_for_chunk(session, "Bearer")
    entry = json.loads(driver.streamed(session))
    headers = {each["name"]: each["value"] for each in entry["headers"]}
    headers["Accept"] = "application/json, text/event-stream"

    def send(method, params, **fields):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **fields}
        return httpx.post(entry["url"], json=message, headers=headers, trust_env=False, timeout=60)

    return session, send


def test_the_result_of_a_cancelled_call_comes_as_a_message(driver, caller):
    root, send = caller
    arguments = {"description": "Helper", "prompt": "ASK plum"}
    with ThreadPoolExecutor() as threads:
        call = {"name": "delegate_task", "arguments": arguments}
        answer = threads.submit(send, "tools/call", call, id=7)
        child = driver.child(root)
        driver.request(child)

        assert send("notifications/cancelled", {"requestId": 7}).status_code == 202

        assert answer.result().json()["result"]["isError"]
    driver.choose(child, "allow_once", answers={"choice": "plum"})
    [message] = until(lambda: driver.session(root)["queue"])
    assert message["text"].endswith("ANSWER plum")


def test_an_unknown_tool_is_a_protocol_error(caller):
    _, send = caller

    error = send("tools/call", {"name": "poem"}, id=1).json()["error"]

    assert error["code"] == -32602 and "delegate_task" in error["message"]


def test_tools_are_still_listed_while_the_config_is_invalid(driver, caller):
    _, send = caller
    driver.configure("[limits]\nworking_sesions = 1")

    tools = send("tools/list", {}, id=1).json()["result"]["tools"]

    assert "delegate_task" in [tool["name"] for tool in tools]
    driver.configure("")


def test_a_session_cannot_wait_for_another_sessions_child(driver):
    stranger = driver.start(delegate("ASK go"))
    strangers_child = driver.child(stranger)
    driver.request(strangers_child)
    caller = driver.start(f'CALL wait_for_task {{"session_id": "{strangers_child}"}}')

    driver.wait(caller, "completed")
    assert "not a subagent of yours" in driver.texts(caller)[0]


def test_the_tools_need_a_sessions_credential_and_not_the_users_token(driver):
    listing = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    assert driver.server.http.post("/mcp", content=listing).status_code == 401
    assert httpx.post(f"{driver.server.url}/mcp", trust_env=False).status_code == 401


def test_an_agent_without_mcp_over_http_delegates_over_stdio(driver):
    root = driver.start(delegate("SAY fig"), agent="minimal")

    driver.wait(root, "completed")
    assert driver.texts(root) == ["DONE fig"]
