"""Finding one's way through sessions, and keeping them in order."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, serious_violations
from tests.support.yard import until

pytestmark = pytest.mark.browser


def test_scrolling_keys_and_search_reach_the_middle_of_a_long_session(past, open_session):
    session = past()
    for turn in range(120):
        session.prompt(f"Step {turn}.").bash(f"make {turn}", "built", exit_code=int(turn == 70))
        if turn == 50:
            session.bash("cat log", "filler\n" * 9000 + "a quince\n" + "filler\n" * 9000)
        session.reply("Done")
    page = open_session(session)
    page.get_by_text("Step 9.", exact=True).scroll_into_view_if_needed()
    page.mouse.wheel(0, 300)
    expect(page.get_by_text("Step 15.", exact=True)).to_be_attached()

    page.keyboard.press("G")
    page.mouse.wheel(0, -1200)
    expect(page.get_by_text("Step 105.", exact=True)).to_be_attached()
    expect(page.get_by_text("Step 108.", exact=True)).to_have_count(1)

    page.keyboard.press("g")
    page.keyboard.press("e")
    expect(page.locator(".target")).to_contain_text("make 70")
    expect(page.locator(".target")).to_be_in_viewport()
    expect(page.locator("body[data-connected]")).to_be_attached()
    page.keyboard.press("p")
    expect(page.locator(".target")).to_contain_text("Step 71.")
    page.keyboard.press("j")
    expect(page.locator(":focus")).to_contain_text("make 71")

    page.keyboard.press("f")
    page.keyboard.type("quince")
    page.locator(".match").click()
    expect(page.locator(".target mark")).to_be_in_viewport()
    screenshot(page, "session-match")
    page.locator(".target .omitted").first.click()
    expect(page.locator(".target .omitted")).to_have_count(1)


def test_filters_live_in_the_url_and_back_undoes_them(yard, past, visit):
    past(1).prompt("Plant").reply("Done")
    past(2, "/home/dev/mill").prompt("Grind").reply("Done")
    server = yard.serve()
    until(lambda: len(server.sessions()) == 2)
    page = visit(server, "/sessions/", timezone_id="Pacific/Auckland")
    expect(page.locator(".row-time")).to_have_text(["3 Mar 2025", "2 Mar 2025"])
    page.get_by_label("Project").select_option("orchard")
    expect(page).to_have_url(re.compile(r"/sessions/\?project=orchard$"))
    expect(page.locator(".row-title")).to_have_text(["Plant"])
    page.go_back()
    expect(page.locator(".row-title")).to_have_text(["Grind", "Plant"])
    expect(page.get_by_label("Project")).to_have_value("")


def test_rename_star_and_delete(yard, past, open_session, console_errors):
    parent = past().prompt("Harvest")
    child = parent.subagent("Count", description="Count the crates").reply("Nine")
    page = open_session(parent.hand_back(child, "Nine").reply("Done"))
    page.locator(".subagent").click()
    expect(page.locator("h1")).to_have_text("Count the crates")
    expect(page.locator("body[data-connected]")).to_be_attached()
    page.keyboard.press("Alt+ArrowLeft")
    expect(page.locator("h1")).to_have_text("Harvest")
    expect(page.locator("body[data-connected]")).to_be_attached()

    page.get_by_label("More actions").click()
    page.get_by_text("Rename…").click()
    page.get_by_label("Name", exact=True).fill("Apples 2025")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Apples 2025 · Sessionyard")
    star = page.get_by_label("Star", exact=True)
    for pressed in ("true", "false"):
        star.click()
        expect(star).to_have_attribute("aria-pressed", pressed)

    page.get_by_label("More actions").click()
    page.get_by_text("Delete…").click()
    expect(page.get_by_role("dialog")).to_contain_text("The agent’s own file stays")
    screenshot(page, "delete")
    assert serious_violations(page) == []
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    expect(other_tab.locator(".lane")).to_have_count(2)
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_text("No sessions yet")).to_be_visible()
    assert parent.path.exists() and yard.servers[0].sessions() == []

    expect(other_tab.get_by_text("no longer in Sessionyard")).to_be_visible()
    other_tab.get_by_label("Star", exact=True).click()
    expect(other_tab.locator(".toast")).to_contain_text("No session has the id")
    assert console_errors and all("404" in error for error in console_errors)
    console_errors.clear()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_pages_are_accessible_and_fit_the_screen(past, open_session, scheme, width):
    session = past().prompt("Fix the **flaky** test " + "x" * 200)
    session.bash("pytest", "\x1b[32mok\x1b[31m bad\n" * 60, exit_code=1)
    session.edit("/home/dev/orchard/src/tree.py", "old", "new").compact("So far")
    session.hand_back(session.subagent("Look").reply("Nothing"), "Nothing")
    session.reply("## Done\n```python\nprint('a')  # b\n```\n| a | b |\n|-|-|\n| 1 | 2 |", "Hmm")
    page = open_session(session, color_scheme=scheme, viewport={"width": width, "height": 900})
    views = {
        "session": (page.url, ".lane"),
        "files": (f"{page.url}?view=files", ".diff"),
        "now": ("/", ".row"),
        "history": ("/sessions/", ".row"),
    }
    for name, (address, ready) in views.items():
        page.goto(address)
        expect(page.locator(ready).first).to_be_visible()
        screenshot(page, f"{name}-{scheme}-{width}")
        assert serious_violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("width", [1440, 390])
def test_a_toast_covers_neither_the_message_box_nor_the_sessions_buttons(past, open_session, width):
    page = open_session(past().prompt("Plant"), viewport={"width": width, "height": 800})
    page.keyboard.press("e")
    toast = page.locator(".toast").bounding_box()
    for part in (".session-foot", ".session-tools .export-button"):
        assert toast["y"] + toast["height"] < page.locator(part).bounding_box()["y"]


def test_the_frame_searches_lists_its_keys_and_keeps_the_theme(past, open_session):
    page = open_session(past().prompt("Plant").bash("dig", "found a truffle"))
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next and previous error")
    page.keyboard.press("Escape")
    page.get_by_label("Settings and help").click()
    page.get_by_text("Switch light and dark").click()

    page.keyboard.press("/")
    page.keyboard.type("truffle")
    expect(page.locator("#search-results mark")).to_have_text("truffle")
    page.locator("#search-results mark").click()
    expect(page.locator(".target mark")).to_be_in_viewport()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def long_session(past):
    session = past()
    for turn in range(120):
        session.prompt(f"Step {turn}.").bash(f"make {turn}", "built").reply("Done")
    return session


@pytest.mark.parametrize("way", ["reload", "back"])
def test_back_restores_the_scroll_position_in_a_long_session(past, open_session, way):
    page = open_session(long_session(past))
    page.get_by_text("Step 9.", exact=True).scroll_into_view_if_needed()
    page.mouse.wheel(0, 300)
    step = page.get_by_text("Step 25.", exact=True)
    step.evaluate("element => element.scrollIntoView({block: 'center'})")
    top = step.bounding_box()["y"]

    if way == "reload":
        page.reload()
    else:
        page.get_by_role("link", name="History").click()
        page.go_back()

    until(lambda: abs(step.bounding_box()["y"] - top) < 3)


def test_next_error_leads_into_a_subagent(past, open_session):
    root = past().prompt("Go")
    root.subagent("Look").bash("make broken", "no rule", exit_code=2)
    page = open_session(root)

    page.get_by_role("button", name="Next error").click()

    expect(page.locator(".target")).to_contain_text("make broken")


def test_on_a_phone_the_status_and_the_jumps_stay_in_view(past, open_session):
    page = open_session(long_session(past), viewport={"width": 390, "height": 780})
    screenshot(page, "session-phone-top")

    page.get_by_role("button", name="End", exact=True).click()

    expect(page.get_by_text("Step 119.", exact=True)).to_be_in_viewport()
    expect(page.locator(".session-line").get_by_text("Completed")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("button", name="Next error")).to_be_in_viewport(ratio=1)
    expect(page.locator("h1")).not_to_be_in_viewport()
    screenshot(page, "session-phone-scrolled")
