"""Cursor's two stores: the editor's database, and the agent's transcripts.

A chat in the editor is in both under one id. The database outranks the transcript, which has no
results or usage.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Facts, Item, Title, Turn
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import Source
from sessions_app.readers.cursor import bubbles, composers, transcripts
from sessions_app.readers.documents import Document, DocumentState, Listing
from sessions_app.readers.fields import count, text
from sessions_app.readers.files import read_text
from sessions_app.readers.formats import anthropic
from sessions_app.readers.parsing import GENERATED_TITLE
from sessions_app.readers.sqlite import SqliteReader, Tables

_FOLDER = "*/agent-transcripts"
_ENDINGS: dict[str, Turn] = {"completed": "completed", "aborted": "cancelled"}


class CursorState(DocumentState, kw_only=True):
    project: str = ""  # the name of a transcript's folder


class CursorReader(SqliteReader):
    version = anthropic.FORMAT_VERSION
    databases = ("state.vscdb",)
    tables = ("cursorDiskKV",)  # the login is in ItemTable
    logs = (
        f"{_FOLDER}/{{key}}/{{key}}.jsonl",
        f"{_FOLDER}/{{key}}.jsonl",
        f"{_FOLDER}/*/subagents/{{key}}.jsonl",
    )
    documents = (f"{_FOLDER}/{{key}}/{{key}}.txt", f"{_FOLDER}/{{key}}.txt")
    state_type = CursorState

    def __init__(self) -> None:
        super().__init__()
        self._catalog = composers.Catalog()

    def watched_trees(self, root: Path) -> list[Path]:
        return [] if root.name == "globalStorage" else super().watched_trees(root)

    def list_rows(self, database: Tables) -> Iterable[Listing]:
        return self._catalog.listings(database)

    def load_rows(self, database: Tables, key: str) -> Document:
        return composers.load(database, key)

    def load(self, source: Source) -> Document:
        path = Path(source.path)
        if path.suffix == ".txt":
            return Document({}, transcripts.from_text(read_text(path)))
        header, records = super().load(source)
        cwd = header["cwd"] or composers.workspace_of(path.parents[1], source.key)
        return Document(header | {"cwd": cwd}, records)

    def context(self, source: Source) -> Json:
        path = Path(source.path)
        return {} if path.suffix == ".vscdb" else transcripts.context(path, source.modified)

    def parse_context(self, context: Json) -> Iterator[Item]:
        created = milliseconds(context.get("createdAt"))
        facts = Facts(cwd=text(context.get("cwd")), created=created, time=created)
        facts.context_limit = count(context.get("contextTokenLimit")) or None
        facts.turn = _ENDINGS.get(text(context.get("status")))
        if parent := text(context.get("parent")):
            facts.subagent, facts.parent_key = True, parent
            facts.subagent_type = text(context.get("subagentTypeName")) or None
            facts.call_id = text(context.get("toolCallId")) or None
        yield facts
        yield Facts(time=milliseconds(context.get("lastUpdatedAt")))
        if name := text(context.get("name")):
            yield Title(name, GENERATED_TITLE)

    def time_of(self, record: Json) -> int | None:
        return bubbles.time_of(record)

    def parse(self, record: Json) -> Iterable[Item]:
        is_bubble = isinstance(record.get("type"), int)
        return bubbles.parse(record) if is_bubble else transcripts.parse(record)

    def digest(self, state: CursorState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        state.project = transcripts.project_in(record) or state.project
        if state.project and not state.cwd:
            state.cwd = transcripts.directory_in(entries, state.project)
        return super().digest(state, record, entries)
