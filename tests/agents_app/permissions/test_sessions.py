"""A session's permissions over its life, with the scripted agent."""

import json
import sys

from tests.support.scripted import delegate
from tests.support.yard import until

# It offers "always" as the only way to allow, and then waits for the answer.
ONLY_ALWAYS = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    message = {"id": asked.get("id"), "result": {"sessionId": "s"}}
    if asked.get("method") == "session/prompt":
        options = [{"optionId": "a", "kind": "allow_always", "name": "Always"}]
        params = {"sessionId": "s", "toolCall": {"title": "Edit"}, "options": options}
        message = {"id": "p", "method": "session/request_permission", "params": params}
    if "method" in asked and "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
"""


def change(driver, session_id, permissions):
    address = f"/sessions/{session_id}/permissions/"
    return driver.server.http.post(address, data={"permissions": permissions})


def test_a_request_with_allow_does_not_switch_an_ask_chat_but_its_page_does(driver):
    chat = driver.start("SAY hi", kind="chat", permissions="ask")

    assert driver.start("RUN touch unasked", kind="chat", permissions="allow") == chat
    assert driver.choose(chat, "reject_once")["permissions"] == "ask"
    assert "Ask me" in driver.server.http.get(f"/sessions/{chat}/").text

    assert change(driver, chat, "allow").status_code == 204
    driver.act(chat, "messages", text="RUN touch allowed")
    until((driver.project / "allowed").exists)
    assert not (driver.project / "unasked").exists()


def test_a_request_with_ask_to_an_allow_chat_asks_for_that_turn_alone(driver):
    chat = driver.start("SAY hi", kind="chat")

    driver.start("RUN touch unasked", kind="chat", permissions="ask")
    driver.act(chat, "messages", text="RUN touch allowed")

    assert driver.choose(chat, "reject_once")["permissions"] == "allow"
    until((driver.project / "allowed").exists)
    assert not (driver.project / "unasked").exists()


def test_narrowing_a_parent_narrows_its_open_and_its_resumed_children(driver):
    root = driver.start("SAY hi", kind="chat")
    ended = driver.start("SAY hi", parent_id=root)
    driver.wait(ended, "completed")
    waiting = driver.start("SAY hi", parent_id=root, interactive=True)

    change(driver, root, "ask")

    for child in (ended, waiting):
        driver.act(child, "messages", text="RUN touch made")
        assert driver.request(child)["command"] == "touch made"
    assert change(driver, waiting, "allow").status_code == 409


def test_a_child_asks_after_its_parent_has_switched_to_an_unknown_mode(driver):
    root = driver.start("MODE cautious\n" + delegate("RUN touch made", agent="minimal"))

    assert driver.request(driver.child(root))["command"] == "touch made"


def test_an_agent_that_widens_its_mode_and_cannot_be_switched_back_is_stopped(driver):
    task = driver.start("MODE reckless\nSLOW 200", permissions="ask")

    driver.wait(task, "aborted")

    assert "without your approval" in driver.server.http.get(f"/sessions/{task}/").text


def test_allow_always_is_never_chosen_automatically(driver):
    driver.configure(
        f"[agents.always]\ncommand = {json.dumps([sys.executable, '-c', ONLY_ALWAYS])}"
    )

    request = driver.request(driver.start("Go", agent="always"))

    assert [option["kind"] for option in request["options"]] == ["allow_always"]
