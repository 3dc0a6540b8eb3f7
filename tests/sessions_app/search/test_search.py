import random
from datetime import UTC, datetime

import pytest

from sessions_app.search import find
from tests.support.claude_store import Transcript

MAY, JUNE = datetime(2026, 5, 1, tzinfo=UTC), datetime(2026, 6, 1, tzinfo=UTC)


@pytest.fixture
def search(yard, indexed, client):
    shop = Transcript(yard.home, "/srv/shop", start=MAY).prompt("Why does the payment time out?")
    shop.reply(
        "Le café est fermé. 支付重试次数太多了。テストが失敗した", thinking="Maybe a quagmire"
    )
    shop.edit("/srv/shop/src/pay.py", "retry_count = 1", "retry_count = 3").title("Shop")
    mail = Transcript(yard.home, "/srv/mail", start=JUNE).prompt("Count each retry, out of time")
    mail.bash("grep -r smtp", "xyz " * 10_000 + "\x1b[31mECONNRESET\x1b[0m payment").title("Mail")
    indexed()
    return lambda query: client.get("/api/search", {"q": query}).json()


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("payment", ["Shop", "Mail"]),  # prose before output, although it is older
        ("PAYM", ["Shop", "Mail"]),
        ('"paym"', []),
        ("paym* does", ["Shop"]),
        ('"time out"', ["Shop"]),
        ("out time", ["Mail", "Shop"]),
        ("time out", ["Shop", "Mail"]),  # the words in a row, although it is older
        ("retry_count", ["Shop"]),
        ("src/pay.py", ["Shop"]),
        ("cafe ferme", ["Shop"]),
        ("重试", ["Shop"]),
        ("试重", []),
        ("失敗", ["Shop"]),
        ("quagmire", ["Shop"]),
        ("econnreset", ["Mail"]),
        ("mail", ["Mail"]),
        ("payment agent:claude", ["Shop", "Mail"]),
        ("payment agent:codex", []),
        ("project:mail payment", ["Mail"]),
        ("payment in:output", ["Mail"]),
        ("payment in:prompts", ["Shop"]),
        ("smtp in:commands", ["Mail"]),
        ("payment file:pay.py", ["Shop"]),
        ("file:src/pay.py", ["Shop"]),
        ("payment after:2026-05-15", ["Mail"]),
        ("payment before:2026-05-15", ["Shop"]),
    ],
)
def test_a_query_finds_its_sessions(search, query, titles):
    assert [hit["title"] for hit in search(query)["hits"]] == titles


def test_a_hit_shows_the_match_and_leads_to_it(search):
    [hit] = search("econnreset")["hits"]

    assert hit["snippet"] == "…" + "xyz " * 17 + "ECONNRESET payment"
    assert hit["url"] == f"/sessions/{hit['session_id']}/?at=2&q=econnreset#e2"


def test_invalid_filter_is_reported_and_ignored(search):
    found = search("payment in:nowhere after:soon")

    assert len(found["hits"]) == 2
    assert [problem.split()[0] for problem in found["problems"]] == ["in:nowhere", "after:soon"]


def test_any_text_is_a_valid_query(search):
    pieces = [
        *"\"*()^:-+{}\\%_'\0\u0301\u200bİß重 \n",
        *("AND", "NOT", "NEAR(", "text:", "in:", "after:", "file:", "agent:", "9999w", "payment"),
        "0001-01-01",
    ]
    chance = random.Random(7)
    for _ in range(300):
        assert "hits" in search("".join(chance.choices(pieces, k=chance.randint(1, 8))))


def test_a_pasted_error_comes_first_with_its_own_snippet(yard, indexed, client):
    printed = Transcript(yard.home, start=MAY).prompt("Build").title("Printed")
    printed.bash("make", "file is such; no matter")
    printed.bash("make", "a file " + "xyz " * 100 + "ld: no such file")
    Transcript(yard.home, start=JUNE).prompt("Such a file has no use").title("Loose")
    indexed()

    hits = client.get("/api/search", {"q": "no such file"}).json()["hits"]

    assert [hit["title"] for hit in hits] == ["Printed", "Printed", "Loose"]
    assert hits[0]["snippet"].endswith("ld: no such file")


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("thermocouple", "Thermocouple"),
        ("thermo", "Thermocouple"),
        ("ThermocoupleOffset", "ThermocoupleOffset"),
        ('"read thermocouple"', "readThermocouple"),
        ("readthermocoupleoffset", "readThermocoupleOffset"),
        ("server", "Server"),
        ("decode", "Decode"),
    ],
)
def test_a_part_of_a_camel_case_name_is_found_and_marked(yard, indexed, query, marked):
    Transcript(yard.home).prompt("Go").bash("cat", "readThermocoupleOffset(HTTPServer.utf8Decode)")
    indexed()
    [hit] = find(query).hits
    assert [text for text, is_match in hit.snippet if is_match] == [marked]


@pytest.mark.parametrize(
    ("agent", "hits"), [('"Claude Code"', 2), ("claude-code", 2), ("Codex", 0)]
)
def test_an_agent_is_found_by_its_label_or_its_name(search, agent, hits):
    assert len(search(f"payment agent:{agent}")["hits"]) == hits


def test_a_search_in_a_session_includes_its_subagents(yard, indexed, client):
    root = Transcript(yard.home).prompt("Damson one")
    root.subagent("Look").subagent("Deeper").reply("Damson two")
    Transcript(yard.home).prompt("Damson elsewhere")
    indexed()
    hits = client.get("/api/search", {"q": "damson", "session": root.id}).json()["hits"]
    assert [hit["snippet"] for hit in hits] == ["Damson one", "Damson two"]
