"""What an open page does while agents write."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, serious_violations
from tests.support.claude_store import Transcript
from tests.support.yard import until

pytestmark = pytest.mark.browser


def test_live_updates_keep_the_page_state(yard, open_session):
    session = Transcript(yard.home).prompt("Harvest the apples").call("Bash", {"command": "pick"})
    page = open_session(session)
    page.get_by_text("pick", exact=True).first.click()
    page.get_by_label("Search this session").fill("half typ")
    page.locator(".prompt p").select_text()

    session.result("nine apples")
    child = session.subagent("Count them", description="Count the crates")
    expect(page.get_by_text("nine apples")).to_be_visible()
    expect(page.locator("#session-tree")).to_contain_text("Count the crates")
    expect(page.locator(".subagent")).to_contain_text("Running")
    expect(page.locator(".lane")).to_have_count(2)
    screenshot(page, "session-live")
    session.hand_back(child.reply("Three crates"), "Three crates").reply("All in.")
    expect(page.locator(".subagent")).to_contain_text("Completed")
    expect(page.locator(".reply")).to_contain_text("All in.")

    assert page.evaluate("getSelection().toString().trim()") == "Harvest the apples"
    expect(page.get_by_label("Search this session")).to_have_value("half typ")
    expect(page.locator(".entry")).to_have_count(4)


def test_focused_element_is_updated(yard, open_session):
    session = Transcript(yard.home).prompt("Harvest").call("Bash", {"command": "pick"})
    page = open_session(session)
    page.locator(".entry summary").click()
    session.result("Exit code 3\nno ladder", failed=True)
    expect(page.get_by_text("no ladder")).to_be_visible()
    expect(page.locator("summary:focus")).to_contain_text("exit 3")

    page.get_by_role("link", name="Now").click()
    page.locator(".row-title").focus()
    session.title("Find a ladder")
    expect(page.locator(".row-title:focus")).to_have_text("Find a ladder")


def test_the_tail_is_followed_only_from_the_bottom(yard, open_session):
    session = Transcript(yard.home)
    for turn in range(30):
        session.prompt(f"Step {turn}").reply("Done")
    page = open_session(session.prompt("Go on"))
    session.reply("First news")
    expect(page.get_by_text("First news")).to_be_in_viewport()

    page.keyboard.press("g")
    session.prompt("Again").reply("Second news")
    expect(page.locator("#new-entries")).to_have_text("↓ 2 new")
    expect(page.get_by_text("Second news")).not_to_be_in_viewport()
    page.locator("#new-entries").click()
    expect(page.get_by_text("Second news")).to_be_in_viewport()


def test_a_page_catches_up_after_the_server_was_down(yard, open_session, console_errors):
    session = Transcript(yard.home).prompt("Count").reply("Number 1")
    page = open_session(session)
    session.reply("Number 2")
    expect(page.locator(".reply")).to_have_count(2)
    [server] = yard.servers
    server.stop()
    expect(page.get_by_text("Connection lost")).to_be_visible()

    session.reply("Number 3")
    yard.serve(port=server.url.rpartition(":")[2])
    expect(page.get_by_text("Connection lost")).to_be_hidden()
    session.reply("Number 4")
    expect(page.locator(".reply p")).to_have_text([f"Number {n}" for n in range(1, 5)])
    # The service worker reports a request that the stopped server dropped as ERR_FAILED.
    dropped = ("ERR_CONNECTION", "ERR_FAILED")
    console_errors[:] = [e for e in console_errors if not any(code in e for code in dropped)]


def test_a_rewind_folds_the_abandoned_branch_in_place(yard, open_session):
    session = Transcript(yard.home).prompt("Plant").reply("Planted")
    fork = session.last_uuid
    page = open_session(session.prompt("Pears").reply("No pears"))
    session.last_uuid = fork
    session.prompt("Plums").reply("Plums it is")
    expect(page.get_by_text("Plums it is")).to_be_visible()
    expect(page.get_by_text("No pears")).to_be_hidden()
    page.get_by_text("Abandoned branch").click()
    expect(page.get_by_text("No pears")).to_be_visible()


def test_now_fills_live_and_holds_still_under_the_pointer(yard, visit):
    page = visit(yard.serve())
    expect(page.get_by_text("No sessions yet")).to_be_visible()
    screenshot(page, "first-run")
    assert serious_violations(page) == []
    first = Transcript(yard.home).prompt("Harvest")
    first.subagent("Count", description="Count the crates")
    expect(page.locator(".row-title")).to_have_text(["Harvest", "Count the crates"])
    page.get_by_label("Subagents of Harvest").click()

    Transcript(yard.home).prompt("Prune")
    expect(page.get_by_text("The list has changed")).to_be_visible()
    expect(page.locator(".row-title").first).to_have_text("Harvest")
    page.mouse.move(5, 5)
    expect(page.locator(".row-title:visible")).to_have_text(["Prune", "Harvest"])


def test_a_session_that_needs_you_counts_in_the_title_and_notifies(yard, visit):
    page = visit(yard.serve(), "/sessions/", permissions=["notifications"])
    expect(page.locator("body[data-connected]")).to_be_attached()
    page.evaluate(
        """() => {
          window.notified = [];
          window.Notification = class extends EventTarget {
            static permission = "granted";
            static requestPermission = async () => "granted";
            constructor(title, { body }) { super(); notified.push(body); }
          };
        }"""
    )
    page.get_by_label("Settings and help").click()
    page.get_by_text("Turn on notifications").click()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent:
        Transcript(yard.home).prompt("Migrate").call("Bash", {}).pid_file(agent.pid, "waiting")
        expect(page).to_have_title("(1) History · Sessionyard")
        assert until(lambda: page.evaluate("notified")) == ["Migrate"]
    expect(page).to_have_title(re.compile("^History"))


def test_a_hidden_tab_takes_updates_slowly_and_catches_up_when_shown(yard, open_session):
    session = Transcript(yard.home).prompt("Harvest")
    page = open_session(session)
    page.evaluate("""() => {
        Object.defineProperty(document, "hidden", { value: true, configurable: true });
        AbortSignal.timeout = () => new AbortController().signal;  // the pause never ends
    }""")
    session.reply("First")
    page.wait_for_timeout(500)
    session.reply("Second")
    page.wait_for_timeout(1000)
    expect(page.get_by_text("Second")).to_have_count(0)

    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")

    expect(page.locator(".reply").last).to_contain_text("Second")
