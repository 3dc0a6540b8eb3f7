import json
import re
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot
from tests.support.scripted import Driver, delegate
from tests.support.steering import button, say, shown_session, start_from_form
from tests.support.yard import until

pytestmark = pytest.mark.browser

AGENT_MS = 90_000


@pytest.fixture
def driver(yard, real_agents):
    return Driver(yard, real_agents.repository)


def shows(page, text):
    expect(page.locator(".session-body")).to_contain_text(text, timeout=AGENT_MS)


def follows(page, server, parent):
    expect(page.locator("#session")).to_have_attribute("data-parent-id", parent, timeout=AGENT_MS)
    return server.session(shown_session(page))


@pytest.mark.parametrize("agent", ["claude-code", "opencode"])
def test_browse_watch_cancel_resume_and_export(driver, real_agents, visit, agent):
    real_agents.run_cli("claude-code", "Tidy the imports\nSAY The imports are tidy.")
    real_agents.run_cli("opencode", "Explain the cache\nSAY It is kept in memory.")
    server = driver.serve()
    page = visit(server, "/sessions/")
    earlier = until(lambda: len(found := server.sessions()) == 2 and found)
    assert {session["agent"] for session in earlier} == {"claude-code", "opencode"}
    for session, reply in zip(earlier, ("kept in memory", "imports are tidy"), strict=True):
        page.goto("/sessions/")
        page.locator(f'main a[href="{session["url"]}"]').first.click()
        shows(page, reply)

    prompt = "Survey the code\nSAY Asking a subagent.\nSUBAGENT RUN echo surveying ;; SLOW 900"
    root = start_from_form(page, agent, real_agents.repository, prompt, "Allow everything")
    [child] = until(lambda: server.session(root)["children"], 90)
    page.locator(f'main a[href="/sessions/{child}/"]').first.wait_for()
    screenshot(page, f"loop-{agent}-parent")
    below = visit(server, f"/sessions/{child}/")
    expect(below.locator(".entry.call")).to_contain_text("echo surveying", timeout=AGENT_MS)
    expect(below.locator("#session-heading [data-status=active]").first).to_be_visible()
    screenshot(below, f"loop-{agent}-child")

    button(page, "Cancel").click()
    expect(page.locator("#flight-outcome")).to_contain_text("Cancelled")
    expect(below.locator("#session-heading [data-status=aborted]").first).to_be_visible()
    screenshot(page, f"loop-{agent}-cancelled")
    kinds = [message["kind"] for message in server.messages(root)]
    assert kinds.index("reply") < kinds.index("call")

    say(page, "RECALL")
    shows(page, re.compile(r"RECALLED:.*Asking a subagent"))
    driver.wait(root, "completed")
    expect(page.locator(".lifecycle b")).to_have_text(
        ["Started", "Cancelled", "Resumed", "Completed"]
    )
    screenshot(page, f"loop-{agent}-resumed")

    with page.expect_download() as download:
        page.get_by_role("link", name="Export").first.click()
    with zipfile.ZipFile(download.value.path()) as bundle:
        for session_id in (root, child):
            for name in ("PR_SUMMARY.md", "RECEIPT.json", "REPLAY.jsonl"):
                assert bundle.read(f"{session_id}/{name}")


def test_a_session_from_the_terminal_is_resumed_from_its_page(driver, real_agents, visit):
    real_agents.run_cli("claude-code", "SAY The word is quince.")
    server = driver.serve()
    [session] = until(server.sessions)
    page = visit(server, driver.wait(session["id"], "completed")["url"])
    button(page, "Resume").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"claude --resume {session['native_id']}")
    dialog.get_by_role("textbox").fill("RECALL")
    screenshot(page, "resume")
    button(dialog, "Resume").click()
    shows(page, "RECALLED: SAY The word is quince.")
    assert len(server.sessions()) == 1


def test_claude_code_delegates_to_opencode_which_delegates_to_codex(driver, real_agents, visit):
    server = driver.serve()
    page = visit(server)
    repository = real_agents.repository
    root = start_from_form(page, "claude-code", repository, "SAY ready", "Chat", "Allow everything")
    driver.wait(root, "idle")

    to_opencode = {"agent": "opencode", "interactive": True, "prompt": "SAY At your service."}
    say(page, delegate(description="Review the plan", **to_opencode))
    middle = follows(page, server, root)
    assert middle["agent"] == "opencode"
    driver.wait(middle["id"], "idle")
    say(page, "Are you there?\nRECALL")
    shows(page, "RECALLED: SAY At your service.")
    screenshot(page, "delegation-middle")

    counting = "SLOW 20\nSAY The count is 42."
    say(page, delegate(description="Count the files", agent="codex", prompt=counting))
    leaf = follows(page, server, middle["id"])
    assert (leaf["agent"], leaf["depth"]) == ("codex", 2)
    shows(page, "chunk3")
    screenshot(page, "delegation-leaf")

    assert follows(page, server, root)["id"] == middle["id"]
    shows(page, re.compile(r"DONE .*chunk19\s+The count is 42"))
    driver.wait(middle["id"], "idle")
    say(page, 'CALL complete_task {"result": "The plan holds for all 42."}')
    page.wait_for_url(f"**/{root}/", timeout=AGENT_MS)
    shows(page, "The plan holds for all 42.")
    driver.wait(root, "idle")
    screenshot(page, "delegation-root")
    assert [server.session(each["id"])["status"] for each in (middle, leaf)] == ["completed"] * 2


def test_a_running_terminal_session_is_forked_and_ended(driver, real_agents, visit):
    server = driver.serve()
    process = real_agents.start_cli("claude-code", "SAY The word is medlar.\nSLOW 900")
    [session] = until(lambda: [s for s in server.sessions() if str(process.pid) in s["evidence"]])
    page = visit(server, session["url"])
    dialog = page.get_by_role("dialog")
    say(page, "RECALL")
    button(dialog, "Fork").click()
    shows(page, "RECALLED: SAY The word is medlar.")
    assert shown_session(page) != session["id"]
    assert process.poll() is None

    page.goto(session["url"])
    button(page, "End program").click()
    button(dialog, "End program").click()
    expect(page.locator("#toasts")).to_contain_text(f"{process.pid} has exited")
    driver.wait(session["id"], "aborted")


def test_claude_codes_question_and_plan_are_answered_from_now(driver, real_agents, visit):
    fruits = [{"label": name, "description": f"A {name}"} for name in ("Quince", "Medlar")]
    question = {"question": "Which?", "header": "Fruit", "options": fruits, "multiSelect": False}
    script = [
        f"CALL AskUserQuestion {json.dumps({'questions': [question]})}",
        "CALL ExitPlanMode {}",
    ]
    task = driver.start("\n".join(script), agent="claude-code", permissions="ask", mode="plan")
    page = visit(driver.server)
    dialog = page.get_by_role("dialog")
    button(page, "Answer").click(timeout=AGENT_MS)
    dialog.get_by_role("radio", name="Medlar").check()
    screenshot(page, "claude-question")
    # Claude Code tells its model where to write the plan, and shows what is in that file.
    plan = Path(re.search(r"/[\w/.-]+/plans/[\w-]+\.md", str(real_agents.model.requests))[0])
    plan.parent.mkdir(exist_ok=True)
    plan.write_text("Plant **one** tree.")
    dialog.locator(".primary").click()
    button(page, "Review the plan").click()
    expect(dialog.locator("strong")).to_have_text("one")
    screenshot(page, "claude-plan")
    dialog.locator(".primary").click()
    driver.wait(task, "completed")
    assert "Medlar" in driver.texts(task, "result")[0]
