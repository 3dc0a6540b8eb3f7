"""Every reader gives the sessions, numbers and search hits that a sample's expected.json lists."""

import json
from collections import Counter

import pytest

from sessions_app import serializers
from sessions_app.models import Session
from tests.support import stores

PINNED = (
    *("parent_native_id", "cwd", "project", "title", "status", "tool_calls"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
)


def identity(session):
    return session["agent"], session["native_id"]


def assert_transcript(want):
    if not want.keys() & {"shows", "hides", "typed_prompts", "failed_results"}:
        return
    messages = stores.messages(want["native_id"])
    text = "\n".join(message["text"] for message in messages)
    assert [part for part in want.get("shows", []) if part not in text] == []
    assert [part for part in want.get("hides", []) if part in text] == []
    if "typed_prompts" in want:
        prompts = [message["text"] for message in messages if message["kind"] == "prompt"]
        assert prompts == want["typed_prompts"]
    if "failed_results" in want:
        assert sum(bool(message.get("failed")) for message in messages) == want["failed_results"]


@pytest.mark.parametrize("name", [*stores.CASES, "samples", *stores.SLOW_SHARED_STORES])
def test_a_sample_is_indexed_as_expected(name, request, yard, indexed):
    folder = stores.store_folder(request, name)
    expected = json.loads((folder / "expected.json").read_text())
    wanted = {identity(session): session for session in expected["sessions"]}
    yard.copy_home(folder / "home")
    for pattern in expected.get("newest", []):
        for path in yard.home.glob(pattern):
            path.touch()

    indexed()

    listed = serializers.sessions_json(Session.objects.listed())
    native = {session["id"]: session["native_id"] for session in listed}
    listed = [each | {"parent_native_id": native.get(each["parent_id"])} for each in listed]
    # Claude Code's 1.x subagents have no ids to list, so their parent's numbers are left open.
    unpinned = {key for key, session in wanted.items() if "tool_calls" not in session}
    listed = [
        session
        for session in listed
        if identity(session) in wanted
        or (session["agent"], session["parent_native_id"]) not in unpinned
    ]
    assert Counter(map(identity, listed)) == Counter(wanted.keys())
    for session in listed:
        pinned = {
            name: value for name, value in wanted[identity(session)].items() if name in PINNED
        }
        assert {name: session[name] for name in pinned} == pinned, identity(session)
        want = wanted[identity(session)]
        if "cost_usd" in want:
            assert session["cost_usd"] == pytest.approx(want["cost_usd"], rel=0.005)
        assert_transcript(want)
    for search in expected.get("search", []):
        assert stores.found_in(search["query"]) >= set(search["native_ids"]), search["query"]
    assert stores.errors() == []
