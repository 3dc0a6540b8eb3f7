"""What an earlier release stored opens whole."""

import json

import pytest

from sessions_app import transcript
from sessions_app.models import Session
from sessions_app.serializers import message_json, session_json
from tests.support.yard import CHECKOUT

HOMES = sorted((CHECKOUT / "tests/fixtures/homes").glob("version-*"))
pytestmark = pytest.mark.parametrize("stored", HOMES, ids=lambda folder: folder.name)


def test_every_session_is_listed_as_it_was(stored, yard, indexed):
    yard.copy_home(stored / "home")
    expected = {each["id"]: each for each in json.loads((stored / "expected.json").read_text())}

    indexed()

    sessions = list(Session.objects.listed())
    assert {session.id for session in sessions} == expected.keys()
    for session in sessions:
        messages = map(message_json, transcript.stream(session))
        found = session_json(session) | {"messages": [[m["kind"], m["text"]] for m in messages]}
        assert {name: found[name] for name in expected[session.id]} == expected[session.id]


def test_every_saved_bundle_verifies(stored, yard):
    bundles = list((stored / "home/.openagents/sessions").iterdir())

    assert {yard.run("verify", bundle).returncode for bundle in bundles} == {0}


def test_a_cancelled_task_resumes_with_its_held_message(stored, yard, scripted):
    yard.copy_home(stored / "home")
    scripted.configure("")
    for journal in (yard.own / "journal").iterdir():
        journal.write_text(journal.read_text().replace("/home/dev/orchard", str(scripted.project)))
    [task] = [each["id"] for each in yard.json("session", "list") if each["queue"]]

    scripted.act(task, "resume")

    scripted.wait(task, "completed")
    assert scripted.texts(task)[-1] == "held"
