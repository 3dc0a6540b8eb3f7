"""Chats on disk: tmp/<project>/chats. Early Qwen Code releases have the same layout."""

import re
from collections.abc import Iterator
from contextlib import suppress
from glob import escape
from pathlib import Path

from msgspec.structs import replace

from sessions_app.core import records
from sessions_app.core.entries import Json
from sessions_app.readers.base import Fetched, Problem, Source, UnreadableSource
from sessions_app.readers.fields import mapping, objects, text
from sessions_app.readers.files import (
    file_source,
    read_document,
    read_json,
    read_lines,
    read_optional_json,
)
from sessions_app.readers.formats.gemini.replay import project_hash

_MARKER = ".project_root"
_HASH = re.compile(r"[0-9a-f]{64}")
_LEFTOVER = re.compile(r"^\.|\.(tmp|unreadable|lock|bak)\b")
_IDENTIFYING_BYTES = 2**16


def folders(root: Path) -> list[Path]:
    try:
        return [project / "chats" for project in (root / "tmp").iterdir()]
    except (FileNotFoundError, NotADirectoryError):
        return []


def source_at(root: Path, path: Path) -> Source | Problem | None:
    inside = path.parts[len(root.parts) :]
    if len(inside) < 4 or (inside[0], inside[2]) != ("tmp", "chats") or _LEFTOVER.search(path.name):
        return None
    if path.suffix not in (".json", ".jsonl"):
        return Problem(str(path), "not a chat in a known format") if path.is_file() else None
    project = root / "tmp" / inside[1]
    source = file_source(path, sidecars=[project / _MARKER])
    # Of a session's copies a log outranks a document, and the longer log has all of the shorter.
    length = source.size + 1 if path.suffix == ".jsonl" else 0
    return replace(source, rank=2 * length + (not _HASH.fullmatch(project.name)))


def identify(source: Source) -> str:
    path = Path(source.path)
    if not source.size:
        return ""
    header = read_json(path) if path.suffix == ".json" else _header(path)
    if header is None:
        return ""
    session = text(header.get("sessionId"))
    if not session and path.suffix == ".json":
        raise UnreadableSource("not a chat in a known format")
    if (
        header.get("kind") == "subagent"
        and len({each.stem for each in _files_with_same_id(path)}) > 1
    ):
        return f"{session}/{path.stem}"  # the first subagents had their parent's id
    return session or path.stem


def _header(path: Path) -> Json | None:
    """Empty if it is damaged, and None while it is being written."""
    lines = read_lines(path, {}, _IDENTIFYING_BYTES).lines
    pieces = (piece for line in lines for piece in records.salvage(line))
    fields = (mapping(each.get("$set", each)) for each in map(records.decode, pieces) if each)
    return next((each for each in fields if "sessionId" in each), {} if lines else None)


def _files_with_same_id(path: Path) -> list[Path]:
    """A file's name ends with the beginning of its session's id."""
    return sorted(path.parent.glob(f"session-*-{escape(path.stem.rpartition('-')[2])}.json*"))


def fetch(source: Source, cursor: Json, budget: int) -> Fetched:
    path = Path(source.path)
    if path.suffix == ".jsonl":
        return read_lines(path, cursor, budget)
    if "offset" in cursor:
        return Fetched(restart=True)  # the log is gone, and held more than this original
    document, log = read_json(path), []
    # Early releases began another file at each compression.
    for earlier in _files_with_same_id(path):
        if earlier.suffix == ".json" and earlier.name < path.name:
            with suppress(OSError, UnreadableSource):
                other = read_json(earlier)
                if all(other.get(name) == document.get(name) for name in ("sessionId", "kind")):
                    log += _as_log(other)
    return read_document(cursor, log + _as_log(document))


def _as_log(document: Json) -> list[Json]:
    """Leave out `lastUpdated`, so that a chat that has grown keeps the same first records."""
    header = {
        name: value for name, value in document.items() if name not in ("messages", "lastUpdated")
    }
    return [header, *objects(document.get("messages"))]


def context(source: Source) -> Json:
    path = Path(source.path)
    chats = next(
        folder
        for folder in path.parents
        if folder.parents[1].name == "tmp" and folder.name == "chats"
    )
    found = {
        "cwd": _directory(chats.parent),
        "parent": "" if path.parent == chats else path.parent.name,
    }
    return {name: value for name, value in found.items() if value}


def _directory(project: Path) -> str:
    if marked := _marked_directory(project):
        return marked
    root = project.parents[1]
    for directory, name in mapping(
        read_optional_json(root / "projects.json").get("projects")
    ).items():
        if name == project.name:
            return directory
    known = _known_directories(root) if _HASH.fullmatch(project.name) else ()
    return next((each for each in known if project_hash(each) == project.name), "")


def _known_directories(root: Path) -> Iterator[str]:
    yield from mapping(read_optional_json(root / "projects.json").get("projects"))
    yield from read_optional_json(root / "trustedFolders.json")
    yield from (_marked_directory(marker.parent) for marker in root.glob(f"*/*/{_MARKER}"))


def _marked_directory(project: Path) -> str:
    try:
        return (project / _MARKER).read_text("utf-8-sig", "replace").strip()
    except OSError:
        return ""
