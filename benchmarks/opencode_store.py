"""Generate an OpenCode database, and add messages to it as OpenCode does."""

import itertools
import json
import random
import sqlite3
import time
from pathlib import Path

from benchmarks.store.calls import Json
from benchmarks.store.text import LOG_LINES, Faker, zipf_table

MESSAGES_A_SESSION = 50
_DIRECTORY = "/home/dev/src/shop-api"
_SCHEMA = """
PRAGMA journal_mode = WAL;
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
        self._fake = Faker("opencode", zipf_table(random.Random(1)))

    def close(self) -> None:
        self._database.close()

    def size(self) -> int:
        """In bytes, with what is still in the write-ahead log."""
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(self._database.execute(query).fetchone()[0])

    def add_session(self, hours_ago: int) -> str:
        """A prompt, and then replies that each ran a command."""
        session, fake = self._id("ses"), self._fake
        start = int(time.time() - hours_ago * 3600) * 1000
        with self._database:
            self._database.execute(
                "INSERT INTO session"
                " VALUES (?1, 'global', NULL, ?1, ?2, ?3, '1.19.5', NULL, ?4, ?4, NULL)",
                (session, _DIRECTORY, fake.sentence(), start),
            )
            self._add(session, start, {"role": "user"}, {"type": "text", "text": fake.prose(2)})
            for step in range(1, MESSAGES_A_SESSION):
                state = {
                    "status": "completed",
                    "input": {"command": "pytest"},
                    "output": fake.lines(LOG_LINES, 100),
                }
                part = {"type": "tool", "tool": "bash", "callID": self._id("call"), "state": state}
                self._add_reply(session, start + step * 1000, part)
        return session

    def say(self, session: str, text: str) -> None:
        with self._database:
            self._add_reply(session, int(time.time() * 1000), {"type": "text", "text": text})

    def _add_reply(self, session: str, moment: int, part: Json) -> None:
        reply = {
            "role": "assistant",
            "modelID": "claude-sonnet-4-5",
            "providerID": "anthropic",
            "tokens": {
                "input": 800,
                "output": 50,
                "reasoning": 0,
                "cache": {"read": 0, "write": 0},
            },
            "time": {"created": moment, "completed": moment},
            "finish": "stop",
        }
        self._add(session, moment, reply, part)

    def _add(self, session: str, moment: int, message: Json, part: Json) -> None:
        message_id, times = self._id("msg"), (moment, moment)
        data = json.dumps({"time": {"created": moment}} | message)
        run = self._database.execute
        run("INSERT INTO message VALUES (?,?,?,?,?)", (message_id, session, *times, data))
        row = (self._id("prt"), message_id, session, *times, json.dumps(part))
        run("INSERT INTO part VALUES (?,?,?,?,?,?)", row)
        run("UPDATE session SET time_updated = ? WHERE id = ?", (moment, session))

    def _id(self, prefix: str) -> str:
        return f"{prefix}_{next(self._numbers):026}"
