import json
import os
import shutil
import subprocess
import sys

from playwright.sync_api import expect

from agents_app.terminals import status_line
from sessions_app.core import paths
from tests.support.browser import serious_violations
from tests.support.claude_store import Transcript
from tests.support.yard import until


def test_a_session_is_unread_until_opened_and_opens_at_what_is_new(yard, visit):
    server = yard.serve()
    page = visit(server)
    session = Transcript(yard.home).prompt("Count the pears")
    for number in range(40):
        session.bash(f"count {number}")
    session.reply("Twelve pears")
    expect(page.locator("#group-to-review")).to_contain_text("Twelve pears")

    page.get_by_role("link", name="Count the pears").click()
    until(lambda: not server.session(session.id)["unread"])
    page.goto("about:blank")
    session.prompt("And the plums?")
    for number in range(60):
        session.bash(f"plums {number}")
    session.reply("Nine plums")
    server.stop()
    shutil.rmtree(yard.own / "cache")
    server = yard.serve()
    until(lambda: [each["unread"] for each in server.sessions()] == [True])

    page = visit(server, server.session(session.id)["url"])
    expect(page.locator(".first-unread")).to_contain_text("And the plums?")
    expect(page.locator(".first-unread")).to_be_in_viewport()


def test_the_plan_the_rail_and_the_palette(yard, visit):
    todos = [
        {"content": "Dig", "status": "completed"},
        {"content": "Plant", "status": "in_progress"},
    ]
    planting = (
        Transcript(yard.home).prompt("Plant a tree").call("TodoWrite", {"todos": todos}).result("")
    )
    Transcript(yard.home).prompt("Water the roses").call("Bash", {"command": "water"})
    page = visit(yard.serve())
    expect(page.locator("#group-running")).to_contain_text("1 of 2 done · Plant")

    page.keyboard.press("Control+k")
    page.keyboard.type("plant tree")
    page.keyboard.press("Enter")

    expect(page.locator("#pinned-plan")).to_contain_text("1 of 2 done")
    expect(page.locator(".rail")).to_contain_text("Water the roses")
    planting.call("TodoWrite", {"todos": [each | {"status": "completed"} for each in todos]})
    expect(page.locator("#pinned-plan")).to_contain_text("2 of 2 done")
    page.keyboard.press("Control+k")
    page.keyboard.type("rename")
    expect(page.locator("#palette li").first).to_contain_text("Rename")
    assert serious_violations(page) == []
    page.keyboard.press("Enter")
    expect(page.locator("#dialog dialog")).to_be_visible()


def test_a_limit_and_a_quota_are_known_only_once_the_agent_reports_them(yard):
    session = Transcript(yard.home).prompt("Hello").reply("Hi")
    session.pid_file(os.getpid(), "idle")
    server = yard.serve()
    [shown] = until(server.sessions)
    assert (shown["context_tokens"], shown["context_limit"]) == (130, None)
    assert server.get("/api/quota")["quotas"] == []

    given = {
        "session_id": session.id,
        "context_window": {"context_window_size": 200_000, "used_percentage": 1},
        "rate_limits": {"five_hour": {"used_percentage": 83, "resets_at": 4_000_000_000}},
    }
    command = [
        sys.executable,
        "-I",
        "-S",
        status_line.__file__,
        paths.limit_reports(),
        "claude-code",
    ]
    printed = subprocess.check_output(command, input=json.dumps(given), text=True)

    assert printed == "context 1% | 5 h 83%\n"
    until(lambda: server.session(session.id)["context_limit"] == 200_000)
    [quota] = server.get("/api/quota")["quotas"]
    assert (quota["window_minutes"], quota["used_percent"]) == (300, 83)
