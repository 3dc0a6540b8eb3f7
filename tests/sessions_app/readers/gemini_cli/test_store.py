import pytest

from sessions_app.core.entries import Kind
from tests.sessions_app.readers.codex import rollouts
from tests.sessions_app.readers.gemini_cli.chats import (
    CHAT,
    DIRECTORY,
    HASH,
    header,
    model,
    tool_call,
    user,
    write_document,
    write_log,
)
from tests.support.stores import append, listed, loaded, session, shown, tokens

ONE = [user("u1", "One"), model("m1", "1")]
TWO = [user("u2", "Two"), model("m2", "2")]
BOTH_SHOWN = ["prompt: One", "reply: 1", "prompt: Two", "reply: 2"]
CHILD = "bbbbbbbb-0000-4000-8000-000000000000"


def test_a_document_is_followed_as_it_grows_and_into_its_log(yard, indexed):
    write_document(yard, header(lastUpdated="1"), ONE[0])
    indexed()
    write_document(yard, header(lastUpdated="2"), *ONE)
    indexed()
    assert shown(CHAT) == BOTH_SHOWN[:2]
    write_log(yard, header(), *ONE, *TWO)
    indexed()
    assert (shown(CHAT), tokens(CHAT)) == (BOTH_SHOWN, (120, 80, 14))


def test_stale_copies_and_stubs_do_not_hide_the_chat(yard, indexed):
    write_log(yard, header(), *ONE, *TWO)
    write_log(yard, header(), *ONE, project=HASH)
    write_log(yard, header(), minute="30")
    indexed()
    assert shown(CHAT) == BOTH_SHOWN


def test_a_sessions_documents_are_joined(yard, indexed):
    write_document(yard, header(), *ONE)
    write_document(yard, header(), *TWO, minute="30")
    indexed()
    assert shown(CHAT) == BOTH_SHOWN


def test_a_chat_without_a_prompt_is_hidden(yard, indexed):
    write_log(yard, header(), user("u0", "<session_context>Hello</session_context>"))
    indexed()
    assert listed() == []


def test_a_nested_chat_is_the_subagent_of_the_call_that_names_it(yard, indexed):
    asked = tool_call("codebase_investigator", {"objective": "Look"}, "Done", agentId=CHILD)
    parent = write_log(yard, header(), ONE[0], model("m1", "", toolCalls=[asked]))
    result = {"$set": {"summary": '{"response": "2"}'}}
    append(parent.parent / CHAT / f"{CHILD}.jsonl", header(CHILD, kind="subagent"), *TWO, result)
    indexed()
    child, [made] = session(CHILD), loaded(CHAT, Kind.CALL)
    assert (child.parent, child.title, child.parent_call) == (session(CHAT), "Two", made.row.call)
    assert made.entry.tool.kind == "subagent"


def test_a_subagent_with_its_parents_id_does_not_replace_it(yard, indexed):
    write_document(yard, header(kind="main"), *ONE)
    child = write_document(yard, header(kind="subagent"), *TWO, minute="30")
    indexed()
    assert (shown(CHAT), shown(child.stem)) == (BOTH_SHOWN[:2], BOTH_SHOWN[2:])
    assert session(child.stem).parent == session(CHAT)


@pytest.mark.parametrize(
    ("project", "place", "content"),
    [
        ("observatory", "tmp/observatory/.project_root", f"{DIRECTORY}\r\n"),
        ("observatory", "projects.json", f'{{"projects": {{"{DIRECTORY}": "observatory"}}}}'),
        (HASH, "projects.json", f'{{"projects": {{"{DIRECTORY}": "observatory"}}}}'),
        (HASH, "trustedFolders.json", f'{{"{DIRECTORY}": "TRUST_FOLDER"}}'),
        (HASH, "tmp/observatory/.project_root", DIRECTORY),
    ],
)
def test_the_directory_comes_from_the_project_and_trust_lists(
    yard, indexed, project, place, content
):
    write_log(yard, header(), *ONE, project=project)
    append(yard.home / ".gemini" / place).write_text(content)
    indexed()
    assert session(CHAT).cwd == DIRECTORY


@pytest.mark.parametrize(("path", "cwd"), [(f"{DIRECTORY}/src/a.py", DIRECTORY), ("/etc/a", "")])
def test_a_path_in_the_chat_gives_the_directory_only_if_the_hash_fits(yard, indexed, path, cwd):
    read = tool_call("read_file", {"absolute_path": path}, "pass")
    write_log(yard, header(), ONE[0], model("m1", "", toolCalls=[read]), project=HASH)
    indexed()
    assert session(CHAT).cwd == cwd


def test_another_agents_session_gives_the_directory(yard, indexed):
    write_log(yard, header(), *ONE, project=HASH)
    indexed()
    rollouts.write(yard, rollouts.header(cwd=DIRECTORY), *rollouts.exchange("Go", "Gone"))
    indexed()
    assert session(CHAT).cwd == DIRECTORY
