from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest
from playwright.sync_api import expect

from sessions_app.queries import find_session
from tests.support.claude_store import Transcript


@pytest.fixture
def past(yard):
    """Begins a transcript on a day of March 2025."""

    def begin(day=1, cwd="/home/dev/orchard", **options):
        return Transcript(yard.home, cwd, start=datetime(2025, 3, day, 12, tzinfo=UTC), **options)

    return begin


@pytest.fixture
def page_of(client):
    """The HTML at a path below a transcript's session."""

    def get(transcript, part="", **query):
        response = client.get(f"/sessions/{find_session(transcript.id).id}/{part}", query)
        assert response.status_code == 200, response.content
        return response.text

    return get


@pytest.fixture
def open_session(yard, visit):
    """Indexes, starts a server, and opens the transcript's page once it is live."""

    def open_page(transcript, **options):
        yard.run("index")
        server = yard.serve()
        page = visit(server, server.session(transcript.id)["url"], **options)
        expect(page.locator("body[data-connected]")).to_be_attached()
        return page

    return open_page


@pytest.fixture
def elements():
    """Every element of some HTML, as its tag and attributes."""

    def parse(html):
        found = []
        parser = HTMLParser()
        parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
        parser.feed(html)
        return found

    return parse
