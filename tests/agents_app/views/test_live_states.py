"""What a page says about subagents and failures while it is watched."""

import pytest
from playwright.sync_api import expect

from sessions_app.core.injected_text import CONTINUE_PROMPT
from tests.support.browser import screenshot
from tests.support.real_agents import AGENTS
from tests.support.scripted import each_of
from tests.support.steering import button
from tests.support.yard import until

pytestmark = pytest.mark.browser


def watch(visit, driver, session_id):
    page = visit(driver.server, f"/sessions/{session_id}/")
    expect(page.locator("body[data-connected]")).to_be_attached()
    return page


def test_a_childs_card_stands_where_it_was_started_and_its_result_links_to_it(driver, visit):
    root = driver.start("SAY first", kind="chat", auto_switch=False)
    driver.wait(root, "idle")
    page = watch(visit, driver, root)

    child = driver.start("SAY **quince**", parent_id=root, description="Fruit", auto_switch=False)
    expect(page.locator(".report-card .prose strong")).to_have_text("quince")
    driver.act(root, "messages", text="SAY last")
    expect(page.locator(".message.reply").last).to_contain_text("last")

    for _ in ("live", "reloaded"):
        expect(page.locator(".entry:has(.subagent) .said")).to_contain_text("first")
        expect(page.locator(".subagent .status")).to_have_text("Completed")
        expect(page.locator(".report-card a")).to_have_attribute("href", f"/sessions/{child}/")
        expect(page.locator(".message.prompt")).to_have_count(2)
        page.reload()
    screenshot(page, "result-card")


def test_a_later_result_is_offered_to_a_completed_parent(driver, visit):
    root = driver.start("SAY first")
    driver.wait(root, "completed")
    child = driver.start("SAY quince", parent_id=root, auto_switch=False)
    driver.wait(root, "completed")
    driver.act(child, "messages", text="SAY medlar")
    page = watch(visit, driver, child)

    expect(page.locator("#undelivered")).to_be_visible()
    screenshot(page, "undelivered-result")
    button(page, "Deliver it").click()

    until(lambda: driver.texts(root, "notice")[-1].endswith("medlar"))
    expect(page.locator("#undelivered")).to_have_count(0)


def test_a_silent_running_session_keeps_counting_its_time(driver, visit):
    task = driver.start("RUN sleep 600")
    until(lambda: driver.texts(task, "call"))

    page = watch(visit, driver, task)
    page.clock.set_system_time(page.evaluate("Date.now()") / 1000 + 7200)

    expect(page.locator("#session-tree .branch-figures")).to_contain_text("2h 0m")


def test_a_failed_turn_says_why_and_can_be_retried(driver, visit):
    task = driver.start("FAIL 429")
    page = watch(visit, driver, task)
    expect(page.locator("#flight-failure")).to_contain_text("limiting requests (HTTP 429)")
    screenshot(page, "failed-turn")

    page.locator("#retry").click()

    assert until(lambda: driver.texts(task, "notice")) == [CONTINUE_PROMPT]
    expect(page.locator("#flight-failure")).to_have_count(0)


@each_of(*AGENTS)
def test_a_failing_provider_is_named_while_the_agent_retries(real, visit):
    task = real.start("FAIL 500")
    page = watch(visit, real, task)

    expect(page.locator("#flight-status")).to_contain_text("Retrying", timeout=90_000)

    screenshot(page, f"retrying-{real.agent}")
    assert "{" not in page.locator("#flight-status").inner_text()


@each_of("gemini-cli")
def test_a_subagent_that_is_watched_to_its_end_has_one_card(real, visit):
    task = real.start("SUBAGENT SLOW 16")
    page = watch(visit, real, task)
    expect(page.locator(".subagent .status")).to_have_text("Running", timeout=90_000)

    real.wait(task, "completed")

    expect(page.locator(".subagent .status")).to_have_text(["Completed"])


@each_of("codex", "qwen-code")
def test_a_stopped_subagent_is_cancelled_and_keeps_what_it_had_said(real, visit):
    task = real.start("SUBAGENT SLOW 400")
    child = real.child(task)
    page = watch(visit, real, child)
    expect(page.locator(".flight-reply")).to_contain_text("chunk5")

    real.act(task, "cancel")

    expect(page.locator(".message.reply")).to_contain_text("chunk0 chunk1")
    expect(page.locator(".session-line .status")).to_have_text("Cancelled")
    expect(page.locator(".flight-reply")).to_have_count(0)
    assert "0.0s" not in page.locator("#session-tree").inner_text()
    screenshot(page, f"stopped-subagent-{real.agent}")
