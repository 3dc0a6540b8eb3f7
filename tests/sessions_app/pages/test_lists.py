import re
from html import unescape
from itertools import pairwise

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from sessions_app.indexing.report import Progress
from sessions_app.indexing.service import indexer
from sessions_app.pages import history


def titles(html):
    return re.findall(r'class="row-title"[^>]*>([^<]*)<', html)


def link(html, relation):
    found = re.search(f'rel="{relation}" href="([^"]*)"', html)
    return found and unescape(found[1])


@pytest.fixture
def three_sessions(past, indexed):
    past(1).prompt("Plant").reply("Done")
    past(2, "/home/dev/mill", branch="flour").prompt("Grind").call("Bash", {}).interrupt()
    parent = past(3).prompt("Harvest")
    child = parent.subagent("Count apples", description="Count")
    parent.hand_back(child.reply("Nine"), "Nine").reply("Done")
    indexed()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["Harvest", "Count", "Grind", "Plant"]),
        ("agent=claude-code&status=", ["Harvest", "Count", "Grind", "Plant"]),
        ("agent=codex", []),
        ("project=mill", ["Grind"]),
        ("project=/home/dev/mill&branch=flour", ["Grind"]),
        ("status=aborted", ["Grind"]),
        ("after=2025-03-02&before=2025-03-02", ["Grind"]),
        ("level=main", ["Harvest", "Grind", "Plant"]),
        ("level=subagent", ["Count"]),
        ("starred=1", []),
    ],
)
def test_history_filters(three_sessions, client, query, expected):
    assert titles(client.get(f"/sessions/?{query}").text) == expected


def test_days_and_times_are_those_of_the_readers_zone(three_sessions, client):
    client.cookies["tz"] = "Pacific/Auckland"  # 13 hours ahead
    html = client.get("/sessions/?after=2025-03-02&before=2025-03-02").text
    assert titles(html) == ["Plant"]
    assert ">2 Mar 2025<" in html


@pytest.mark.parametrize(
    "query", ["status=done", "after=yesterday", "older=x", "before=9999-12-31"]
)
def test_a_bad_filter_is_refused_by_name(indexed, client, query):
    indexed()
    response = client.get(f"/sessions/?{query}")
    assert response.status_code == 400
    assert f"{query.partition('=')[0]}: " in response.text


def test_paging_lists_sessions_of_the_same_time_once_each(past, indexed, client, monkeypatch):
    monkeypatch.setattr(history, "PAGE", 3)
    for number in range(8):
        past().prompt(f"Task {number}").reply("Done")
    indexed()
    pages = [client.get("/sessions/?project=orchard").text]
    while older := link(pages[-1], "next"):
        assert "project=orchard" in older
        pages.append(client.get(older).text)
    assert sorted(title for page in pages for title in titles(page)) == [
        f"Task {n}" for n in range(8)
    ]
    for newer, page in pairwise(pages):
        assert titles(client.get(link(page, "prev")).text) == titles(newer)


@pytest.mark.parametrize("path", ["/", "/sessions/", "/sessions/?status=completed"])
def test_queries_do_not_grow_with_the_rows(past, indexed, client, path):
    counts = []
    for days in (range(1, 2), range(2, 12)):
        for day in days:
            parent = past(day).prompt("Harvest")
            parent.hand_back(parent.subagent("Count").reply("Nine"), "Nine").reply("Done")
        indexed()
        with CaptureQueriesContext(connection) as queries:
            assert len(titles(client.get(path).text)) == 2 * days[-1]
        counts.append(len(queries))
    assert counts[0] == counts[1] <= 3


def test_an_empty_home_says_where_it_looked_and_offers_the_demo(yard, indexed, client):
    indexed()
    html = client.get("/").text
    assert f"{yard.home}/.claude" in html
    assert "sessionyard --demo" in html
    assert "Demo." not in html


def test_the_demo_is_labelled(yard, indexed, client):
    yard.env["SESSIONYARD_DEMO"] = "1"
    indexed()
    assert "Demo." in client.get("/sessions/").text


def test_a_session_whose_file_is_gone_is_marked(past, indexed, client, page_of):
    session = past().prompt("Plant").reply("Done")
    indexed()
    session.path.unlink()
    indexed()
    assert ">archived<" in client.get("/sessions/").text
    assert ">archived<" in page_of(session)
    assert "the last copy" in page_of(session, "delete/")


def test_indexing_shows_its_progress_or_its_trouble(indexed, client, monkeypatch):
    indexed()
    monkeypatch.setattr(indexer, "progress", lambda: Progress(250, 1000, 0.4, busy=True))
    html = client.get("/").text
    assert (
        "Indexing 250 of 1,000" in html and '<progress aria-label="Indexing" value="0.40">' in html
    )
    assert "No sessions yet" not in html
    monkeypatch.setattr(indexer, "progress", lambda: Progress(error="No space left on device"))
    assert "No space left on device" in client.get("/").text


def test_history_shows_a_change_at_once(past, indexed, client):
    parent = past().prompt("Harvest")
    child = parent.subagent("Count apples", description="Count")
    indexed()
    assert "1 call" in client.get("/sessions/").text
    child.bash("ls").bash("ls")
    indexed()
    assert "2 calls" in client.get("/sessions/").text


def test_a_store_that_cannot_be_read_is_not_called_empty(past, indexed, client):
    past().write({"type": "from-a-later-version"})
    indexed()
    assert "Files that cannot be read" in client.get("/").text
