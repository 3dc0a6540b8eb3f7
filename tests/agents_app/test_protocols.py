"""What ACP and MCP ask of their parties, beyond what a plain turn shows."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from agents_app.acp import choices, requests
from agents_app.acp.tool_calls import text_of
from agents_app.runtime.updates import usage_of
from tests.support.scripted import COMMAND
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


def test_an_unknown_tool_is_a_protocol_error_and_a_typo_in_the_config_is_none(driver, caller):
    _, send = caller
    driver.configure("[limits]\nworking_sesions = 1")

    error = send("tools/call", {"name": "poem"}, id=1).json()["error"]

    assert error["code"] == -32602 and "delegate_task" in error["message"]
    driver.configure("")


def test_an_agents_notice_is_shown_until_the_next_turn_and_is_no_entry(driver):
    chat = driver.start("NOTICE The quota is low\nSAY one", kind="chat")
    driver.wait(chat, "idle")

    def shown():
        return "</b> The quota is low" in driver.server.http.get(f"/sessions/{chat}/").text

    assert shown()
    assert [each["kind"] for each in driver.server.messages(chat)] == ["prompt", "reply"]
    driver.act(chat, "messages", text="SAY two")
    until(lambda: driver.texts(chat) == ["one", "two"])
    assert not shown()


def test_a_log_line_with_an_id_answers_no_request(driver):
    command = [
        "sh",
        "-c",
        """read a; echo '{"id": 0}'; { echo "$a"; cat; } | "$@" """,
        "-",
        *COMMAND,
    ]
    driver.configure(f"[agents.chatty]\ncommand = {json.dumps(command)}")

    task = driver.start(
        "ECHO", agent="chatty", images=[{"media_type": "image/png", "data": "AA=="}]
    )

    driver.wait(task, "completed")
    assert driver.texts(task) == ["ECHO with 1 images: ECHO"]  # its capabilities were heard


def test_config_options_supersede_modes():
    opened = {
        "modes": {"currentModeId": "old", "availableModes": [{"id": "old", "name": "Old"}]},
        "configOptions": [
            {"id": "fast", "category": "mode", "type": "boolean", "currentValue": False},
            {
                "id": "style",
                "category": "mode",
                "currentValue": "new",
                "options": [{"group": "all", "options": [{"value": "new", "name": "New"}]}],
            },
        ],
    }
    assert choices.modes(opened).request("s", "new") == (
        "session/set_config_option",
        {"sessionId": "s", "configId": "style", "value": "new"},
    )


def test_a_form_keeps_its_defaults_and_other_modes_are_refused():
    fields = {"sure": {"type": "boolean", "default": False}, "name": {"type": "string"}}
    request = requests.form_request({"message": "Well?", "requestedSchema": {"properties": fields}})
    assert [each.default for each in request.questions] == [["false"], []]
    with pytest.raises(ValueError, match="only forms"):
        requests.form_request({"mode": "url", "message": "Log in", "url": "https://example.test"})


def test_an_embedded_resource_gives_its_text():
    assert text_of({"type": "resource", "resource": {"uri": "file:///a", "text": "hi"}}) == "hi"


@pytest.mark.parametrize(
    ("reported", "output"),
    [
        ({"inputTokens": 800, "totalTokens": 1050}, 50),
        ({"inputTokens": 1000, "totalTokens": 1050}, 50),
        ({"inputTokens": 800, "thoughtTokens": 30, "totalTokens": 1050}, 50),
        ({"inputTokens": 800, "thoughtTokens": 300, "totalTokens": 1350}, 350),
        ({"inputTokens": 1000, "thoughtTokens": 300, "totalTokens": 1350}, 350),
        ({"inputTokens": 800}, 50),
    ],
)
def test_cached_and_thought_tokens_count_once_however_an_agent_reports_them(reported, output):
    usage = usage_of({"usage": reported | {"cachedReadTokens": 200, "outputTokens": 50}})

    assert (usage.input, usage.cache_read, usage.output) == (800, 200, output)
