"""VS Code's chats: a JSON document, or a log of patches to one. A record is a whole turn."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Facts, Item, Title, Turn, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import Source, UnreadableSource
from sessions_app.readers.copilot_vscode import response
from sessions_app.readers.documents import Document, DocumentReader
from sessions_app.readers.fields import count, mapping, objects, text, uri_path, user_entries
from sessions_app.readers.files import read_records, read_whole
from sessions_app.readers.formats import vscode
from sessions_app.readers.parsing import GIVEN_TITLE

_FOLDERS = (
    "workspaceStorage/*/chatSessions",
    "globalStorage/emptyWindowChatSessions",
    "globalStorage/transferredChatSessions",
)
_ENDINGS: dict[object, Turn] = {0: "open", 1: "completed", 2: "cancelled", 3: "error", 4: "open"}


class Request(Struct, rename="camel"):
    message: Any  # its text alone in the first version
    request_id: str = ""
    timestamp: Any = None
    response: Any = None
    result: Json = {}
    model_id: str = ""
    model_state: Json = {}
    is_canceled: bool = False
    is_system_initiated: bool = False
    confirmation: Any = None  # the label of a button that sent the message
    prompt_tokens: Any = None
    completion_tokens: Any = None
    model_totals: Any = None


class CopilotVscodeReader(DocumentReader):
    version = 1
    documents = tuple(f"{at}/{{key}}.{form}" for form in ("jsonl", "json") for at in _FOLDERS)
    record_type = Request

    def load(self, source: Source) -> Document:
        path = Path(source.path)
        if path.suffix == ".json":
            chat, damaged = vscode.decode(read_whole(path)) or {}, 0
        else:
            chat, damaged = vscode.replay(read_records(path, vscode.decode))
        requests = chat.get("requests", None if chat or damaged or path.suffix == ".json" else [])
        if not isinstance(requests, list):
            raise UnreadableSource("not a chat in a known format")
        header = {
            "cwd": vscode.workspace_directory(path.parents[1]) or _base_of_links(requests),
            "title": chat.get("customTitle") or chat.get("computedTitle"),
            "created": chat.get("creationDate"),
        }
        return Document(header, [*requests, *[None] * damaged])

    def parse_context(self, context: Json) -> Iterator[Item]:
        created = milliseconds(context.get("created"))
        yield Facts(cwd=text(context.get("cwd")), created=created, time=created)
        if title := text(context.get("title")):
            yield Title(title, GIVEN_TITLE)

    def parse(self, record: Request) -> Iterator[Item]:
        typed = text(record.message) or text(mapping(record.message).get("text"))
        if record.confirmation or record.is_system_initiated:
            yield Entry(Kind.NOTICE if record.confirmation else Kind.CONTEXT, typed)
        else:
            yield from user_entries(typed)
        metadata, parts = mapping(record.result.get("metadata")), objects(record.response)
        model = text(metadata.get("resolvedModel")) or record.model_id.rpartition("/")[2]
        ended = _end_time(record)
        for entry in response.entries(parts, metadata):
            entry.time = entry.time or ended
            entry.model = model if entry.kind is Kind.REPLY else ""
            yield entry
        yield from _ending(record, ended)
        yield from _usage(record, metadata, model)
        yield from response.subagents(parts, metadata, record.request_id)


def _base_of_links(requests: list[object]) -> str:
    """Where workspace.json is gone: a reply's links are relative to the workspace."""
    parts = (part for each in objects(requests) for part in objects(each.get("response")))
    return next(filter(None, (uri_path(part.get("baseUri")) for part in parts)), "").rstrip("/")


def _end_time(request: Request) -> int | None:
    start = milliseconds(request.timestamp)
    elapsed = count(mapping(request.result.get("timings")).get("totalElapsed"))
    return milliseconds(request.model_state.get("completedAt") or (start and start + elapsed))


def _ending(request: Request, time: int | None) -> Iterator[Item]:
    error = mapping(request.result.get("errorDetails"))
    turn = _ENDINGS.get(request.model_state.get("value"), "completed" if request.result else None)
    if request.is_canceled or turn == "cancelled" or error.get("code") == "canceled":
        yield Entry(Kind.INTERRUPTION, time=time)
    elif error:
        yield Entry(Kind.ERROR, text(error.get("message")), time=time)
    else:
        yield Facts(turn=turn)


def _usage(request: Request, metadata: Json, model: str) -> Iterator[Usage]:
    """Without totals, the input is that of the turn's last call; the output is the whole turn's."""
    if totals := objects(request.model_totals):
        for each in totals:
            sent, cached = count(each.get("inputTokens")), count(each.get("cachedTokens"))
            yield Usage(
                "",
                text(each.get("model")),
                input=sent - cached if sent >= cached else sent,
                cache_read=cached,
                output=count(each.get("outputTokens")),
                outside_context=True,
            )
        return
    last_call = mapping(request.result.get("usage")) | metadata
    output = last_call.get("outputTokens") or last_call.get("completionTokens")
    yield Usage(
        "",
        model,
        input=count(last_call.get("promptTokens") or request.prompt_tokens),
        output=max(count(request.completion_tokens), count(output)),
    )
