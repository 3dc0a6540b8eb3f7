"""Gemini CLI's store."""

from collections.abc import Iterable
from pathlib import Path

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Facts, Item
from sessions_app.readers.base import Fetched, Problem, Source
from sessions_app.readers.files import FileReader
from sessions_app.readers.formats.gemini import FORMAT_VERSION, chats, content, replay


class GeminiCliReader(FileReader[replay.ChatState]):
    version = 1 + FORMAT_VERSION
    state_type = replay.ChatState
    folders = ("tmp",)

    def transcript_folders(self, root: Path) -> list[Path]:
        return chats.folders(root)

    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        return chats.source_at(root, path)

    def identify(self, source: Source) -> str:
        return chats.identify(source)

    def context(self, source: Source) -> Json:
        return chats.context(source)

    def fetch_records(self, source: Source, cursor: Json, budget: int) -> Fetched:
        return chats.fetch(source, cursor, budget)

    def entries(self, record: Json) -> list[Entry]:
        return content.entries(record)

    def digest(self, state: replay.ChatState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        return replay.digest(state, record, entries)

    def finish(self, state: replay.ChatState) -> Iterable[Item]:
        return [Facts(turn=state.turn)]
