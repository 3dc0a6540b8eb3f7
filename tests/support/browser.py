"""Chromium, driven by Playwright. A test fails if its pages log an error to the console."""

import shutil
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest

from tests.support.yard import require

CHECKOUT = Path(__file__).parents[2]
AXE = CHECKOUT / ".agents/node_modules/axe-core/axe.min.js"
TIMEOUT_MS = 30_000


@pytest.fixture(scope="module")
def browser():
    """Playwright's event loop runs in this thread, so it is stopped after each module."""
    from playwright.sync_api import expect, sync_playwright

    # The headless shell draws no browser windows, which saves much of the time.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    require(chromium, "chromium is not on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    # Django would take that loop for async code, and refuse the tests' own use of the ORM.
    # DJANGO_ALLOW_ASYNC_UNSAFE does not help, since commands run with a cleared environment.
    no_loop = mock.patch("django.utils.asyncio.get_running_loop", side_effect=RuntimeError)
    with no_loop, sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture
def console_errors():
    """A test that provokes an error checks this list and clears it."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def visit(browser, yard, console_errors):
    """visit(server, path, **context_options) logs in and gives a Page at that path."""
    contexts = []

    def open_page(server, path="/", **options):
        context = browser.new_context(
            **{"viewport": {"width": 1440, "height": 900}, "base_url": server.url} | options
        )
        contexts.append(context)
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda failure: console_errors.append(str(failure.error)))
        context.on("console", record_error)
        sign_in(context, server)
        page = context.new_page()
        page.goto(path)
        return page

    def record_error(message):
        if message.type == "error":
            console_errors.append(f"{message.text} ({message.location['url']})")

    yield open_page
    for context in contexts:
        for page in context.pages:
            blank(page)


def blank(page):
    """Stop a page. Its context stays until the browser closes.

    `context.close()` has no timeout, and can wait for ever on a page that is navigating. `goto` has
    one, and Playwright kills a browser that does not close.
    """
    from playwright.sync_api import Error

    for _ in range(3):  # the page's own navigation may interrupt this one
        with suppress(Error):
            page.goto("about:blank", timeout=5000)
            return


def sign_in(context, server):
    """Open the printed address, as a user does, on the way to a file that is quick to load."""
    logo = f"{server.url}/static/css/logo.svg"
    with context.new_page() as page:
        page.goto(f"{logo}?token={server.token}", wait_until="commit")
        page.wait_for_url(logo)


def screenshot(page, name, **options):
    page.screenshot(path=CHECKOUT / "screenshots" / f"{name}.png", caret="initial", **options)


def serious_violations(page):
    """What axe-core finds serious or critical on the page."""
    require(AXE.exists(), "axe-core is not installed in .agents")
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({preload: false})")["violations"]
    return [
        f"{violation['id']}: {node['html'][:200]} {node['failureSummary']}"
        for violation in found
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"][:3]
    ]
