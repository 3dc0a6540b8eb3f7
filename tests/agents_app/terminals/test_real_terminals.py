"""The real programs in tmux. Starting one takes seconds, so each test plays several scenes."""

import asyncio
import json
import signal
import time

import psutil
import pytest

from agents_app.profiles import screens
from agents_app.terminals.keys import KeysChannel
from agents_app.terminals.tmux import Pane
from sessions_app.journal.schema import UserRequest
from tests.support.real_agents import AGENTS
from tests.support.scripted import delegate, each_of
from tests.support.terminals import prepare_opencode
from tests.support.yard import until

# What its permission dialog shows, and the key that allows once.
DIALOG = {
    "claude-code": ("1. Yes", "1"),
    "qwen-code": ("1. Yes", "1"),
    "gemini-cli": ("1. Allow once", "1"),
    "codex": ("1. Yes", "y"),
    "opencode": ("Allow once", "Enter"),
}


def run(driver, command):
    """The prompt with which the agent asks to run a command. Codex asks to leave its sandbox."""
    return f"{'ESCALATE' if driver.agent == 'codex' else 'RUN'} {command}"


def allow_in_terminal(driver, terminal):
    shown, key = DIALOG[driver.agent]
    terminal.shows(shown)
    time.sleep(1)  # a dialog ignores keys at first, against stray typing
    terminal.press(key)


def blocked_on(driver, command):
    """The id of the session that asks to run this command."""

    def asking():
        return [
            session["id"]
            for session in driver.server.sessions()
            if any(command in request["command"] for request in session["pending_permissions"])
        ]

    [session_id] = until(asking, 60)
    return session_id


def wait_until_idle(driver, session_id):
    until(lambda: driver.session(session_id)["activity"] == "idle", 60)


@pytest.mark.every_agent
@each_of(*AGENTS)
def test_a_terminal_session_is_answered_messaged_and_cancelled(connected, tmux):
    driver, repository = connected, connected.project
    terminal = tmux.start(driver.agent)

    # Allowed from the API.
    terminal.say(run(driver, "touch allowed"))
    session_id = blocked_on(driver, "touch allowed")
    assert driver.session(session_id)["activity"] == "needs_you"
    driver.choose(session_id, "allow_once")
    until((repository / "allowed").exists)
    wait_until_idle(driver, session_id)

    # A message reaches it while it is idle; its edit is shown as a diff, and denied.
    driver.act(session_id, "messages", text="WRITE denied.txt hello")
    [change] = driver.request(session_id)["changes"]
    assert change["path"].endswith("denied.txt") and "hello" in json.dumps(change)
    driver.choose(session_id, "reject_once")
    wait_until_idle(driver, session_id)
    assert not (repository / "denied.txt").exists()

    # Answered in the terminal: the request clears while the command still runs.
    driver.act(session_id, "messages", text=run(driver, "touch began; sleep 600"))
    request = driver.request(session_id)
    allow_in_terminal(driver, terminal)
    until((repository / "began").exists)
    until(lambda: driver.session(session_id)["activity"] == "working")
    option_id = request["options"][0]["id"]
    driver.act(session_id, f"permissions/{request['id']}", 409, option_id=option_id)

    # Cancel stops the turn, holds the queue, and leaves the program open.
    assert len(driver.act(session_id, "messages", text=run(driver, "touch queued"))["queue"]) == 1
    driver.act(session_id, "cancel")
    wait_until_idle(driver, session_id)
    if driver.agent != "codex":  # its own Escape leaves a command running in the background too
        until(lambda: not driver.processes("sleep"))
    assert terminal.is_open and "touch queued" not in terminal.screen()
    driver.act(session_id, "resume")
    assert blocked_on(driver, "touch queued") == session_id

    # With the server killed, the terminal's dialog still works. The next server shows the request.
    driver.server.stop(signal.SIGKILL)
    terminal.shows(DIALOG[driver.agent][0])
    driver.serve()
    assert blocked_on(driver, "touch queued") == session_id
    driver.act(session_id, "messages", text="SAY after the turn")
    allow_in_terminal(driver, terminal)
    until((repository / "queued").exists)
    until(lambda: "after the turn" in driver.texts(session_id), 60)

    driver.act(session_id, "show-in-terminal")
    assert tmux.run("display", "-p", "#{pane_id}") == terminal.pane

    # It delegates, and its child asks.
    task = delegate("RUN touch delegated\nSAY handed back", agent="scripted")
    driver.act(session_id, "messages", text=task)
    until(lambda: driver.session(session_id)["children"] or allow_any(driver, session_id), 60)
    child = driver.child(session_id)
    assert driver.session(child)["permissions"] == "ask"
    driver.choose(child, "allow_once")
    until(lambda: any("handed back" in text for text in driver.texts(session_id)), 60)

    # Another session in the same directory gets its own answer, and no other's.
    wait_until_idle(driver, session_id)
    driver.act(session_id, "messages", text=run(driver, "touch first"))
    tmux.start(driver.agent).say(run(driver, "touch second"))
    assert blocked_on(driver, "touch first") == session_id
    driver.choose(blocked_on(driver, "touch second"), "allow_once")
    until((repository / "second").exists)
    assert not (repository / "first").exists()
    assert driver.session(session_id)["activity"] == "needs_you"

    driver.act(session_id, "end-program", 409)
    if driver.agent == "codex":
        refusal = driver.act(session_id, "end-program", 409, force=True)
        assert "serves other sessions" in refusal["error"]
    else:
        driver.act(session_id, "end-program", force=True)
        until(lambda: not terminal.is_open)
        until(lambda: driver.session(session_id)["status"] != "active")


def allow_any(driver, session_id):
    for request in driver.session(session_id)["pending_permissions"]:
        option = next(each["id"] for each in request["options"] if each["kind"] == "allow_once")
        driver.act(session_id, f"permissions/{request['id']}", option_id=option)


@each_of("opencode", "gemini-cli")
def test_without_connect_a_waiting_session_has_a_guessed_process(real, tmux):
    prepare_opencode(real.yard.home)
    server, terminal = real.serve(), tmux.start(real.agent)
    terminal.say("RUN touch waiting")
    terminal.shows(DIALOG[real.agent][0])

    [session] = until(lambda: [each for each in server.sessions() if "guess" in each["evidence"]])

    assert session["status"] == "active"
    assert "probably has" in real.act(session["id"], "messages", 409, text="SAY no")["error"]
    assert "for certain" in real.act(session["id"], "cancel", 409, force=True)["error"]
    tmux.run("kill-pane", "-t", terminal.pane)
    until(lambda: real.session(session["id"])["status"] == "aborted", 15)


@each_of("opencode")
def test_opencode_has_its_question_answered(connected, tmux):
    fruits = [{"label": name, "description": f"A {name}"} for name in ("Quince", "Medlar")]
    question = {"question": "Which?", "header": "Fruit", "options": fruits}
    terminal = tmux.start(connected.agent)
    terminal.say("SAY ready")
    [session] = until(connected.server.sessions)
    wait_until_idle(connected, session["id"])

    text = f"CALL question {json.dumps({'questions': [question]})}"
    connected.act(session["id"], "messages", text=text)
    connected.choose(session["id"], "allow_once", answers={"0": "Medlar"})

    until(lambda: any('"Medlar"' in text for text in connected.texts(session["id"])))


@each_of("claude-code")
def test_claude_code_is_answered_and_messaged_without_tmux(connected, tmux):
    driver = connected
    terminal = tmux.start(driver.agent, in_tmux=False)
    fruits = [{"label": name, "description": f"A {name}"} for name in ("Quince", "Medlar")]
    question = {"question": "Which?", "header": "Fruit", "options": fruits, "multiSelect": False}

    terminal.say("RUN touch allowed")
    session_id = blocked_on(driver, "touch allowed")
    terminal.shows(DIALOG[driver.agent][0])
    driver.choose(session_id, "allow_once")
    until((driver.project / "allowed").exists)
    wait_until_idle(driver, session_id)

    terminal.say(f"CALL AskUserQuestion {json.dumps({'questions': [question]})}")
    driver.choose(session_id, "allow_once", answers={"0": "Medlar"})
    until(lambda: any("Medlar" in text for text in driver.texts(session_id)))
    wait_until_idle(driver, session_id)

    driver.act(session_id, "messages", text="SAY woken")
    until(lambda: "woken" in driver.texts(session_id), 60)


@each_of("claude-code", "opencode")
def test_a_subagents_request_shows_on_both_sides_and_is_answered(connected, tmux):
    terminal = tmux.start(connected.agent)
    terminal.say("SUBAGENT RUN touch by-subagent")
    session_id = blocked_on(connected, "touch by-subagent")
    terminal.shows(DIALOG[connected.agent][0])

    connected.choose(session_id, "allow_once")

    until((connected.project / "by-subagent").exists)


@each_of("claude-code")
def test_an_answer_at_the_moment_that_its_dialog_appears_is_taken(real, tmux):
    terminal = tmux.start(real.agent)
    process = psutil.Process(int(tmux.run("display", "-p", "-t", terminal.pane, "#{pane_pid}")))
    keys = KeysChannel(Pane.of(process), screens.CLAUDE_CODE, lambda: asyncio.sleep(0))
    request = UserRequest(id="1", title="", command="touch at-once", options=[])

    async def answer_at_once():
        while not await keys.dialog():
            pass
        await keys.answer(request, lambda: [request], allow=True)

    terminal.say("RUN touch at-once")
    asyncio.run(asyncio.wait_for(answer_at_once(), 60))

    until((real.project / "at-once").exists)


@each_of("gemini-cli")
def test_without_tmux_a_request_names_the_terminal_and_cannot_be_answered(connected, tmux):
    driver = connected
    terminal = tmux.start(driver.agent, in_tmux=False)
    terminal.say("RUN touch waiting")
    session_id = blocked_on(driver, "touch waiting")
    request = driver.request(session_id)

    refusal = driver.act(session_id, f"permissions/{request['id']}", 409, option_id="allow")

    assert request["options"] == [] and "only in the agent's terminal" in refusal["error"]
    tty = tmux.run("display", "-p", "-t", terminal.pane, "#{pane_tty}").removeprefix("/dev/")
    assert f"Answer in terminal {tty}" in " ".join(driver.server.http.get("/").text.split())
    assert "two writers" in driver.act(session_id, "messages", 409, text="SAY no")["error"]
    terminal.shows(DIALOG[driver.agent][0])
    terminal.press("Escape")
    wait_until_idle(driver, session_id)
