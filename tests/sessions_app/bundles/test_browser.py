import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, serious_violations
from tests.support.bundles import START, problems, shop_session
from tests.support.claude_store import Transcript

pytestmark = pytest.mark.browser

HOSTILE = (
    "</pre></style><script>document.title='ran'</script><img src=//example.invalid/a.png>"
    '"><a hx-get="/x">x</a> ![b](http://example.invalid/b.png) [c](javascript:alert(1))'
)


def open_from_disk(browser, yard, transcript, console_errors):
    yard.run("session", "export", transcript.id, "--output", yard.folder / "out")
    (index,) = (yard.folder / "out").glob("*/index.html")
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: console_errors.append(message.text))
    page.goto(index.as_uri())
    assert requests == [index.as_uri()]
    return page


def test_export_previews_downloads_and_imports(yard, visit):
    shop = shop_session(yard.home).bash("env", "DB_PASSWORD=hunter2hunter2").reply("Done.")
    session_id = yard.json("session", "show", shop.id)["id"]
    page = visit(yard.serve(), f"/sessions/{session_id}/")

    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert problems(download.value.path()) == []

    page.get_by_role("button", name="Preview and options").click()
    menu = page.get_by_role("dialog")
    expect(menu).to_contain_text("3 sessions")
    expect(menu).to_contain_text("assigned secret")
    menu.get_by_label("More words to mask").fill("checkout")
    expect(menu.get_by_role("row", name="your word")).to_contain_text("checkout")
    screenshot(page, "export-menu")
    assert serious_violations(page) == []
    with page.expect_download() as markdown:
        menu.get_by_role("button", name="Download Markdown").click()
    assert "prices in the [REDACTED]" in markdown.value.path().read_text()

    page.goto("/import/")
    screenshot(page, "import")
    assert serious_violations(page) == []
    page.get_by_label("Zip file").set_input_files(download.value.path())
    page.get_by_role("button", name="Import", exact=True).click()
    page.wait_for_url(f"**/sessions/{session_id}/")


def test_the_offline_page_shows_the_tree(browser, yard, console_errors):
    page = open_from_disk(browser, yard, shop_session(yard.home), console_errors)

    screenshot(page, "bundle-page")
    assert serious_violations(page) == []
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(3)
    expect(page.locator(".bundle")).to_have_css("display", "grid")
    page.locator("a.subagent", has_text="Read pay").click()
    expect(page.locator("section:target")).to_contain_text("It rounds to whole euros.")


def test_markup_in_any_field_stays_text_in_the_offline_page(browser, yard, console_errors):
    session = Transcript(yard.home, start=START, branch=HOSTILE, model=HOSTILE)
    session.prompt(HOSTILE).title(HOSTILE).create(HOSTILE, HOSTILE)
    session.bash(f"pytest {HOSTILE}", HOSTILE).call(HOSTILE, {HOSTILE: HOSTILE}).result(HOSTILE)
    child = session.subagent(HOSTILE, HOSTILE, HOSTILE).reply(HOSTILE)
    session.hand_back(child, HOSTILE).reply(HOSTILE, thinking=HOSTILE)

    page = open_from_disk(browser, yard, session, console_errors)

    assert page.locator("script, img, [hx-get], [href^=javascript]").count() == 0
    expect(page.locator("h1")).to_contain_text("</style><script>")
