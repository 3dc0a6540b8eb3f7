from datetime import UTC, datetime

import pytest
from django.test import Client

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


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/api/sessions?agnet=codex", "unknown parameter 'agnet'; the choices are agent, before,"),
        ("/api/sessions/s1?limit=1", "unknown parameter 'limit'; this takes no parameters"),
        ("/api/sessions/s1/bundle.zip?privcy=hashes", "unknown parameter 'privcy'"),
        ("/api/sessions/s1/messages?from=-1", "from must be a whole number"),
    ],
)
def test_bad_query_parameter_is_refused_by_name(client, path, message):
    response = client.get(path)

    assert response.status_code == 400
    assert response.json()["error"].startswith(message)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "A JSON body is required"),
        ("{", "Invalid JSON: EOF"),
        ('{"prompt": "\\ud800"}', "Invalid JSON"),
        ("{}", "prompt is required"),
        ('{"prompt": "hi", "images": [{}]}', "images (item 1).media_type is required"),
        ('{"prompt": "hi", "agnet": "codex"}', "unknown field 'agnet'"),
    ],
)
def test_bad_body_is_refused_with_its_cause(client, body, message):
    response = client.generic("POST", "/api/sessions", body, "application/json")

    assert response.status_code == 400
    assert response.json()["error"].startswith(message)


def test_post_without_a_bearer_token_needs_the_csrf_token():
    response = Client(enforce_csrf_checks=True).post("/api/sessions/s1/cancel")

    assert response.status_code == 403


def test_openapi_describes_every_field_of_a_session(yard, indexed, client):
    Transcript(yard.home, id="s1").prompt("Hello")
    indexed()

    described = client.get("/api/openapi.json").json()["components"]["schemas"]["SessionOut"]

    assert set(described["required"]) == set(client.get("/api/sessions/s1").json())
    assert client.head("/api/sessions/s1").status_code == 200
    assert client.get("/api/docs").status_code == 404
