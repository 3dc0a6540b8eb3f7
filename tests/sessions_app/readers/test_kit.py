"""The kit's bases, through small readers of each kind of store."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import Struct

from sessions_app.core import paths, tool_calls
from sessions_app.core.entries import Entry, Kind
from sessions_app.core.items import Facts, InlineSession, Title, Usage
from sessions_app.indexing.scan import absent
from sessions_app.readers import documents, locations, registry
from sessions_app.readers.base import UnreadableSource
from sessions_app.readers.documents import Document, DocumentReader, Listing
from sessions_app.readers.fields import json_object
from sessions_app.readers.files import read_optional_json, read_text
from sessions_app.readers.formats import anthropic, openai
from sessions_app.readers.jsonl import JsonlReader
from sessions_app.readers.locations import Location, Registration
from sessions_app.readers.sqlite import SqliteReader
from sessions_app.reports.stores import report_stores
from sessions_app.serializers import session_json
from tests.support import claude_store, stores


class Said(Struct, tag="said"):
    text: str = ""
    cwd: str = ""
    timestamp: str = ""


class Answered(Struct, tag="answered"):
    text: str
    tokens: int = 0
    aside: str = ""


class Lines(JsonlReader):
    version = 1
    logs = ("chats/{key}.jsonl", "chats/{parent}/helpers/{key}.jsonl")
    sidecars = ("{stem}.meta.json",)
    unknown_files = ("chats/*",)
    record_type = Said | Answered
    ignored_types = ("ping",)

    def context(self, source):
        return read_optional_json(self.sidecar_paths(Path(source.path))[0])

    def parse_context(self, context):
        yield Title(context["title"])
        yield Facts(turn=context.get("turn"))

    def parse(self, record):
        if isinstance(record, Said):
            yield from (Facts(cwd=record.cwd), Entry(Kind.PROMPT, record.text))
            return
        yield from (Entry(Kind.REPLY, record.text, model="gpt-5"), Usage("", output=record.tokens))
        if record.aside:
            yield from (InlineSession("aside"), Facts(native_id="aside", parent_key="one"))
            yield Entry(Kind.PROMPT, record.aside)


class Mixed(SqliteReader):
    version = 1
    databases = ("state.db",)
    documents = ("tasks/{key}/history.json",)
    tables = ("chat", "message")

    def list_rows(self, database):
        return [Listing(*row.values()) for row in database.rows("SELECT id, revision FROM chat")]

    def load_rows(self, database, key):
        rows = database.rows("SELECT data FROM message WHERE chat = ?", key)
        return Document({}, [json_object(row["data"]) for row in rows])

    def parse_context(self, context):
        yield Usage("", input=context["total"])

    def parse(self, record):
        yield from anthropic.entries(record["role"], record["content"])


class Diary(DocumentReader):
    version = 1
    collections = (".",)

    def list_sessions(self, path):
        days = read_text(path).split("# ")[1:]
        return [Listing(day.split()[0], len(day)) for day in days]

    def load(self, source):
        day = read_text(Path(source.path)).split(f"# {source.key}\n")[1].partition("# ")[0]
        return Document({}, [{"text": line} for line in day.splitlines()])

    def parse(self, record):
        yield Entry(Kind.PROMPT, record["text"])


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    added = {
        "lines": Registration(
            "Lines", f"{__name__}:Lines", (Location("~/.lines"),), records_usage=False
        ),
        "mixed": Registration("Mixed", f"{__name__}:Mixed", locations.vscode("mixed")),
        "diary": Registration("Diary", f"{__name__}:Diary", in_projects=(".diary.md",)),
    }
    for name, registration in added.items():
        monkeypatch.setitem(registry.READERS, name, registration)
    yield
    registry.reader.cache_clear()


def said(text, **fields):
    return {"type": "said", "text": text, **fields}


def answered(text, **fields):
    return {"type": "answered", "text": text, **fields}


def turn(role, *blocks):
    content = [{"type": "text", "text": each} if isinstance(each, str) else each for each in blocks]
    return {"role": role, "content": content}


def report(agent):
    return next(store for store in report_stores().stores if store.reader == agent and store.exists)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


CALL = {"type": "tool_use", "id": "c1", "name": "bash", "input": {"command": "ls"}}


@pytest.fixture
def chats(yard):
    return yard.home / ".lines/chats"


@pytest.fixture
def mixed(yard):
    return yard.home / ".config/Code/User/mixed"


def test_the_defaults_of_a_jsonl_reader(chats, indexed):
    first = said("Hello", cwd="/mill", timestamp="2026-06-03T09:00:00Z")
    rest = [answered("Hi", tokens="7"), said("More", cwd="/other"), answered("No", tokens=None)]
    stores.append(chats / "one.jsonl", first, *rest, {"type": "ping"}, {"type": "new"}, said([]))
    stores.append(chats / "one/helpers/two.jsonl", said("Look"))
    (chats / "three.bin").write_text("?")

    indexed()

    one, found = stores.session("one"), report("lines")
    assert (one.title, one.cwd, one.model, one.status) == ("Hello", "/mill", "gpt-5", "completed")
    assert (one.output_tokens, one.started_at) == (7, 1780477200000)
    assert stores.session("two").parent_id == one.id
    assert (found.unknown_types, found.skipped_lines) == ({"new": 1}, 1)
    assert [Path(problem.path).name for problem in found.unreadable] == ["three.bin"]


def test_usage_that_a_store_lacks_is_unknown(yard, chats, indexed):
    stores.append(chats / "one.jsonl", said("Hello"), answered("Hi"))
    stores.append(chats / "two.jsonl", said("Hello"), answered("Hi", tokens=7))

    indexed()

    one, two = (session_json(stores.session(name)) for name in ("one", "two"))
    assert (one["input_tokens"], one["output_tokens"], one["cost_usd"]) == (None, None, None)
    assert (two["input_tokens"], two["output_tokens"]) == (0, 7)
    assert "tokens" not in yard.run("session", "show", "one").stdout


def test_an_inline_session_has_a_turn_of_its_own(chats, indexed):
    stores.append(chats / "one.jsonl", said("Hello"), answered("Hi", aside="Unanswered"))

    indexed()

    assert stores.ending("one") == ("completed", None)
    assert stores.shown("aside") == ["prompt: Unanswered"]


def test_a_sidecar_leads_to_its_transcript_and_outranks_its_records(chats, indexed):
    transcript = stores.append(chats / "one.jsonl", said("Hello"), answered("Hi"))
    save(chats / "one.meta.json", {"title": "Named", "turn": "error"})

    [source] = registry.reader("lines").locate(chats.parent, chats / "one.meta.json")
    indexed()

    assert source.path == str(transcript)
    assert (stores.session("one").title, *stores.ending("one")) == ("Named", "aborted", "error")
    assert report("lines").unreadable == []


def test_a_document_that_is_revised_in_place_reads_like_its_last_form(mixed, indexed):
    path, prompt = mixed / "tasks/one/history.json", turn("user", "Hello")
    forms = [
        [prompt, turn("assistant", "Fir", CALL, "Draft")],
        [prompt, turn("assistant", CALL, "First")],
        [prompt, turn("assistant", "Final"), turn("user", "Again"), turn("assistant", "Done")],
    ]
    forms.append([turn("user", "Hello!"), *forms[-1][1:]])
    for total, messages in enumerate(forms, 1):
        save(path, {"total": total, "messages": messages})
        indexed()
    # These depend on when the file was first seen, since its records have no times.
    of_first_sight = ("started_at", "updated_at", "title", "evidence", "unread")
    followed = stores.snapshot(without=of_first_sight)

    assert stores.shown("one") == ["prompt: Hello!", "reply: Final", "prompt: Again", "reply: Done"]
    assert (stores.tokens("one"), stores.ending("one")) == ((4, 0, 0), ("completed", None))
    assert (stores.found_in("Draft"), report("mixed").set_aside) == (set(), [])
    shutil.rmtree(paths.data_directory())
    indexed()
    assert stores.snapshot(without=of_first_sight) == followed


def test_only_what_changed_in_a_document_is_fetched(mixed):
    path, reader = mixed / "tasks/one/history.json", registry.reader("mixed")
    log = [turn("user", str(number)) for number in range(documents.OPEN_RECORDS + 5)]
    save(path, log)
    [source] = reader.discover(mixed)
    cursor = reader.fetch(source, {}, 1).cursor

    def fetch(changed):
        save(path, changed)
        fetched = reader.fetch(source, cursor, 1)
        return len(fetched.lines), fetched.skipped, fetched.restart

    assert fetch([*log[:-1], turn("user", "revised"), turn("user", "new"), 5]) == (2, 1, False)
    assert fetch([turn("user", "long ago"), *log[1:]]) == (0, 0, True)
    assert fetch(log[:-1]) == (0, 0, True)


def test_a_damaged_document_is_named_and_the_rest_is_read(mixed, indexed):
    save(mixed / "tasks/one/history.json", [turn("user", "Hello")])
    save(mixed / "tasks/two/history.json", {"other": "format"})
    (mixed / "state.db").write_text("not a database, though it is named like one")

    indexed()

    assert stores.listed() == ["one"]
    assert {Path(each.path).name for each in report("mixed").unreadable} == {
        "history.json",
        "state.db",
    }


@pytest.fixture
def database(mixed):
    mixed.mkdir(parents=True)
    with closing(sqlite3.connect(mixed / "state.db", isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE chat (id PRIMARY KEY, revision);"
            "CREATE TABLE message (chat, data); CREATE TABLE account (token);"
        )
        yield connection


def add_message(database, chat, text):
    database.execute("INSERT INTO message VALUES (?, ?)", (chat, json.dumps(turn("user", text))))
    database.execute("REPLACE INTO chat VALUES (?, ?)", (chat, text))


def test_a_live_database_is_followed_through_its_log_and_outranks_files(mixed, database, indexed):
    save(mixed / "tasks/one/history.json", [turn("user", "Hello")])
    for chat in ("one", "two"):
        add_message(database, chat, "Hello")
    indexed()
    before = set(registry.reader("mixed").discover(mixed))

    add_message(database, "one", "Again")
    changed = set(registry.reader("mixed").locate(mixed, mixed / "state.db-wal")) - before
    indexed()

    assert [source.key for source in changed] == ["one"]
    assert stores.shown("one") == ["prompt: Hello", "prompt: Again"]
    assert stores.listed() == ["one", "two"]


def test_a_table_that_is_not_listed_cannot_be_read(mixed, database):
    with registry.reader("mixed").reading(mixed / "state.db") as tables:
        assert (tables.columns("chat"), tables.columns("absent")) == ({"id", "revision"}, set())
    with (
        pytest.raises(UnreadableSource, match=r"account\.token is prohibited"),
        registry.reader("mixed").reading(mixed / "state.db") as tables,
    ):
        tables.rows("SELECT token FROM account")


def test_a_log_of_several_sessions_is_found_through_a_known_project(yard, indexed):
    project = yard.home / "mill"
    project.mkdir()
    (project / ".diary.md").write_bytes(b"\xef\xbb\xbf# monday\r\nGrind\r\n# friday\r\nSift\r\n")
    claude_store.Transcript(yard.home, cwd=str(project)).prompt("Hello")

    indexed()

    assert (stores.shown("monday"), stores.shown("friday")) == (["prompt: Grind"], ["prompt: Sift"])
    assert registry.reader("diary").watched_folders(project / ".diary.md") == [project]


@pytest.mark.parametrize(
    ("store", "named"),
    [
        ("Library/Application Support/VSCodium/User/mixed", None),
        (".vscode-server/data/User/mixed", None),
        ("pc/AppData/Roaming/Code/User/mixed", "pc"),
        ("pc/AppData/Roaming/Code/User/mixed", "pc/AppData/Roaming/Code"),
        ("pc/AppData/Roaming/Code/User/mixed", "pc/AppData/Roaming/Code/User/mixed"),
    ],
)
def test_a_store_is_found_on_each_platform_and_in_a_synced_folder(yard, indexed, store, named):
    save(yard.home / store / "tasks/one/history.json", [turn("user", "Hello")])
    if named:
        yard.write_config(f'[[stores]]\nagent = "mixed"\npath = "~/{named}"')

    indexed()

    assert stores.listed() == ["one"]
    assert len([each for each in report_stores().vacant if each.reader == "mixed"]) == 1


def test_waiting_for_absent_stores_costs_one_stat_for_each_folder_above(tmp_path, monkeypatch):
    monkeypatch.setattr(absent, "_SETTLED_NS", -1)
    waiting, asked, stat = absent.AbsentStores(), [], Path.stat
    for number in range(50):
        assert waiting.check(number, tmp_path / f"agent{number}/sessions")
    waiting.appeared()

    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", lambda path, **more: asked.append(path) or stat(path, **more))
        assert (waiting.appeared(), asked) == (set(), [tmp_path])


def test_a_store_is_noticed_when_its_folders_are_made_one_by_one(tmp_path):
    waiting = absent.AbsentStores()
    waiting.check("store", tmp_path / "agent/sessions")

    (tmp_path / "agent").mkdir()
    assert waiting.appeared() == set()
    (tmp_path / "agent/sessions").mkdir()
    assert waiting.appeared() == {"store"}


def test_an_agents_own_names_for_tools_and_arguments():
    names = tool_calls.ToolNames({"swap": "edit"}, {"before": "old_string", "after": "new_string"})
    arguments = {"path": "a.py", "edits": [{"before": "x", "after": "y"}]}

    entry = tool_calls.call("Swap", arguments, names=names)

    assert (entry.tool.name, entry.tool.kind, entry.tool.input) == ("Swap", "edit", arguments)
    assert [(change.old, change.new) for change in entry.changes] == [("x", "y")]


def test_openais_chat_messages_and_items_give_the_same_entries():
    function = {"name": "bash", "arguments": '{"command": "ls"}'}
    picture = "data:image/png;base64,AAAA"
    chat = [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": [{"text": "Hi"}, {"image_url": {"url": picture}}]},
        {
            "role": "assistant",
            "reasoning_content": "Hm",
            "tool_calls": [{"id": "c", "function": function}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "a.py"},
    ]
    items = [
        {"type": "message", "role": "user", "content": [{"text": "Hi"}, {"image_url": picture}]},
        {"type": "reasoning", "summary": [{"text": "Hm"}]},
        {"type": "function_call", "call_id": "c", **function},
        {"type": "function_call_output", "call_id": "c", "output": "a.py"},
    ]

    from_chat, from_items = (
        [e for each in log for e in openai.entries(each)] for log in (chat, items)
    )

    assert from_chat == from_items
    assert [entry.kind for entry in from_chat] == [
        Kind.PROMPT,
        Kind.THINKING,
        Kind.CALL,
        Kind.RESULT,
    ]
    assert (len(from_chat[0].images), from_chat[2].tool.subject) == (1, "ls")
