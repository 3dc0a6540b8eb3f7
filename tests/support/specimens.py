"""A minimal store for each agent: one session, to which turns can be added."""

import json
import uuid
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tests.support import opencode_store

ID = "0199aaaa-bbbb-4ccc-8ddd-eeeeffff0000"
CWD = "/home/dev/orchard"


class Specimen(NamedTuple):
    folder: str  # the store, below HOME
    variables: dict[str, str]  # each that moves it, with the store's place below its value
    say: Callable[[Path, str], None]  # adds a turn with this text to the session in a store


def _now():
    return datetime.now(UTC).isoformat()


def _lines(name, turn, header=lambda: []):
    def say(store, text):
        path = store / name
        path.parent.mkdir(parents=True, exist_ok=True)
        records = ([] if path.exists() else header()) + turn(text)
        with path.open("a") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)

    return say


def _chained(message):
    envelope = {"type": "user", "sessionId": ID, "cwd": CWD}
    return [{**envelope, "uuid": str(uuid.uuid4()), "timestamp": _now(), "message": message}]


def _codex(form, **payload):
    return {"timestamp": _now(), "type": form, "payload": payload}


def _message(**fields):
    return [{"id": str(uuid.uuid4()), "timestamp": _now(), **fields}]


def _opencode(store, text):
    path = store / "opencode.db"
    is_new = not path.exists()
    with closing(opencode_store.Database(path, opencode_store.FIRST_TABLES * is_new)) as database:
        if is_new:
            database.session(id=ID)
        database.turn(ID, text)


def _replay_call(text):
    call = {"id": str(uuid.uuid4()), "tool": "grep", "params": {"pattern": text}}
    return [{"event": "ToolCall", "t": _now(), **call}]


SPECIMENS = {
    "claude-code": Specimen(
        ".claude",
        {"CLAUDE_CONFIG_DIR": ""},
        _lines(
            f"projects/-home-dev-orchard/{ID}.jsonl",
            lambda text: _chained({"role": "user", "content": text}),
        ),
    ),
    "opencode": Specimen(".local/share/opencode", {"XDG_DATA_HOME": "opencode"}, _opencode),
    "codex": Specimen(
        ".codex",
        {"CODEX_HOME": ""},
        _lines(
            f"sessions/2026/06/03/rollout-2026-06-03T09-00-30-{ID}.jsonl",
            lambda text: [
                _codex(
                    "response_item",
                    type="message",
                    role="user",
                    content=[{"type": "input_text", "text": text}],
                ),
                _codex("event_msg", type="user_message", message=text),
            ],
            lambda: [_codex("session_meta", id=ID, cwd=CWD, source="cli")],
        ),
    ),
    "qwen-code": Specimen(
        ".qwen",
        {"QWEN_HOME": "", "QWEN_RUNTIME_DIR": ""},
        _lines(
            f"projects/-home-dev-orchard/chats/{ID}.jsonl",
            lambda text: _chained({"role": "user", "parts": [{"text": text}]}),
        ),
    ),
    "gemini-cli": Specimen(
        ".gemini",
        {"GEMINI_CLI_HOME": ".gemini"},
        _lines(
            f"tmp/orchard/chats/session-2026-06-03T09-01-{ID[:8]}.jsonl",
            lambda text: _message(type="user", content=[{"text": text}]),
            lambda: [{"sessionId": ID, "projectHash": "0" * 64, "startTime": _now()}],
        ),
    ),
    "wave": Specimen(
        ".wave",
        {},
        _lines(
            f"projects/home-dev-orchard/{ID}.jsonl",
            lambda text: _message(role="user", blocks=[{"type": "text", "content": text}]),
            lambda: [{"type": "metadata", "workdir": CWD, "createdAt": _now()}],
        ),
    ),
    "openagents": Specimen(
        ".openagents",
        {"OPENAGENTS_HOME": ""},
        _lines(
            f"sessions/{ID}/REPLAY.jsonl",
            _replay_call,
            lambda: [
                {"event": "ReplayHeader", "replay_version": 1, "created_at": _now()},
                {"event": "SessionStart", "session_id": ID, "t": _now()},
            ],
        ),
    ),
}
