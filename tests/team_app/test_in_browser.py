import pytest
from playwright.sync_api import expect

from tests.support.browser import blank, screenshot
from tests.support.claude_store import Transcript
from tests.support.yard import until
from tests.team_app.support import PASSWORD


@pytest.fixture
def signed_in(browser, console_errors):
    pages = []

    def open_page(member):
        context = browser.new_context(viewport={"width": 1280, "height": 800}, base_url=member.url)
        context.on("weberror", lambda failure: console_errors.append(str(failure.error)))
        context.on("console", lambda m: m.type == "error" and console_errors.append(m.text))
        pages.append(page := context.new_page())
        page.goto(f"/invitation/{member.secret('invitation')}/")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_label("The same again").fill(PASSWORD)
        screenshot(page, "team-invitation")
        page.get_by_role("button", name="Set the password").click()
        expect(page.get_by_role("heading", name="Your machines")).to_be_visible()
        return page

    yield open_page
    for page in pages:
        blank(page)


def test_an_owner_steers_and_shares_while_a_teammate_watches(
    yard, scripted, owner, teammate, join, signed_in, console_errors
):
    past = (
        Transcript(yard.home).prompt("Fix the failing payroll test").bash("pytest", "1 failed", 1)
    )
    past.edit("/home/dev/orchard/pay.py", "round(total)", "round(total, 2)").reply("Fixed.")
    join("--allow-control")
    session_id = scripted.start("WRITE note.txt ripe", kind="chat", permissions="ask")
    own, other = signed_in(owner), signed_in(teammate)
    other.goto("/")
    expect(other.get_by_text("No sessions yet")).to_be_visible()

    own.goto("/")
    own.get_by_role("link", name="Answer").wait_for()
    screenshot(own, "team-now")
    own.get_by_role("link", name="Answer").click()
    own.get_by_role("button", name="Share with the team").click()
    other.locator(f"#row-{session_id} .row-title").click()
    expect(other.get_by_text(f"Waiting for {owner.name}")).to_be_visible()
    expect(other.locator("form.request, #composer, #cancel")).to_have_count(0)
    screenshot(own, "team-session-owner")
    screenshot(other, "team-session-teammate")

    own.locator("form.request .primary").click()
    until((scripted.project / "note.txt").exists)
    own.get_by_label("Message").fill("SAY The plums are ripe")
    own.get_by_label("Message").press("Enter")
    expect(other.locator(".reply").last).to_contain_text("The plums are ripe")
    expect(own.get_by_label("Message")).to_have_value("")

    own.get_by_role("button", name="Stop sharing").click()
    expect(other.get_by_role("heading", name="Not found")).to_be_visible()
    assert "plums" not in other.content()

    own.goto("/team/")
    own.get_by_role("button", name="Add a machine").click()
    expect(own.locator("#new-code")).to_contain_text("sessionyard team join")
    screenshot(own, "team-page")
    own.goto("/usage/")
    expect(own.locator("#by-person")).to_contain_text(owner.name)
    screenshot(own, "team-usage")
    assert [error for error in console_errors if "404" not in error] == []
    console_errors.clear()
