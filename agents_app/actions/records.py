"""The records folder, with one JSON file for each driven session."""

from itertools import count
from pathlib import Path

import msgspec

from agents_app.config import last_valid_config
from sessions_app import transcript
from sessions_app.core import paths
from sessions_app.core.entries import Json
from sessions_app.models import Session
from sessions_app.serializers import message_json, session_json

FORMAT_VERSION = 1


def save(session: Session) -> None:
    messages = [message_json(loaded) for loaded in transcript.stream(session)]
    record = _header(session.id) | session_json(session) | {"messages": messages}
    paths.write_atomically(_record_path(session), msgspec.json.encode(record) + b"\n")


def remove(session_id: str) -> None:
    for path in paths.records().glob(f"*{session_id}*.json"):
        if _is_record_of(path, session_id):
            path.unlink(missing_ok=True)


def _header(session_id: str) -> Json:
    return {"format": "sessionyard-record", "version": FORMAT_VERSION, "id": session_id}


def _record_path(session: Session) -> Path:
    """The path of the session's existing record, or else the first unused name."""
    prefixes = last_valid_config().records
    prefix = prefixes.subagent_prefix if session.parent_id else prefixes.session_prefix
    suffixes = (f"_{number}" if number else "" for number in count())
    names = (paths.records() / f"{prefix}{session.id}{suffix}.json" for suffix in suffixes)
    return next(
        path
        for path in names
        if not (path.exists() or path.is_symlink()) or _is_record_of(path, session.id)
    )


def _is_record_of(path: Path, session_id: str) -> bool:
    prefix = msgspec.json.encode(_header(session_id)).removesuffix(b"}")
    try:
        with path.open("rb") as file:
            return file.read(len(prefix)) == prefix
    except OSError:
        return False
