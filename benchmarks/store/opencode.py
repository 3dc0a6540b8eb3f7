"""Write invented sessions into an OpenCode database, and add messages as OpenCode does."""

import itertools
import sqlite3
import time
from pathlib import Path

from benchmarks.store.calls import Json
from benchmarks.store.neutral import NeutralSession, Step
from benchmarks.store.text import Faker
from benchmarks.store.transcript import encode

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE project (id text PRIMARY KEY, worktree text);
CREATE TABLE session (
    id text PRIMARY KEY, project_id text, parent_id text, slug text, directory text, title text,
    version text, revert text, time_created integer, time_updated integer, time_archived integer
);
CREATE TABLE message (
    id text PRIMARY KEY, session_id text, time_created integer, time_updated integer, data text
);
CREATE TABLE part (
    id text PRIMARY KEY, message_id text, session_id text, time_created integer,
    time_updated integer, data text
);
CREATE INDEX message_session_time_created_id_idx ON message (session_id, time_created, id);
CREATE INDEX part_message_id_id_idx ON part (message_id, id);
CREATE INDEX part_session_idx ON part (session_id);
"""


class OpenCodeStore:
    def __init__(self, home: Path) -> None:
        path = home / ".local" / "share" / "opencode" / "opencode.db"
        path.parent.mkdir(parents=True)
        self._database = sqlite3.connect(path)
        self._database.executescript(_SCHEMA)
        self._numbers = itertools.count()

    def close(self) -> None:
        self._database.close()

    def size(self) -> int:
        """In bytes, with what is still in the write-ahead log."""
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(self._database.execute(query).fetchone()[0])

    def add_session(self, session: NeutralSession, fake: Faker) -> tuple[str, int]:
        """Return its id and its size in bytes."""
        session_id, size_before = fake.api_id("ses"), self.size()
        with self._database as database:
            database.execute("REPLACE INTO project VALUES (?1, ?1)", (session.cwd,))
            database.execute(
                "INSERT INTO session"
                " VALUES (?1, ?2, NULL, ?1, ?2, ?3, '1.19.5', NULL, ?4, ?4, NULL)",
                (session_id, session.cwd, session.title, session.start),
            )
            for number, step in enumerate(session.steps):
                self._add_step(session_id, session.start + 1000 * number, step)
        return session_id, self.size() - size_before

    def say(self, session_id: str, text: str) -> None:
        with self._database:
            self._add_step(session_id, int(time.time() * 1000), Step("", text, "", "", 800, 0, 50))

    def _add_step(self, session_id: str, moment: int, step: Step) -> None:
        if step.prompt:
            self._add(session_id, moment, {"role": "user"}, [{"type": "text", "text": step.prompt}])
        parts: list[Json] = [{"type": "text", "text": step.reply}]
        if step.command:
            state = {
                "status": "completed",
                "input": {"command": step.command},
                "output": step.output,
                "metadata": {"output": step.output, "exit": 0},
            }
            call = {"type": "tool", "tool": "bash", "callID": self._id("call")}
            parts.append({**call, "state": state})
        reply = {
            "role": "assistant",
            "modelID": "claude-sonnet-4-5",
            "providerID": "anthropic",
            "tokens": {
                "input": step.input_tokens,
                "output": step.output_tokens,
                "reasoning": 0,
                "cache": {"read": step.cached_tokens, "write": 0},
            },
            "time": {"created": moment, "completed": moment},
            "finish": "tool-calls" if step.command else "stop",
        }
        self._add(session_id, moment, reply, parts)

    def _add(self, session_id: str, moment: int, message: Json, parts: list[Json]) -> None:
        message_id, times = self._id("msg"), (moment, moment)
        data = encode({"time": {"created": moment}} | message)
        run = self._database.execute
        run("INSERT INTO message VALUES (?,?,?,?,?)", (message_id, session_id, *times, data))
        for part in parts:
            row = (self._id("prt"), message_id, session_id, *times, encode(part))
            run("INSERT INTO part VALUES (?,?,?,?,?,?)", row)
        run("UPDATE session SET time_updated = ? WHERE id = ?", (moment, session_id))

    def _id(self, prefix: str) -> str:
        return f"{prefix}_{next(self._numbers):026}"
