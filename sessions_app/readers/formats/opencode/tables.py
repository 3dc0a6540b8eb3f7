"""The session tables of an OpenCode database. No other table is ever read."""

import sqlite3
import zlib
from contextlib import suppress
from typing import Any

import msgspec

from sessions_app.core.entries import Json
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import Source, UnreadableSource
from sessions_app.readers.formats.opencode import log
from sessions_app.readers.formats.opencode.log import MessageStamp, StoredRow

V1_TABLES, V2_TABLES = 2, 3
_ROW_COLUMNS = {"id", "session_id", "time_created", "time_updated", "data"}
_REQUIRED_COLUMNS = {
    "session": {"id", "time_updated"},
    "message": _ROW_COLUMNS,
    "part": _ROW_COLUMNS | {"message_id"},
    "session_v2": {"id", "time_updated"},
    "session_message": _ROW_COLUMNS | {"type", "seq"},
}
# By generation: the table of messages, and the columns that order them.
_MESSAGES = {
    V1_TABLES: ("message", ("time_created", "id")),
    V2_TABLES: ("session_message", ("seq",)),
}
_IN_SESSION = "session_id = ? AND typeof(id) = 'text'"
_JSON_COLUMNS = ("model", "permission", "revert", "metadata", "summary_diffs", "fork_boundary")
_GROUPS = ("time", "summary", "tokens", "share", "cache")


class Tables:
    """The known tables that exist and have the required columns."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.usable = {
            name for name, needed in _REQUIRED_COLUMNS.items() if needed <= self._columns(name)
        }
        self.has_v1 = self.usable >= {"session", "message", "part"}
        has_v2 = "session_message" in self.usable
        readable = {"session": self.has_v1 or has_v2, "session_v2": has_v2}
        # Oldest first, so that the newer of two rows with one id wins.
        self.session_tables = [name for name in readable if readable[name] and name in self.usable]
        self.message_tables = sorted(self.usable - readable.keys())

    def unknown(self) -> list[str]:
        """Tables that may hold sessions in a form that cannot be read."""
        names = [name for (name,) in self.select("name FROM sqlite_master WHERE type = 'table'")]
        if not self.session_tables:
            return names
        holders = (n for n in names if n == "session" or n.removeprefix("session_v").isdecimal())
        return [name for name in holders if name not in self.session_tables]

    def select(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(f"SELECT {query}", values).fetchall()

    def _columns(self, table: str) -> set[str]:
        return {name for (name,) in self.select("name FROM pragma_table_info(?)", table)}


class TableSession:
    def __init__(self, tables: Tables, session_id: str) -> None:
        self._tables, self._id = tables, session_id
        self._columns, table = self._session_row()
        self.generation = V2_TABLES if self._uses_v2(table) else V1_TABLES
        self._part_rows: dict[str, str] = {}

    def info(self) -> Json:
        """The session's row, spelt as OpenCode exports it: time_created is time.created."""
        info: Json = {}
        for column, value in self._columns.items():
            if value is None:
                continue
            if column in _JSON_COLUMNS and isinstance(value, str):
                with suppress(ValueError, RecursionError):
                    value = msgspec.json.decode(value)
            group, words = info, column.split("_")
            while len(words) > 1 and words[0] in _GROUPS and words[0] not in self._columns:
                group = group.setdefault(words.pop(0), {})
            rest = ("ID" if word == "id" else word.title() for word in words[1:])
            group["".join((words[0], *rest))] = value
        return info

    def stamps(self, after: str = "") -> list[MessageStamp]:
        """These columns precede the payload in each row, so SQLite does not read the payload."""
        table, columns = _MESSAGES[self.generation]
        order = ", ".join(columns)
        later = f"AND ({order}) > (SELECT {order} FROM {table} WHERE id = ?)" if after else ""
        query = f"id, time_updated FROM {table} WHERE {_IN_SESSION} {later} ORDER BY {order}"
        found = self._tables.select(query, self._id, *([after] if after else []))
        parts = {}
        if self.generation == V1_TABLES:
            parts = self._part_stamps([message_id for message_id, _ in found] if after else None)
        stamps = []
        for message_id, time in found:
            number, latest, total = parts.get(message_id, (0, 0, 0))
            stamps.append(
                MessageStamp(message_id, number, max(latest, _time(time)), total + _time(time))
            )
        return stamps

    def rows(self, message_id: str) -> list[StoredRow]:
        select, data = self._tables.select, "coalesce(CAST(data AS BLOB), x'')"
        if self.generation == V2_TABLES:
            found = select(f"{data}, type FROM session_message WHERE id = ?", message_id)
            return [StoredRow(payload, {"id": message_id, "type": role}) for payload, role in found]
        own = select(f"{data} FROM message WHERE id = ?", message_id)
        rowids = self._part_rows.get(message_id, "")
        parts = select(f"{data}, id FROM part WHERE rowid IN ({rowids}) ORDER BY id")
        return [
            *(StoredRow(payload, {"id": message_id, "sessionID": self._id}) for (payload,) in own),
            *(
                StoredRow(payload, {"id": part_id, "sessionID": self._id, "messageID": message_id})
                for payload, part_id in parts
            ),
        ]

    def source(self, path: str, earlier: Source | None = None) -> Source:
        """Given an earlier source, it looks at the last messages alone and trusts the rest."""
        table, order = _MESSAGES[self.generation]
        backwards = ", ".join(f"{column} DESC" for column in order)
        if earlier:
            query = f"id FROM {table} WHERE {_IN_SESSION} ORDER BY {backwards} LIMIT 1 OFFSET ?"
            found = self._tables.select(query, self._id, log.OPEN_MESSAGES)
            stamps = self.stamps(found[0][0] if found else "")
        else:
            stamps = self.stamps()
        last = stamps[-log.OPEN_MESSAGES :]
        recent = log.checksum([self.generation, self._columns, last])
        for stamp in last:
            for row in self.rows(stamp.id):
                recent = zlib.crc32(row.data, recent)
        return Source(
            path=path,
            key=self._id,
            signature=f"{log.history(earlier) if earlier else log.checksum(stamps)} {recent}",
            modified=max([_time(self._columns["time_updated"]), *(s.written for s in stamps)]),
            size=earlier.size if earlier else log.estimated_size(stamps),
            rank=self.generation,
        )

    def _session_row(self) -> tuple[Json, str]:
        for table in reversed(self._tables.session_tables):
            query = f"SELECT * FROM {table} WHERE id = ?"
            found = self._tables.connection.execute(query, (self._id,))
            for row in found.fetchall():
                return dict(zip((each[0] for each in found.description), row, strict=True)), table
        raise UnreadableSource("the session is no longer in the database")

    def _uses_v2(self, table: str) -> bool:
        """Late 1.x also writes to session_message, and a migration may leave messages behind."""
        tables = self._tables
        if not tables.has_v1 or "session_message" not in tables.usable:
            return not tables.has_v1
        if not tables.select("1 FROM message WHERE session_id = ? LIMIT 1", self._id):
            prompted_query = "1 FROM session_message WHERE session_id = ? AND type = 'user' LIMIT 1"
            return table == "session_v2" or bool(tables.select(prompted_query, self._id))
        migrated = "1 FROM session_message WHERE session_id = ? LIMIT 1"
        return table == "session_v2" and bool(tables.select(migrated, self._id))

    def _part_stamps(self, message_ids: list[str] | None) -> dict[str, tuple[int, int, int]]:
        """By message: its number of parts, their last write, and a sum of their writes."""
        chosen, value = "session_id = ?", self._id
        if message_ids is not None:
            chosen = "message_id IN (SELECT value FROM json_each(?))"
            value = msgspec.json.encode(message_ids).decode()
        stamps = {}
        for message_id, number, latest, total, rows in self._tables.select(
            "message_id, count(*), max(time_updated), total(time_updated), group_concat(rowid) "
            f"FROM part WHERE {chosen} AND typeof(id) = 'text' GROUP BY +message_id",
            value,
        ):
            stamps[message_id] = (number, _time(latest), _time(total % 2**40))
            self._part_rows[message_id] = rows
        return stamps


def _time(value: object) -> int:
    return milliseconds(value) or 0
