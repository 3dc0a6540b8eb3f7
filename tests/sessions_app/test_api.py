from datetime import UTC, datetime

from tests.support.claude_store import Transcript

MAY = datetime(2026, 5, 1, tzinfo=UTC)


def every_page(client, address, name):
    found = []
    while address:
        page = client.get(address).json()
        found += page[name]
        address = page["next"]
    return found


def test_sessions_are_paged_newest_first_even_when_times_tie(yard, indexed, client):
    for number in range(7):
        Transcript(yard.home, start=MAY.replace(day=1 + number // 3)).prompt(f"Task {number}")
    indexed()

    sessions = every_page(client, "/api/sessions?limit=2", "sessions")

    assert sorted(each["title"] for each in sessions) == [f"Task {n}" for n in range(7)]
    times = [each["updated_at"] for each in sessions]
    assert times == sorted(times, reverse=True)


def test_messages_and_hits_are_paged(yard, indexed, client):
    session = Transcript(yard.home)
    for number in range(5):
        session.prompt(f"medlar {number}")
    indexed()

    messages = every_page(client, f"/api/sessions/{session.id}/messages?limit=2", "messages")
    hits = every_page(client, f"/api/search?q=medlar&session={session.id}&limit=2", "hits")

    assert [each["text"] for each in messages] == [f"medlar {n}" for n in range(5)]
    assert [each["snippet"] for each in hits] == [f"medlar {n}" for n in range(5)]


def test_errors_are_json_with_their_cause(indexed, client):
    indexed()

    answers = {
        404: client.get("/api/sessions/nobody"),
        400: client.get("/api/sessions?limit=many"),
        405: client.delete("/api/sessions"),
    }

    assert {status: each.status_code for status, each in answers.items()} == {
        status: status for status in answers
    }
    assert "'nobody'" in answers[404].json()["error"]
    assert "limit must be a whole number" in answers[400].json()["error"]
    assert answers[405]["Allow"] == "GET, POST"
    assert client.get("/api/nothing").json() == {"error": "There is nothing at this address."}
