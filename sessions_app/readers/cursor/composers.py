"""The editor's database: a row for each chat, or composer, and one for each of its bubbles."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sessions_app.core.entries import Json
from sessions_app.core.records import milliseconds
from sessions_app.readers import databases
from sessions_app.readers.base import UnreadableSource
from sessions_app.readers.documents import Document, Listing
from sessions_app.readers.fields import json_object, mapping, objects, text, uri_path
from sessions_app.readers.formats import vscode
from sessions_app.readers.sqlite import Tables

_TABLE = "cursorDiskKV"
_WITH_PREFIX = f"FROM {_TABLE} WHERE key > ?1 || ':' AND key < ?1 || ';'"
# A composer also holds encryption keys, and a bubble much of the editor's state.
_HEADER_FIELDS = ("name", "createdAt", "lastUpdatedAt", "status", "contextTokenLimit")
_BUBBLE_FIELDS = (
    *("type", "bubbleId", "text", "thinking", "toolFormerData", "errorDetails", "codeBlocks"),
    *("createdAt", "timestamp", "timingInfo", "tokenCount", "usageUuid", "modelInfo"),
)


class Catalog:
    """Lists the chats, and decodes only those whose row has changed."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], tuple[bool, int | None]] = {}

    def listings(self, database: Tables) -> Iterator[Listing]:
        if not database.columns(_TABLE):
            return
        # A write replaces its row, so the index alone shows it.
        bubbles = database.rows(
            "SELECT substr(key, 10, instr(substr(key, 10), ':') - 1) AS id,"
            f" count(*) || ' ' || max(rowid) AS revision {_WITH_PREFIX} GROUP BY 1",
            "bubbleId",
        )
        revisions = {row["id"]: row["revision"] for row in bubbles}
        known, self._known = self._known, {}
        query = f"SELECT substr(key, 14) AS id, rowid, length(value) {_WITH_PREFIX}"
        for row in database.rows(query, "composerData"):
            state = (*row.values(), revisions.get(row["id"]))
            self._known[state] = known.get(state) or _summary(database, row["id"])
            is_listed, modified = self._known[state]
            if is_listed:
                yield Listing(row["id"], state, modified)


def load(database: Tables, key: str) -> Document:
    composer = json_object(_value(database, f"composerData:{key}"))
    if not composer:
        raise UnreadableSource("the chat's row is damaged")
    rows = database.rows(f"SELECT key, value {_WITH_PREFIX}", f"bubbleId:{key}")
    stored = {row["key"].rpartition(":")[2]: row["value"] for row in rows}
    order = (text(each.get("bubbleId")) for each in _headers(composer))
    bubbles = objects(composer.get("conversation")) or [
        json_object(stored[name]) for name in order if name in stored
    ]
    subagent = mapping(composer.get("subagentInfo"))
    header = {name: composer.get(name) for name in _HEADER_FIELDS}
    header |= {name: subagent.get(name) for name in ("subagentTypeName", "toolCallId")}
    header |= {"parent": subagent.get("parentComposerId"), "cwd": _directory(composer, bubbles)}
    header["cwd"] = header["cwd"] or _listed_root(database, key)
    if bubbles and bubbles[-1].get("errorDetails"):
        header["status"] = "error"
    return Document(header, list(_completed(database, composer, bubbles)))


def workspace_of(user_folder: Path, key: str) -> str:
    """Before chats named their workspace, each workspace's own database listed its chats."""
    for path in user_folder.glob("workspaceStorage/*/state.vscdb"):
        if key in _chats_of(path, databases.file_state(path)):
            return vscode.workspace_directory(path.parent)
    return ""


@lru_cache(maxsize=2048)
def _chats_of(path: Path, state: str) -> frozenset[str]:
    with suppress(OSError, UnreadableSource), databases.reading(path) as connection:
        query = "SELECT value FROM ItemTable WHERE key = 'composer.composerData'"
        for (value,) in connection.execute(query):
            chats = objects(json_object(value).get("allComposers"))
            return frozenset(text(each.get("composerId")) for each in chats)
    return frozenset()


def _value(database: Tables, key: str) -> object:
    rows = database.rows(f"SELECT value FROM {_TABLE} WHERE key = ?", key)
    return rows[0]["value"] if rows else None


def _headers(composer: Json) -> list[Json]:
    return objects(composer.get("fullConversationHeadersOnly"))


def _summary(database: Tables, key: str) -> tuple[bool, int | None]:
    """An empty chat is not listed, so that it cannot outrank a transcript. A damaged one is."""
    value = _value(database, f"composerData:{key}")
    composer = json_object(value)
    is_listed = _headers(composer) or composer.get("conversation") or (value and not composer)
    names = ("createdAt", "lastUpdatedAt", "conversationCheckpointLastUpdatedAt")
    return bool(is_listed), max(milliseconds(composer.get(name)) or 0 for name in names) or None


def _directory(composer: Json, bubbles: list[Json]) -> str:
    uris = [mapping(composer.get("workspaceIdentifier")).get("uri")]
    for bubble in bubbles:
        uris += named if isinstance(named := bubble.get("workspaceUris"), list) else []
    return next(filter(None, map(uri_path, uris)), "")


def _listed_root(database: Tables, key: str) -> str:
    """Some versions keep the listing of the project that went with each request."""
    query = f"SELECT value {_WITH_PREFIX} LIMIT 3"
    for row in database.rows(query, f"messageRequestContext:{key}"):
        layouts = json_object(row["value"]).get("projectLayouts")
        for layout in layouts if isinstance(layouts, list) else ():
            tree = mapping(json_object(layout).get("listDirV2Result")).get("directoryTreeRoot")
            if root := text(mapping(tree).get("absPath")):
                return root
    return ""


def _completed(database: Tables, composer: Json, bubbles: list[Json]) -> Iterator[Json | None]:
    """Give each bubble what other rows hold of it: its model, its call, and an edit's texts."""
    model = {"modelName": mapping(composer.get("modelConfig")).get("modelName")}
    early_calls: Json = {}
    for capability in objects(composer.get("capabilities")):
        early_calls |= json_object(mapping(capability.get("data")).get("bubbleDataMap"))
    for bubble in bubbles:
        kept = {name: bubble[name] for name in _BUBBLE_FIELDS if bubble.get(name)}
        model = kept["modelInfo"] = mapping(bubble.get("modelInfo")) or model
        call = mapping(
            bubble.get("toolFormerData") or early_calls.get(text(bubble.get("bubbleId")))
        )
        if call:
            kept["toolFormerData"] = {name: call[name] for name in call if name != "toolCallBinary"}
        if "afterContentId" in text(call.get("result")):
            result = json_object(call["result"])
            for side in ("before", "after"):
                found = _value(database, text(result.get(f"{side}ContentId")))
                kept[side] = found.decode(errors="replace") if isinstance(found, bytes) else found
        yield kept if bubble else None
