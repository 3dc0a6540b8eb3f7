"""Present a session whose rows are updated in place as an append-only log.

The records are {"session": info}, then for each message its {"part": ..., "of": ...} records and
{"message": info}, and last {"revert": ...} while turns are undone. A row that changes is appended
again, and its later record wins.
"""

import zlib
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Protocol

import msgspec
from msgspec import Struct

from sessions_app.core import records
from sessions_app.core.entries import Json
from sessions_app.readers.base import Fetched, Source
from sessions_app.readers.fields import count, mapping, objects, text
from sessions_app.readers.formats.opencode import messages

# The last messages are compared by content, since two writes can share a millisecond. Earlier
# ones are settled: only their stamps are looked at, now and then, and the cursor holds just two
# checksums of those.
OPEN_MESSAGES = 12
TYPICAL_ROW_BYTES = 1024
_RUNNING_METADATA = ("sessionId", "sessionID")


class MessageStamp(NamedTuple):
    """A message's metadata, which is available without reading its payload."""

    id: str
    parts: int
    written: int  # the last write to any of its rows
    version: int  # differs after a write to any of its rows


class StoredRow(NamedTuple):
    data: bytes
    columns: Json  # what a database keeps outside the payload; always has "id"


class StoredSession(Protocol):
    """One session, in any generation of the store."""

    generation: int

    def info(self) -> Json: ...

    def stamps(self, after: str = "") -> list[MessageStamp]:
        """Of its messages in order, or of those after one; none if that one is gone."""

    def rows(self, message_id: str) -> list[StoredRow]:
        """The message's own row, then its parts'."""


class _Cursor(Struct):
    generation: int
    info: int = 0
    revert: str = ""
    history: str = ""  # as the source had it when the settled messages were last looked at
    written: int = 0  # the session's last write at that time
    settled: int = 0
    last_settled: str = ""
    shape: int = 0  # of the settled messages' ids and numbers of parts
    versions: int = 0
    open: dict[str, dict[str, int]] = {}  # by message and row: the checksum of its last record

    def settle(self, stamp: MessageStamp) -> None:
        self.settled, self.last_settled = self.settled + 1, stamp.id
        self.shape = zlib.crc32(f"{stamp.id} {stamp.parts}".encode(), self.shape)
        self.versions = zlib.crc32(f"{stamp.version} ".encode(), self.versions)


def checksum(value: object) -> int:
    return zlib.crc32(msgspec.json.encode(value))


def estimated_size(stamps: list[MessageStamp]) -> int:
    return sum(1 + stamp.parts for stamp in stamps) * TYPICAL_ROW_BYTES


def history(source: Source) -> str:
    """The part of its signature that differs when a settled message may have changed."""
    return source.signature.partition(" ")[0]


def fetch(session: StoredSession, source: Source, position: Json, budget: int) -> Fetched:
    """Return records for the rows that are new or have changed since the cursor.

    The last OPEN_MESSAGES messages are compared by content. Earlier, settled ones are compared by
    stamp, and only when the source's `history` has changed. An append-only log cannot express a
    deleted row or a redo, so those ask for a restart.
    """
    if position.get("generation", session.generation) != session.generation:
        return Fetched(restart=True)
    cursor = msgspec.convert(position, _Cursor) if position else _Cursor(session.generation)
    info = session.info()
    revert = text(mapping(info.get("revert")).get("messageID"))
    lines = [] if checksum(info) == cursor.info else [msgspec.json.encode({"session": info})]

    if cursor.history == history(source):
        unsettled, changed = session.stamps(cursor.last_settled), Fetched()
    else:
        stamps = session.stamps()
        unsettled, changed = stamps[cursor.settled :], _recheck(session, stamps, cursor)
    removed = cursor.open.keys() - {stamp.id for stamp in unsettled}
    if changed.restart or removed or cursor.revert not in ("", revert):
        return Fetched(restart=True)

    cursor.info, cursor.history = checksum(info), history(source)
    added = _read_open_messages(session, unsettled, cursor, budget)
    if added.restart:
        return added
    lines += changed.lines + added.lines
    if revert != cursor.revert and not added.more:
        lines.append(msgspec.json.encode({"revert": revert}))
        cursor.revert = revert
    return Fetched(lines=lines, cursor=msgspec.to_builtins(cursor), more=added.more)


def _recheck(session: StoredSession, stamps: list[MessageStamp], cursor: _Cursor) -> Fetched:
    """The records of the settled messages that have changed."""
    settled, now = stamps[: cursor.settled], _Cursor(cursor.generation)
    for stamp in settled:
        now.settle(stamp)
    if now.shape != cursor.shape:
        return Fetched(restart=True)
    lines: list[bytes] = []
    if now.versions != cursor.versions:
        for place, stamp in enumerate(settled):
            if stamp.written > cursor.written:
                lines += _records(session.rows(stamp.id), place).values()
        if not lines:  # their times do not tell which
            return Fetched(restart=True)
    cursor.versions = now.versions
    cursor.written = max((stamp.written for stamp in stamps), default=0)
    return Fetched(lines=lines)


def _read_open_messages(
    session: StoredSession, stamps: list[MessageStamp], cursor: _Cursor, budget: int
) -> Fetched:
    """The new and changed records of the messages that are not settled."""
    lines: list[bytes] = []
    size, first_open = 0, cursor.settled + len(stamps) - OPEN_MESSAGES
    for place, stamp in enumerate(stamps, cursor.settled):
        if size >= budget:
            return Fetched(lines=lines, more=True)
        now, before = _records(session.rows(stamp.id), place), cursor.open.pop(stamp.id, {})
        if before.keys() - now.keys():
            return Fetched(restart=True)
        checksums = {row: zlib.crc32(line) for row, line in now.items()}
        fresh = [line for row, line in now.items() if checksums[row] != before.get(row)]
        lines += fresh
        size += sum(map(len, fresh))
        if place < first_open:
            cursor.settle(stamp)
        else:
            cursor.open[stamp.id] = checksums
    return Fetched(lines=lines)


def export(log: Iterator[Json]) -> Json:
    """The form of `opencode export`, from the last record of each row."""
    info: Json = {}
    infos: dict[str, Json] = {}
    parts: dict[str, dict[str, Json]] = {}
    for record in log:
        if "session" in record:
            info = record["session"]
        elif "message" in record:
            infos[text(mapping(record["message"]).get("id"))] = record
        elif "part" in record:
            message_id = text(mapping(record.get("of")).get("id"))
            parts.setdefault(message_id, {})[text(record.get("key"))] = record["part"]
    ordered = sorted(infos.items(), key=lambda pair: count(pair[1].get("place")))
    return {
        "info": info,
        "messages": [
            {"info": record["message"], "parts": list(parts.get(message_id, {}).values())}
            for message_id, record in ordered
        ],
    }


def _records(rows: list[StoredRow], place: int) -> dict[str, bytes]:
    """Encode a message as records, keyed by a short stable id. Its own record is last, under ""."""
    own, *others = rows
    info = _decoded(own)
    lines = {"": _damaged(own)} if info is None else {}
    info = info or dict(own.columns)
    parts = {text(row.columns["id"]): _decoded(row) for row in others}
    # The earliest files and 2.x keep the parts inside the message.
    inline = objects(info.pop("parts", None) or info.pop("content", None))
    parts |= {f"{info['id']}:{number}": part for number, part in enumerate(inline)}
    parts = dict(islice(parts.items(), messages.count_ready_parts(info, list(parts.values()))))
    damaged = {text(row.columns["id"]): row for row in others}
    whole = [part for part in parts.values() if part]
    for key, part in parts.items():
        lines[f"{checksum(key):x}"] = (
            _damaged(damaged[key])
            if part is None
            else msgspec.json.encode(
                {
                    "part": _without_progress(part),
                    "key": key,
                    "of": messages.message_context(info, part, whole),
                }
            )
        )
    if messages.role(info) == "user" and isinstance(info.get("summary"), dict):
        info["summary"].pop("diffs", None)  # whole files, written again after every step
    record = {
        "message": info,
        "place": place,
        "content": checksum(messages.content_fingerprint(whole)),
    }
    lines[""] = lines.pop("", b"") or msgspec.json.encode(record)
    return lines


def _decoded(row: StoredRow) -> Json | None:
    payload = records.decode(row.data)
    return None if payload is None else row.columns | payload | {"id": row.columns["id"]}


def _damaged(row: StoredRow) -> bytes:
    """A line that is no record, so that it is archived and counted like any damaged one."""
    return msgspec.json.encode(row.data.decode(errors="replace"))


def _without_progress(part: Json) -> Json:
    """A running tool's output so far is rewritten many times a second, and none of it is final."""
    state = mapping(part.get("state"))
    if state.get("status") not in ("pending", "streaming", "running"):
        return part
    kept: Json = {name: state[name] for name in ("status", "time") if name in state}
    metadata = mapping(state.get("metadata"))
    kept["metadata"] = {name: metadata[name] for name in _RUNNING_METADATA if name in metadata}
    kept["input"] = mapping(state.get("input"))
    return part | {"state": kept}
