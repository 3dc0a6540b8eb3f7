"""Write an OpenCode database as OpenCode does: in WAL mode, with rows that change in place."""

import json
import sqlite3
from itertools import count
from pathlib import Path

START = 1_780_000_000_000
SECRET = "sk-never-read-this"
TOKENS = {"input": 10, "output": 5, "reasoning": 0, "cache": {"read": 100, "write": 20}}
_TIMES = "time_created integer, time_updated integer"
_SESSION = f"id text PRIMARY KEY, parent_id text, directory text, title text, revert text, {_TIMES}"
FIRST_TABLES = f"""
    CREATE TABLE session ({_SESSION});
    CREATE TABLE message (id text PRIMARY KEY, session_id text, {_TIMES}, data text);
    CREATE TABLE part (id text PRIMARY KEY, message_id text, session_id text, {_TIMES}, data text);
    CREATE INDEX message_session_idx ON message (session_id, time_created, id);
    CREATE INDEX part_message_idx ON part (message_id, id);
    CREATE INDEX part_session_idx ON part (session_id);
    CREATE TABLE credential (value text);
    INSERT INTO credential VALUES ('{SECRET}');
"""
SESSION_MESSAGE = f"""
    CREATE TABLE session_message (
        id text PRIMARY KEY, session_id text, type text, seq integer, {_TIMES}, data text);
"""
SECOND_TABLES = f"CREATE TABLE session_v2 ({_SESSION}); {SESSION_MESSAGE}"

_clock = count(START, 1000)


def data_folder(home):
    return Path(home, ".local/share/opencode")


def text(said, **fields):
    return {"type": "text", "text": said, **fields}


def tool(name, arguments, status="completed", **state):
    state = {"status": status, "input": arguments, **state}
    return {"type": "tool", "tool": name, "callID": f"call_{next(_clock)}", "state": state}


class Database:
    """Stays open, like a running OpenCode, until `close`."""

    def __init__(self, path, schema=FIRST_TABLES, journal="WAL"):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.connection = sqlite3.connect(path)
        self.connection.executescript(f"PRAGMA journal_mode = {journal}; {schema}")
        self.reopen()

    def reopen(self):
        self.close()
        self.connection = sqlite3.connect(self.path, isolation_level=None)
        self.run = self.connection.execute
        self.run("PRAGMA synchronous = OFF")

    def close(self):
        self.connection.close()

    def insert(self, table, **columns):
        now = next(_clock)
        row = {"id": f"{table[:3]}_{now}", "time_created": now, "time_updated": now} | columns
        values = [json.dumps(each) if isinstance(each, dict) else each for each in row.values()]
        marks = ", ".join("?" * len(row))
        self.run(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", values)
        return row["id"]

    def update(self, table, row_id, data, touch=True):
        self.run(f"UPDATE {table} SET data = ? WHERE id = ?", (json.dumps(data), row_id))
        if touch:
            self.run(f"UPDATE {table} SET time_updated = ? WHERE id = ?", (next(_clock), row_id))

    def session(self, title="Bake", table="session", **columns):
        return self.insert(table, title=title, directory="/home/dev/bakery", **columns)

    def message(self, session, info, *parts):
        """Returns the ids of the message and of its parts."""
        message = self.insert("message", session_id=session, data=info)
        columns = {"session_id": session, "message_id": message}
        return [message, *(self.insert("part", **columns, data=part) for part in parts)]

    def prompt(self, session, said, *parts):
        info = {"role": "user", "time": {"created": next(_clock)}}
        return self.message(session, info, text(said), *parts)

    def reply(self, session, *parts, **fields):
        info = {
            "role": "assistant",
            "modelID": "claude-sonnet-4-5",
            "time": {"created": next(_clock), "completed": next(_clock)},
            "tokens": TOKENS,
            "finish": "stop",
        }
        parts = [text(part) if isinstance(part, str) else part for part in parts]
        return self.message(session, info | fields, *parts)

    def turn(self, session, said, answer="Done."):
        return self.prompt(session, said) + self.reply(session, answer)
