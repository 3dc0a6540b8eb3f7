"""Mistral Vibe's three formats, beyond what the case of that name pins."""

import pytest

from sessions_app.core.entries import Kind
from sessions_app.readers import registry
from tests.support import stores

STORE = ".vibe/logs/session"
UNIFIED, LOGGED = "84835434-5177-f42d-5ce8-118ab2f0a87e", "958cfb2e-fd93-1718-c198-7dc65cb90414"
HELLO = {"role": "user", "content": "Hello"}


@pytest.fixture
def recorded(yard, indexed):
    yard.copy_home(stores.FIXTURES / "cases/mistral-vibe/home")
    indexed()
    return yard.home / STORE


@pytest.mark.usefixtures("recorded")
@pytest.mark.parametrize("session", [UNIFIED, LOGGED])
def test_edits_and_an_exit_code(session):
    assert [edit[1:] for edit in stores.edits(session)] == [("edit", 1, 1), ("create", 1, 0)]
    assert stores.entries(session, Kind.RESULT)[2].exit_code == 3


def test_the_journal_continues_the_snapshot(recorded, indexed):
    prompt = {"id": "p", "type": "message", **HELLO}
    changes = [
        {"op": "append_entry", "entry": prompt},
        {"op": "append_entry", "entry": prompt | {"id": "withdrawn"}},
        {"op": "remove_entry", "id": "withdrawn"},
        {"op": "replace_entry", "id": "p", "entry": prompt | {"content": "Hello again"}},
    ]
    journal = recorded / "unified" / UNIFIED / "journal/0000000000000076.jsonl"
    stores.append(journal, {"type": "projection_delta", "payload": {"delta": changes}})

    [source] = registry.reader("mistral-vibe").locate(recorded, journal)
    indexed()

    assert source.key == UNIFIED
    assert stores.shown(UNIFIED)[-2:] == ["reply: The pear is added.", "prompt: Hello again"]


def test_a_document_of_version_1(yard, indexed):
    metadata = {"session_id": "s1", "stats": {"session_prompt_tokens": 9}}
    messages = [{"role": "system", "content": "Be brief"}, HELLO]
    document = {"metadata": metadata, "messages": messages}
    stores.write_json(yard.home / STORE / "session_20251228_105631_s1.json", document)

    indexed()

    assert (stores.shown("s1"), stores.tokens("s1")) == (["prompt: Hello"], (9, 0, 0))
    assert "Not read" not in yard.run_process("index").stderr


def test_the_totals_from_before_a_compaction_count_once(yard, indexed):
    summary = {"role": "user", "content": "So far", "injected": True}
    for name, earlier, first, sent in (("aa", None, HELLO, 900), ("bb", "aa", summary, 1000)):
        folder = yard.home / STORE / f"session_20260603_090000_{name}"
        stores.append(folder / "messages.jsonl", first, HELLO)
        meta = {"session_id": name, "parent_session_id": earlier}
        stores.write_json(folder / "meta.json", meta | {"stats": {"session_prompt_tokens": sent}})

    indexed()

    assert (stores.tokens("aa")[0], stores.tokens("bb")[0]) == (900, 100)
