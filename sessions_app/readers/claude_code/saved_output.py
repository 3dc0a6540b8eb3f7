"""Tool output that was too large for the transcript, and was saved in tool-results/."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from sessions_app.core import records
from sessions_app.core.entries import Json, Kind
from sessions_app.readers.base import CONTEXT
from sessions_app.readers.claude_code import content
from sessions_app.readers.fields import mapping, text
from sessions_app.readers.formats import anthropic

FOLDER = "tool-results"
MAX_OUTPUT_BYTES = 16 * 2**20
_FILE_REFERENCE = re.compile(rf"{FOLDER}[/\\]([\w.-]{{1,200}}\.(?:txt|json))\b")
_SEARCHED_CHARS = 4096  # a preview names its file at its start or its end


def referenced_files(line: bytes, folder: Path) -> list[tuple[Path, Json]]:
    """The files that a record's tool results refer to, each with its result's context."""
    record = records.decode(line) if FOLDER.encode() in line else None
    if (
        not record
        or record.get("type") != "user"
        or not mapping(record.get("message")).get("content")
    ):
        return []
    uuid, found = text(record.get("uuid")), []
    stated = text(mapping(record.get("toolUseResult")).get("persistedOutputPath"))
    for index, entry in enumerate(content.entries(record)):
        path = _file(folder, stated, entry.text) if entry.kind is Kind.RESULT else None
        if path:
            result = {"tool_use_id": entry.call_id, "is_error": entry.failed}
            position = {
                "key": f"{uuid}:{index}" if index else uuid,
                "parent": record.get("parentUuid"),
                "timestamp": entry.time,
            }
            found.append((path, {**position, "result": result, "exit_code": entry.exit_code}))
    return found


def size(path: Path) -> int:
    try:
        return min(path.stat().st_size, MAX_OUTPUT_BYTES)
    except OSError:
        return 0


def as_records(path: Path, context: Json) -> list[bytes]:
    """A record whose entry replaces the preview. An unreadable file leaves the preview."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_OUTPUT_BYTES)
            is_cut = bool(file.read(1))
    except OSError:
        return []
    output = data.decode("utf-8-sig", errors="replace").replace("\0", "\ufffd")
    if path.suffix == ".json":
        with suppress(ValueError, RecursionError):
            output = anthropic.plain_text(msgspec.json.decode(output)) or output
    if is_cut:
        output += f"\n[Cut at {MAX_OUTPUT_BYTES >> 20} MB. The rest is in {path}]"
    context["result"]["content"] = output
    return [msgspec.json.encode({CONTEXT: context})]


def _file(folder: Path, stated: str, preview: str) -> Path | None:
    """Only a file's name is taken from a transcript, which could point anywhere."""
    ends = f"{preview[:_SEARCHED_CHARS]}\n{preview[-_SEARCHED_CHARS:]}"
    is_preview = preview.lstrip().startswith("<persisted-output>") or "aved to" in ends
    reference = _FILE_REFERENCE.search(stated) or (
        _FILE_REFERENCE.search(ends) if is_preview else None
    )
    if reference is None:
        return None
    path = folder / reference[1]
    try:
        return path if path.is_file() and not (path.is_symlink() or folder.is_symlink()) else None
    except OSError:
        return None
