"""The two generations before the database, with a file for each session, message and part."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from glob import escape
from pathlib import Path

from sessions_app.core.entries import Json
from sessions_app.readers.base import Problem, Source, UnreadableSource
from sessions_app.readers.fields import text
from sessions_app.readers.files import MAX_LINE_BYTES, read_json
from sessions_app.readers.formats.opencode.log import (
    MessageStamp,
    StoredRow,
    checksum,
    estimated_size,
)

PER_PROJECT, SHARED = 0, 1
_SESSION_FILES = ("storage/session/*/{}.json", "project/*/storage/session/info/{}.json")


class FileSession:
    def __init__(self, path: Path) -> None:
        self._path = path
        is_per_project = path.parent.name == "info"
        self.generation = PER_PROJECT if is_per_project else SHARED
        storage = path.parents[1] if is_per_project else path.parents[2]
        self._messages = storage / "message" / path.stem
        self._parts = storage / "part" / path.stem if is_per_project else storage / "part"

    def info(self) -> Json:
        try:
            return read_json(self._path)
        except UnreadableSource:
            if self.stamps():
                return {"id": self._path.stem}  # its messages can do without it
            raise

    def stamps(self, after: str = "") -> list[MessageStamp]:
        stamps, messages = [], _json_files(self._messages)
        ids = ["", *messages]
        for message_id in ids[ids.index(after) + 1 :] if after in ids else ():
            files = [messages[message_id], *_json_files(self._parts / message_id).values()]
            written = max(file.st_mtime_ns for file in files) // 1_000_000
            version = checksum([(file.st_mtime_ns, file.st_size) for file in files])
            stamps.append(MessageStamp(message_id, len(files) - 1, written, version))
        return stamps

    def rows(self, message_id: str) -> list[StoredRow]:
        folder = self._parts / message_id
        parts = (folder / f"{name}.json" for name in _json_files(folder))
        return [_row(path) for path in (self._messages / f"{message_id}.json", *parts)]

    def source(self) -> Source:
        status, stamps = self._path.stat(), self.stamps()
        return Source(
            path=str(self._path),
            key=self._path.stem,
            signature=f"{status.st_size}:{status.st_mtime_ns}:{checksum(stamps)}",
            modified=max([status.st_mtime_ns // 1_000_000, *(stamp.written for stamp in stamps)]),
            size=estimated_size(stamps),
            rank=self.generation,
        )


def sources(
    root: Path, session_id: str = "", outranked: Collection[str] = ()
) -> Iterator[Source | Problem]:
    """Of one session, or all. What a migration left behind costs no more than its listing."""
    for pattern in _SESSION_FILES:
        for path in root.glob(pattern.format(escape(session_id) or "*")):
            try:
                if path.stem not in outranked and path.stem.isprintable() and path.is_file():
                    yield FileSession(path).source()
            except OSError as error:
                yield Problem.from_os_error(path, error)


def session_of(root: Path, changed: Path) -> str:
    """The id of the session that a file belongs to, if it belongs to one."""
    match changed.with_suffix("").relative_to(root).parts:
        case ("storage", "session", _, session) | ("storage", "message", session, *_):
            return session
        case ("project", _, "storage", "session", _, session, *_):
            return session
        case ("storage", "part", message, *_):
            return _session_of_message(root / "storage", message)
    return ""


def _session_of_message(storage: Path, message_id: str) -> str:
    for path in (storage / "part" / message_id).glob("*.json"):
        with suppress(OSError, UnreadableSource):
            if session := text(read_json(path).get("sessionID")):
                return session
    holders = (storage / "message").glob(f"*/{escape(message_id)}.json")
    return next((path.parent.name for path in holders), "")


def _json_files(folder: Path) -> dict[str, os.stat_result]:
    """By id. Ids sort in the order in which they were made."""
    files = {}
    with suppress(FileNotFoundError, NotADirectoryError):
        for child in sorted(os.scandir(folder), key=lambda child: child.name):
            with suppress(FileNotFoundError):
                if child.name.endswith(".json") and child.name.isprintable() and child.is_file():
                    files[child.name.removesuffix(".json")] = child.stat()
    return files


def _row(path: Path) -> StoredRow:
    """A file that cannot be read counts as damaged, and costs nothing else."""
    try:
        with path.open("rb") as file:
            return StoredRow(file.read(MAX_LINE_BYTES), {"id": path.stem})
    except OSError:
        return StoredRow(b"", {"id": path.stem})
