from datetime import UTC, datetime, timedelta

import pytest

from sessions_app.search import find, matching, ranking, scanning
from sessions_app.search.query import parse
from tests.support import stores
from tests.support.claude_store import Transcript


def titles(yard, query):
    return list(dict.fromkeys(hit["title"] for hit in yard.json("search", query)))


@pytest.fixture
def logs(yard):
    earlier = datetime.now(UTC) - timedelta(hours=1)
    Transcript(yard.home, start=earlier).prompt("One").bash(
        "make", "error E0432 in repay_v2(order)"
    )
    Transcript(yard.home).prompt("Two").bash("make", "x->y: E12\n" + "a" * 50_000 + "!")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("contains:PAY_V2(", ["One"]),
        ("contains:->", ["Two"]),
        ('contains:"0432 in"', ["One"]),
        (r"regex:E\d{4}", ["One"]),
        (r"regex:E\d+ error", ["One"]),
        (r"regex:E\d+ in:prompts", []),
        (r"regex:^(a+)+$", []),
        ("regex:z*", ["Two", "One"]),
    ],
)
def test_a_pattern_finds_what_words_cannot(yard, logs, query, found):
    assert titles(yard, query) == found


@pytest.mark.parametrize("pattern", ["(", "(?<=a)b", "((a{999}){999}){999}"])
def test_a_bad_pattern_is_refused(yard, logs, pattern):
    assert "regular expression" in yard.run("search", f"regex:{pattern}", check=False).stderr


def test_slices_give_each_hit_once_and_say_how_far_they_are(logs, indexed, client, monkeypatch):
    indexed()
    monkeypatch.setattr(scanning, "SLICE_SECONDS", 0)
    address, hits, progress = "/api/search?q=contains:make", [], []
    while address:
        page = client.get(address).json()
        address, hits = page["next"], hits + [hit["title"] for hit in page["hits"]]
        progress.append(page["progress"]["done"])

    assert hits == ["Two", "One"]
    assert progress == sorted(progress) and set(progress) == {0, 1, 2}
    assert 'hx-trigger="load"' in client.get("/search/?q=contains:make").text
    assert client.get("/api/search?q=contains:make&cursor=x").status_code == 400


def test_a_session_about_a_word_outranks_a_newer_mention_but_not_for_ever(yard):
    for title, days in (("Fix the webhook", 3), ("Old webhook work", 900)):
        session = Transcript(yard.home, start=datetime.now(UTC) - timedelta(days=days)).prompt(
            title
        )
        session.reply("The webhook retries").reply("The webhook works")
    Transcript(yard.home).prompt("Tidy up").reply("I left the webhook alone")

    assert titles(yard, "webhook") == ["Fix the webhook", "Tidy up", "Old webhook work"]


@pytest.fixture
def orchard(yard, indexed):
    """Many sessions that mention a pear, and an older one about it that is continued later."""
    for number in range(30):
        start = datetime(2026, 5, 10, tzinfo=UTC) - timedelta(hours=number)
        session = Transcript(yard.home, f"/src/row{number % 2}", start=start).prompt("Prune")
        for _ in range(4):
            session.reply("A pear").bash("ls", "pear")
    about = Transcript(yard.home, "/src/row0", start=datetime(2026, 5, 1, tzinfo=UTC))
    for _ in range(2):
        for _ in range(15):
            about.prompt("Pick a pear").reply("Picked").bash("ls", "pear")
        indexed()
    return about


def sample_common_words(monkeypatch):
    monkeypatch.setattr(ranking, "SAMPLED_MATCHES", 12)
    monkeypatch.setattr(ranking, "LEADERS", 2)


@pytest.mark.parametrize("query", ["pear", "pear in:output", "pear project:row0"])
def test_a_common_word_has_the_same_hits_and_best_session_when_it_is_sampled(
    orchard, monkeypatch, query
):
    expected = list(ranking.across_sessions(parse(query)))
    sample_common_words(monkeypatch)

    found = list(ranking.across_sessions(parse(query)))

    assert sorted(found) == sorted(expected)
    assert found[:3] == expected[:3]
    assert (found[0].session_row, found[2].more) == (stores.session(orchard.id).row, 27)


def test_the_first_hits_of_a_common_word_look_up_few_of_its_matches(orchard, monkeypatch):
    looked_up, session_groups = [], matching.session_groups
    sample_common_words(monkeypatch)
    monkeypatch.setattr(
        matching, "session_groups", lambda q, ids: looked_up.extend(ids) or session_groups(q, ids)
    )

    assert len(find("pear", limit=3).hits) == 3

    assert len(looked_up) <= 13 + 30 + 4  # the sample and two sessions, of 150 matches
