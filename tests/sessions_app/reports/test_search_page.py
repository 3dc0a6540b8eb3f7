import re

import pytest

from sessions_app.indexing.service import indexer
from sessions_app.indexing.state import Progress
from sessions_app.queries import find_session
from tests.support.claude_store import Transcript


def test_hits_are_grouped_under_their_root_and_open_in_the_subagent(yard, page, links):
    root = Transcript(yard.home).prompt("Why is the quince late?").title("Harvest")
    child = root.subagent("Look").bash("make", "no quince found", exit_code=1)
    Transcript(yard.home).prompt("Plant a quince").title("Planting")

    text = page("/search/", q="quince")

    groups = {re.search(r"<h2.*?>(\w+)</a>", each)[1]: each for each in text.split("<section")[1:]}
    assert set(groups) == {"Harvest", "Planting"}
    opened = {link.split("/")[2] for link in links(groups["Harvest"])}
    assert opened == {find_session(root.id).id, find_session(child.id).id}
    assert "no <mark>quince</mark> found" in groups["Harvest"]
    assert "failed output" in groups["Harvest"]


def test_a_path_leads_to_who_touched_it_and_a_hit_names_its_tool(yard, page):
    Transcript(yard.home).prompt("Pay").edit("/srv/shop/src/pay.py", "1", "2")

    text = page("/search/", q="src/pay.py")

    assert 'href="/files/?path=src%2Fpay.py"> See who edited' in text
    assert re.search(r'class="hit-kind[^>]*> Edit <', text)
    assert "See who edited" not in page("/search/", q="pay")


def test_pages_hold_every_hit_once(yard, page, links):
    for number in range(35):
        Transcript(yard.home).prompt(f"Medlar {number}")

    first, second = page("/search/", q="medlar"), page("/search/", q="medlar", offset=30)

    assert 'href="?q=medlar&amp;offset=30"' in first
    assert 'rel="next"' not in second
    assert len({*links(first), *links(second)}) == 35


def test_a_session_with_many_hits_links_to_all_of_them(yard, page, links):
    session = Transcript(yard.home).prompt("Start")
    for number in range(12):
        session.reply(f"Damson {number}")

    own = re.search(r'session=(\w+)"> \d+ more in this session', page("/search/", q="damson"))[1]

    assert len(links(page("/search/", q="damson", session=own))) == 12


def test_an_empty_result_says_what_was_searched_and_what_is_not_read_yet(yard, page, monkeypatch):
    Transcript(yard.home).prompt("Prune the pears")
    monkeypatch.setattr(indexer, "progress", lambda: Progress(done=1, total=40, busy=True))

    text = page("/search/", q="walnut after:soon")

    assert "Nothing matches “walnut after:soon”" in text
    assert "tool output of 1 session" in text
    assert "1 of 40" in text
    assert "after:soon was left out" in text


@pytest.mark.parametrize("query", ["", '"', "<img src=x>", "a AND (", "\0", "agent:", "x" * 2000])
def test_any_text_is_a_query_and_stays_text(yard, page, query):
    Transcript(yard.home).prompt("Remove <img src=x> from the page")
    assert "<img src=x>" not in page("/search/", q=query)
