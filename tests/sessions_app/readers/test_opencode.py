"""What an OpenCode session shows, in each generation of its store."""

import json
from contextlib import closing

import pytest

from sessions_app import transcript
from tests.support import stores
from tests.support.opencode_store import (
    SECOND_TABLES,
    SESSION_MESSAGE,
    START,
    TOKENS,
    Database,
    data_folder,
    text,
    tool,
)


@pytest.fixture
def database(yard):
    with closing(Database(data_folder(yard.home) / "opencode.db")) as opened:
        yield opened


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))


def add_second(database, session, seq, role, **data):
    data = {"time": {"created": START}, **data}
    return database.insert("session_message", session_id=session, type=role, seq=seq, data=data)


def test_a_tool_part_is_a_call_and_its_result(database, indexed):
    session = database.session()
    database.prompt(session, "Test", text("Called the Read tool", synthetic=True))
    database.reply(
        session,
        {"type": "reasoning", "text": "Hm."},
        tool("bash", {"command": "false"}, output="no", metadata={"exit": 1}),
        tool("read", {"filePath": "/x"}, "error", error="Not found"),
        tool(
            "edit",
            {"filePath": "/y", "oldString": "a", "newString": "b"},
            output="Edited",
            metadata={"diff": "--- /y\n+++ /y\n@@ -1,2 +1,2 @@\n-a\n-a\n+b\n+b\n"},
        ),
    )
    indexed()

    assert [
        (m["kind"], m["text"], m.get("failed"), m.get("exit_code"))
        for m in stores.messages(session)
    ] == [
        ("prompt", "Test", None, None),
        ("context", "Called the Read tool", None, None),
        ("thinking", "Hm.", None, None),
        ("call", "bash false", None, None),
        ("result", "no", True, 1),
        ("call", "read /x", None, None),
        ("result", "Not found", True, None),
        ("call", "edit /y", None, None),
        ("result", "Edited", None, None),
    ]
    assert stores.session(session).lines_added == 2


@pytest.mark.parametrize(("total", "output"), [(138, 8), (135, 5), (None, 8)])
def test_reasoning_is_added_to_the_output_unless_the_total_shows_it_is_included(
    total, output, database, indexed
):
    session, tokens = database.session(), TOKENS | {"reasoning": 3, "total": total}
    database.prompt(session, "Think")
    database.reply(session, "Done.", {"type": "step-finish", "tokens": tokens}, tokens=tokens)
    indexed()

    assert stores.tokens(session) == (10, 100, output)


def test_a_placeholder_title_is_replaced_by_the_prompt_without_its_quotes(database, indexed):
    session = database.session("New session - 2026-06-03T09:00:00.000Z")
    database.prompt(session, '"Bake \\"rye\\" now"')
    database.session("Never prompted")
    indexed()

    assert stores.listed() == [session]
    assert stores.session(session).title == 'Bake "rye" now'


@pytest.mark.parametrize(
    ("error", "reason", "shown"),
    [
        ({"name": "MessageAbortedError"}, "cancelled", ("interruption", "Interrupted")),
        ({"name": "APIError", "data": {"message": "Overloaded"}}, "error", ("error", "Overloaded")),
    ],
)
def test_a_failed_message_ends_the_session(error, reason, shown, database, indexed):
    session = database.session()
    database.prompt(session, "Bake")
    database.reply(session, "Half", error=error)
    indexed()

    assert stores.session(session).reason == reason
    assert stores.said(session)[1:] == [("reply", "Half"), shown]


def test_a_compaction_is_one_entry_with_its_summary(database, indexed):
    session = database.session()
    database.turn(session, "Bake")
    request, _ = database.message(session, {"role": "user"}, {"type": "compaction"})
    database.reply(session, "So far: baked", summary=True, parentID=request)
    indexed()

    assert stores.said(session)[2:] == [("compaction", "So far: baked")]


@pytest.mark.parametrize("title", ["Bake (fork #1)", "Renamed"])
def test_a_fork_counts_only_its_own_usage(title, database, indexed):
    original = database.session()
    database.prompt(original, "Bake")
    database.reply(original, tool("bash", {"command": "ls"}, output=""))
    fork = database.session(title, id="ses_0")
    for message, info in database.run("SELECT id, data FROM message").fetchall():
        parts = database.run("SELECT data FROM part WHERE message_id = ?", (message,)).fetchall()
        database.message(fork, json.loads(info), *(json.loads(part) for (part,) in parts))
    database.turn(fork, "Slice")
    indexed()

    assert stores.tokens(original) == stores.tokens(fork) == (10, 100, 5)
    assert [stores.session(each).tool_calls for each in (original, fork)] == [1, 0]


def test_a_running_task_links_its_child_to_its_call(database, indexed):
    parent = database.session()
    child = database.session("Weigh (@explore subagent)", parent_id=parent)
    database.prompt(parent, "Bake")
    database.reply(
        parent, tool("task", {"prompt": "Weigh"}, "running", metadata={"sessionId": child})
    )
    database.prompt(child, "Weigh")
    indexed()

    found = stores.session(child)
    assert (found.parent.native_id, found.subagent_type) == (parent, "explore")
    assert found.parent_call == found.parent.entries.get(call__isnull=False).call


def test_the_earliest_per_project_files_are_read(yard, indexed):
    storage = data_folder(yard.home) / "project/home-dev-bakery/storage/session"
    call = {"state": "result", "toolCallId": "c1", "toolName": "bash", "args": {"command": "ls"}}
    assistant = {"modelID": "m", "path": {"cwd": "/home/dev/bakery"}, "tokens": TOKENS}
    write(storage / "info/ses_1.json", {"id": "ses_1", "title": "Old", "time": {"created": START}})
    write(storage / "message/ses_1/msg_1.json", {"role": "user", "time": {"created": START}})
    write(storage / "part/ses_1/msg_1/prt_1.json", text("Bake"))
    write(
        storage / "message/ses_1/msg_2.json",
        {
            "role": "assistant",
            "parts": [{"type": "tool-invocation", "toolInvocation": call | {"result": "rye"}}],
            "metadata": {
                "time": {"created": START, "completed": START},
                "assistant": assistant,
                "tool": {"c1": {"exit": 0}},
            },
        },
    )
    indexed()

    assert stores.said("ses_1") == [("prompt", "Bake"), ("call", "bash ls"), ("result", "rye")]
    assert stores.messages("ses_1")[-1]["exit_code"] == 0
    assert (stores.session("ses_1").cwd, stores.tokens("ses_1")) == (
        "/home/dev/bakery",
        (10, 100, 5),
    )


def test_each_migration_takes_over_the_session_without_doubling_it(yard, indexed):
    storage = data_folder(yard.home) / "storage"
    write(storage / "session/global/ses_1.json", {"id": "ses_1", "title": "Bake"})
    write(storage / "message/ses_1/msg_1.json", {"role": "user"})
    write(storage / "part/msg_1/prt_1.json", text("In files"))
    indexed()
    assert stores.said("ses_1") == [("prompt", "In files")]

    with closing(Database(data_folder(yard.home) / "opencode-beta.db")) as database:
        database.prompt(database.session(id="ses_1"), "In 1.x")
        database.connection.executescript(SECOND_TABLES)
        database.session(id="ses_1", table="session_v2")
        indexed()
        assert stores.said("ses_1") == [("prompt", "In 1.x")]

        add_second(database, "ses_1", 1, "user", text="In 2.x")
        indexed()
        assert stores.said("ses_1") == [("prompt", "In 2.x")]


def test_switches_in_a_late_first_generation_database_do_not_hide_its_messages(database, indexed):
    database.run(SESSION_MESSAGE)
    session = database.session()
    database.turn(session, "Bake")
    add_second(database, session, 1, "model-switched", model={"id": "m"})
    indexed()

    assert stores.said(session) == [("prompt", "Bake"), ("reply", "Done.")]


def test_a_fresh_second_generation_database_is_read_in_the_order_of_seq(yard, indexed):
    with closing(Database(data_folder(yard.home) / "opencode.db", SECOND_TABLES)) as database:
        session = database.session(None, table="session_v2")
        add_second(database, session, 4, "compaction", summary="So far")
        add_second(database, session, 3, "assistant", content=[text("Done.")], model={"id": "m"})
        add_second(database, session, 2, "synthetic", text="Reminder")
        add_second(database, session, 1, "user", text="Bake")
    indexed()

    assert [kind for kind, _ in stores.said(session)] == [
        "prompt",
        "context",
        "reply",
        "compaction",
    ]
    assert stores.entries(session)[2].model == "m"


def test_the_export_has_the_last_version_of_every_row(database, indexed):
    session = database.session()
    prompt, _, reply, part = database.turn(session, "Bake", "Ba")
    indexed()
    database.update("part", part, text("Baked."))
    indexed()

    exported = transcript.native_export(stores.session(session))

    assert (exported["info"]["id"], exported["info"]["title"]) == (session, "Bake")
    assert exported["info"]["time"]["created"] >= START
    assert [message["info"]["id"] for message in exported["messages"]] == [prompt, reply]
    assert exported["messages"][1]["parts"] == [
        {"id": part, "sessionID": session, "messageID": reply, **text("Baked.")}
    ]
