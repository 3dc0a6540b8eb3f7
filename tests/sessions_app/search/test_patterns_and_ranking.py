from datetime import UTC, datetime, timedelta

import pytest

from sessions_app.search import scanning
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
