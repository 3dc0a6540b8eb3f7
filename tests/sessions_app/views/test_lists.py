import re
import shutil
from html import unescape
from itertools import pairwise

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from sessions_app.indexing.service import indexer
from sessions_app.indexing.state import Progress
from sessions_app.models import Session
from sessions_app.queries import find_session
from sessions_app.views import history
from tests.support import bundles, stores
from tests.support.claude_store import Transcript


def titles(html):
    return re.findall(r'class="row-title"[^>]*>([^<]*)<', html)


def link(html, relation):
    found = re.search(f'rel="{relation}" href="([^"]*)"', html)
    return found and unescape(found[1])


def unlock_index():
    """Only the indexer may write it, but some states are far quicker to make by hand."""
    connection.cursor().execute("PRAGMA query_only = OFF")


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


def test_history_dates_use_the_browser_time_zone(three_sessions, client):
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
    assert counts[0] == counts[1] <= (4 if path == "/" else 3)  # Now also reads the quotas


def test_history_takes_the_same_work_for_ten_times_the_sessions(three_sessions, client):
    unlock_index()
    plant = Session.objects.get(title="Plant")
    steps = []
    for total in (100, 1000):
        for number in range(Session.objects.count(), total):
            plant.row, plant.id, plant.root_id = None, f"copy-{number}", f"copy-{number}"
            plant.project, plant.agent = f"plot-{number % 3}", ("codex", "wave")[number % 2]
            plant.save()
        steps.append([])
        connection.connection.set_progress_handler(lambda: steps[-1].append(1), 10)
        html = client.get("/sessions/").text
        connection.connection.set_progress_handler(None, 0)
    assert 0 < len(steps[1]) < 1.1 * len(steps[0])
    assert re.findall(r'<option value="([^"]+)"', html)[:8] == [
        *("claude-code", "codex", "wave"),
        *("mill", "orchard", "plot-0", "plot-1", "plot-2"),
    ]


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


def badges(client, session):
    """Those of its row in History, which its own page must have too."""
    row = (
        client.get("/sessions/").text.partition(f'id="row-{session.id}"')[2].partition("</div>")[0]
    )
    page = client.get(f"/sessions/{session.id}/").text
    heading = page.partition('class="session-line"')[2].partition("</div>")[0]
    in_row, in_heading = (re.findall(r'class="badge"[^>]*>([^<]*)<', h) for h in (row, heading))
    assert row and in_row == in_heading
    return in_row


def test_a_session_of_an_extra_store_carries_its_label(yard, past, indexed, client):
    local = past().prompt("Plant")
    remote = Transcript(yard.folder / "synced").prompt("Grind")
    yard.write_config(
        f'[[stores]]\nagent = "claude-code"\npath = "{remote.home}"\nlabel = "laptop"\n'
    )
    indexed()
    assert badges(client, find_session(remote.id)) == ["laptop"]
    assert badges(client, find_session(local.id)) == []


def test_an_imported_session_is_marked(yard, past, indexed, client, page_of):
    session = past().prompt("Plant").reply("Done")
    indexed()
    folder = bundles.export(session, yard.folder / "out")
    bundles.empty_home(yard)
    bundles.add(folder)
    indexed()
    assert badges(client, find_session(session.id)) == ["imported"]
    assert "imported from stays where it is" in page_of(session, "delete/")


def test_a_guessed_link_is_marked_and_a_known_one_is_not(yard, indexed, client):
    shutil.copytree(stores.FIXTURES / "samples/home/.wave", yard.home / ".wave")
    indexed()
    guessed = stores.session("6b19f0d4-27ce-4853-9fa1-c4e07d3b5a82")
    assert badges(client, guessed) == ["guessed link"]
    assert badges(client, stores.session("c47a90b3-e518-4d2c-a6f9-03d89c0d1e2f")) == []
    assert "· guessed link" in client.get(f"/sessions/{guessed.parent_id}/").text


def test_a_configured_agent_is_shown_by_its_label(yard, past, indexed, client):
    past().prompt("Plant").reply("Done")
    indexed()
    unlock_index()
    Session.objects.update(agent="heron")
    assert ">heron</span>" in client.get("/").text
    yard.write_config('[agents.heron]\ncommand = ["heron", "acp"]\nlabel = "Grey Heron"\n')
    assert ">Grey Heron</span>" in client.get("/").text
    assert '"heron">Grey Heron</option>' in client.get("/sessions/").text


def test_header_shows_indexing_progress_or_error(indexed, client, monkeypatch):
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


def test_unreadable_store_is_not_shown_as_empty(past, indexed, client):
    past().write({"type": "from-a-later-version"})
    indexed()
    assert "Files that cannot be read" in client.get("/").text
