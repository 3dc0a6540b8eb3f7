"""What a page shows must work at once, however slowly its scripts and timers run."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import CHECKOUT
from tests.support.yard import until

PAINTED = "performance.getEntriesByType('paint').length > 0"
RENAME_AS_THE_DIALOG_APPEARS = """
new MutationObserver(([{ target }]) => {
  const form = target.querySelector("form");
  form.elements.name.value = "Apples";
  form.requestSubmit();
}).observe(document.getElementById("dialog"), { childList: true })
"""


@pytest.mark.browser
def test_a_dialog_works_as_soon_as_it_appears(past, open_session):
    page = open_session(past().prompt("Harvest").reply("Done"))
    page.evaluate(RENAME_AS_THE_DIALOG_APPEARS)

    page.get_by_label("More actions").click()
    page.get_by_text("Rename…").click()

    expect(page).to_have_title("Apples · Sessionyard")


@pytest.mark.browser
def test_a_page_is_neither_shown_nor_submitted_before_its_scripts_have_run(past, open_session):
    page = open_session(past().prompt("Harvest").reply("Done"))
    address, held = page.url, []
    page.context.route("**/transcript.js*", lambda route: held.append(route))
    page.reload(wait_until="commit")
    until(lambda: page.evaluate("document.readyState") == "interactive" and held)

    # Firefox ignores blocking="render", so a message can be sent there by now.
    page.evaluate("composer.elements.text.value = 'Pick the pears'; composer.requestSubmit()")
    page.wait_for_timeout(500)
    assert (page.url, page.evaluate(PAINTED)) == (address, False)

    held[0].continue_()
    page.wait_for_function(f"() => {PAINTED}")
    expect(page.get_by_label("Message", exact=True)).to_have_value("Pick the pears")


def opening_tags(name):
    return [
        tag
        for template in (CHECKOUT / "templates").rglob("*.html")
        for tag in re.findall(rf"<{name}\b[^>]*>", template.read_text())
    ]


def test_every_module_script_blocks_rendering():
    modules = [tag for tag in opening_tags("script") if 'type="module"' in tag]
    assert modules
    assert [tag for tag in modules if 'blocking="render"' not in tag] == []


def test_no_form_that_htmx_posts_can_be_submitted_by_the_browser():
    """Without a method, the browser would put the typed text into the address."""
    forms = [tag for tag in opening_tags("form") if "hx-post" in tag]
    assert forms
    assert [tag for tag in forms if 'method="dialog"' not in tag] == []
