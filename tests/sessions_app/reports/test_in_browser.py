import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, serious_violations
from tests.support.claude_store import Transcript
from tests.support.yard import until

pytestmark = pytest.mark.browser

PAY = "/home/dev/shop/src/pay.py"
PAGES = {
    "search": "/search/?q=gateway",
    "search-empty": "/search/?q=walnut",
    "usage": "/usage/",
    "files": "/files/",
    "file": f"/files/?path={PAY}",
    "projects": "/projects/",
}


@pytest.fixture
def server(yard):
    for days, (cwd, model) in enumerate(
        [
            ("/home/dev/shop", "claude-opus-4-5"),
            ("/home/dev/shop/.claude/worktrees/retry", "claude-sonnet-4-5"),
            ("/home/dev/" + "a-very-long-name" * 8, "a-model-without-a-price"),
        ]
    ):
        start = datetime.now(UTC) - timedelta(days=days + 1)
        session = Transcript(yard.home, cwd, start=start, model=model)
        session.prompt("Why does the gateway time out?").edit(f"{cwd}/src/pay.py", "a", "b")
        child = session.subagent("Run the tests")
        child.bash("pytest", f"GatewayTimeout{days}: the gateway is slow " + "x" * 300, exit_code=1)
        session.hand_back(child.reply("One fails."), "One fails.")
        session.reply("Mended.", output_tokens=40_000)
    started = yard.serve()
    until(lambda: len(started.sessions()) == 6)
    return started


def test_typing_finds_an_error_and_opens_the_subagent_at_it(server, visit):
    page = visit(server, "/search/")
    page.keyboard.type("GatewayTimeout1")
    expect(page.locator(".hit mark")).to_have_text(["GatewayTimeout1"])
    expect(page).to_have_url(re.compile("q=GatewayTimeout1$"))

    page.locator(".hit").click()
    expect(page.get_by_text("GatewayTimeout1").first).to_be_in_viewport()

    page.go_back()
    expect(page.locator(".hit mark")).to_have_text(["GatewayTimeout1"])


def test_hits_drop_down_on_other_pages(server, visit):
    page = visit(server, "/usage/")
    page.keyboard.type("/GatewayTimeout2")
    expect(page.locator(".quick-results .hit mark")).to_have_text(["GatewayTimeout2"])
    screenshot(page, "search-drop-down")


def test_typing_part_of_a_path_leads_to_the_last_edit(server, visit):
    page = visit(server, "/files/")
    page.get_by_label("Part of a file's path").fill("shop/src/pay")
    expect(page.locator(".visits > li")).to_have_count(2)

    page.get_by_role("link", name="Open the edit").first.click()
    expect(page.locator(".transcript").get_by_text("src/pay.py").first).to_be_in_viewport()


def test_a_row_narrows_usage_and_the_download_follows(server, visit):
    page = visit(server, "/usage/?range=7-days")
    page.locator("#by-model").get_by_role("link", name="claude-opus-4-5").click()
    expect(page.locator("#by-model tbody tr")).to_have_count(1)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    _, row = download.value.path().read_text().splitlines()
    assert ",claude-opus-4-5,shop," in row


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_every_page_is_accessible_and_fits_the_screen(server, visit, scheme, width):
    page = visit(server, "/usage/", color_scheme=scheme, viewport={"width": width, "height": 900})
    for name, path in PAGES.items():
        page.goto(path)
        screenshot(page, f"{name}-{scheme}-{width}", full_page=True)
        assert serious_violations(page) == [], name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name


def test_the_first_usage_page_is_in_the_browsers_time_zone(server, visit):
    page = visit(server, "/usage/", timezone_id="Pacific/Auckland")
    expect(page.get_by_text("Days are in Pacific/Auckland time")).to_be_visible()
