"""Signing in with a real browser, beside another server on the same host."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, serious_violations
from tests.support.claude_store import Transcript
from tests.support.yard import until


@pytest.fixture
def page(browser):
    """A browser that has never signed in."""
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def other_server():
    """other_server(html, port) serves one page, and gives its address and the headers it gets."""
    servers = []

    def start(html="<h1>Another program</h1>", port=0):
        received = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                received.append(dict(self.headers))
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(html.encode())

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", port), Handler))
        Thread(target=server.serve_forever, args=[0.05]).start()
        return f"http://127.0.0.1:{server.server_port}", received

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def expect_dashboard(page):
    expect(page.locator("body[data-connected]")).to_be_attached()


def test_the_printed_address_signs_in_and_leaves_the_address_bar(yard, page):
    server = yard.serve()

    page.goto(f"{server.url}/sessions/?agent=codex&token={server.token}#top")

    expect_dashboard(page)
    assert page.url == f"{server.url}/sessions/?agent=codex#top"


def test_a_link_without_access_asks_for_the_token_and_then_opens(yard, page):
    server = yard.serve()
    page.goto(f"{server.url}/usage/")
    field = page.get_by_label("Address or token")

    field.fill("wrong")
    field.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That is not this Sessionyard's token.")
    screenshot(page, "sign-in")
    assert serious_violations(page) == []

    field.fill(f"Sessionyard is at {server.login_url}")
    field.press("Enter")
    expect_dashboard(page)
    assert page.url == f"{server.url}/usage/"


def test_a_forced_reload_stays_signed_in(yard, visit, console_errors):
    page = visit(yard.serve(), "/usage/")

    with page.expect_response(lambda response: response.status == 401):
        page.context.new_cdp_session(page).send("Page.reload", {"ignoreCache": True})

    expect_dashboard(page)
    console_errors[:] = [error for error in console_errors if "401" not in error]


def test_a_bookmark_opens_after_a_restart(yard, page):
    server = yard.serve()
    page.goto(server.login_url)
    expect_dashboard(page)
    page.goto("about:blank")
    server.stop()
    yard.serve(port=httpx.URL(server.url).port)

    assert page.goto(f"{server.url}/usage/").status == 200


def test_another_local_server_receives_nothing_that_opens_sessionyard(yard, visit, other_server):
    server = yard.serve()
    address, received = other_server()

    visit(server).goto(f"{address}/sign-in/key")

    copied = {name: value for name, value in received[0].items() if name != "Host"}
    assert "sessionyard_" in copied["Cookie"]
    with httpx.Client(base_url=server.url, headers=copied, trust_env=False) as replay:
        assert replay.get("/api/sessions").status_code == 401
        assert replay.post("/sign-in/key").status_code == 401


def test_a_form_on_another_port_does_not_gain_the_proof(yard, page, other_server):
    Transcript(yard.home, id="s1").prompt("Hello").reply("Hi")
    server = yard.serve()
    until(server.sessions)
    page.goto(server.login_url)
    expect_dashboard(page)
    [csrf] = [each["value"] for each in page.context.cookies() if each["name"].endswith("csrf")]
    address, _ = other_server(
        f'<form method="post" action="{server.url}/sessions/s1/delete/">'
        f'<button name="csrfmiddlewaretoken" value="{csrf}">Go</button></form>'
    )
    page.goto(address)

    page.get_by_role("button").click()

    expect(page.get_by_text("Requests from other origins are refused")).to_be_visible()
    assert len(server.sessions()) == 1


def test_the_worker_leaves_a_port_that_another_program_took(yard, page, other_server):
    server = yard.serve()
    page.goto(server.login_url)
    expect_dashboard(page)
    server.stop()
    other_server(port=httpx.URL(server.url).port)

    page.goto(server.url)

    expect(page.get_by_role("heading")).to_have_text("Another program")
    assert page.evaluate("navigator.serviceWorker.getRegistrations()") == []
