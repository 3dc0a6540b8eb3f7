"""Agents that crash, hang, or send more than the conversation."""

import json

from tests.support.scripted import COMMAND
from tests.support.yard import until


def test_a_notice_is_shown_outside_the_transcript_until_the_next_turn(driver):
    chat = driver.start("NOTICE The quota is low\nSAY one", kind="chat")
    driver.wait(chat, "idle")

    def shown():
        return "</b> The quota is low" in driver.server.http.get(f"/sessions/{chat}/").text

    assert shown()
    assert [each["kind"] for each in driver.server.messages(chat)] == ["prompt", "reply"]
    driver.act(chat, "messages", text="SAY two")
    until(lambda: driver.texts(chat) == ["one", "two"])
    assert not shown()


def test_a_log_line_with_an_id_is_not_mistaken_for_a_response(driver):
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


def test_a_faulty_agent_ends_only_its_own_session_and_shows_why(driver):
    driver.configure("""
        [agents.mute]
        command = ["sh", "-c", "echo warming up >&2; sleep 600"]
        [agents.flood]
        command = ["yes"]
        [limits]
        start_seconds = 5
    """)
    healthy = driver.start("ASK go")
    faults = {
        driver.start("SAY half\nCRASH"): ("exited with status 3", "scripted crash"),
        driver.start("GARBAGE"): ("something other than ACP", "scripted garbage"),
        driver.start("SAY hi", agent="flood"): ("something other than ACP", "[stdout] y"),
        driver.start("FAIL -32603"): ("scripted failure", ""),
        driver.start("SAY hi", agent="mute"): ("did not answer `initialize`", "warming up"),
    }

    for task, (evidence, stderr) in faults.items():
        session = driver.wait(task, "aborted")
        assert session["reason"] == "error"
        assert evidence in session["evidence"] and stderr in session["stderr"]
        assert driver.texts(task, "error") == [session["evidence"]]
    driver.choose(healthy, "reject_once")
    driver.wait(healthy, "completed")
    assert driver.processes() == []
