import html
import re

import pytest


@pytest.fixture
def page(indexed, client):
    """Index the home, and get a page's HTML with each run of spaces as one."""

    def get(path, /, **parameters):
        indexed()
        response = client.get(path, parameters)
        assert response.status_code == 200, response.text
        return re.sub(" +", " ", response.text)

    return get


@pytest.fixture
def links():
    """The targets of a page's links that j and k stop at."""

    def find(text):
        tags = [tag for tag in re.findall(r"<a [^>]*>", text) if "data-row" in tag]
        return [html.unescape(re.search(r'href="([^"]*)"', tag)[1]) for tag in tags]

    return find
