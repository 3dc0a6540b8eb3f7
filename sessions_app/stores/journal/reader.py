"""Reads journals into the index: the session's status, its events, and entries of its own."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from sessions_app import paths
from sessions_app.errors import NewerFormat
from sessions_app.stores import records
from sessions_app.stores.entries import Entry, Json, Kind
from sessions_app.stores.files import FileReader, file_source
from sessions_app.stores.items import Announce, Driven, Item, Placed, Title, Within
from sessions_app.stores.journal import schema
from sessions_app.stores.journal.state import MILESTONES, State, apply, begin
from sessions_app.stores.reader import Fetched, Problem, Source, UnreadableSource

_GIVEN_TITLE_RANK = 100  # above any that a model writes
_SHOWN_CHARACTERS = 20_000
_EVENT_CHARACTERS = 80_000  # escaped as JSON, it still fits a websocket message


class Folded(Struct):
    state: State | None = None


class JournalReader(FileReader[Folded]):
    name = "journal"
    label = "Sessionyard"
    version = 2
    archived = False

    def roots(self, home: Path, environ: Mapping[str, str]) -> list[Path]:
        return [paths.journals()]

    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        if path.parent != root or path.suffix != ".jsonl":
            return None
        return msgspec.structs.replace(file_source(path, key=path.stem), id=path.stem)

    def fetch_records(self, source: Source, cursor: Json, budget: int) -> Fetched:
        fetched = super().fetch_records(source, cursor, budget)
        if fetched.lines and not cursor.get("offset"):
            try:
                check_version(source.path, records.decode(fetched.lines[0]) or {})
            except NewerFormat as error:
                raise UnreadableSource(str(error)) from None
        return fetched

    def entries(self, record: Json) -> list[Entry]:
        return [msgspec.convert(record["entry"], Entry)] if record.get("type") == "kept" else []

    def start(self, key: str) -> Folded:
        return Folded()

    def digest(self, state: Folded, record: Json, entries: list[Entry]) -> Iterable[Item]:
        parsed = schema.parse(record)
        if isinstance(parsed, schema.Opened):
            state.state = begin(parsed)
        if state.state is None:
            raise ValueError("the journal does not begin with an opening record")
        items: list[Item] = list(_announcements(state.state.opened, parsed))
        apply(state.state, parsed)
        if isinstance(parsed, schema.Kept):
            items += [Within(parsed.session_id)] if parsed.session_id else []
            items += [Placed(entry, parsed.position) for entry in entries]
        elif isinstance(parsed, schema.Spent):
            items.append(parsed.usage)
        elif isinstance(parsed, schema.Opened) and parsed.named:
            items.append(Title(parsed.title, _GIVEN_TITLE_RANK))
        return items

    def finish(self, state: Folded) -> Iterable[Item]:
        if state.state:
            _shrink(state.state)
            yield summarize(state.state)


def check_version(place: object, opening: Json) -> None:
    version = opening.get("version")
    if isinstance(version, int) and version > schema.FORMAT_VERSION:
        raise NewerFormat(place, version, schema.FORMAT_VERSION)


def _announcements(opened: schema.Opened, record: schema.AnyRecord) -> Iterator[Announce]:
    def event(name: str, **data: object) -> Announce:
        return Announce(name, record.time, dict(data))

    switches = opened.parent_id and opened.settings.auto_switch
    match record:
        case schema.Opened(native_id=None):
            yield event("session_started", parent_id=opened.parent_id)
            if switches:
                yield event("session_switched", from_id=opened.parent_id, to_id=opened.id)
        case schema.Moved() if record.trigger in MILESTONES:
            yield event(MILESTONES[record.trigger], reason=record.reason, evidence=record.evidence)
            if switches and not record.phase.is_open:
                yield event("session_switched", from_id=opened.id, to_id=opened.parent_id)
        case schema.Queued(message=message):
            text = clip(message.text, _EVENT_CHARACTERS)
            yield event("user_message_to_session", text=text, sender=message.sender)
        case schema.Streamed(kind=Kind.REPLY, subagent=""):
            for start in range(0, len(record.text), _EVENT_CHARACTERS):
                chunk = record.text[start : start + _EVENT_CHARACTERS]
                yield event("subagent_message_to_user", text_chunk=chunk)
        case schema.Finished(cut=False):
            text = clip(record.final_text, _EVENT_CHARACTERS)
            yield event("subagent_message_to_user", final_text=text)
        case schema.Asked(request=request):
            options = msgspec.to_builtins(request.options)
            yield event(
                "permission_requested", request_id=request.id, title=request.title, options=options
            )


def clip(text: str, limit: int = _SHOWN_CHARACTERS) -> str:
    """Both ends stay: the start identifies the text, and the end is what is being written."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 10]}\n\n…\n\n{text[-limit * 8 // 10 :]}"


def _shrink(state: State) -> None:
    """The index stores the state after every read, so it keeps only what a page shows."""
    state.result = clip(state.result)
    for segment in (*state.tail, *(each.segment for each in state.subagents.values())):
        if segment:
            segment.text, segment.images = clip(segment.text), []
    for message in (*state.queue, state.prompt):
        if message:
            message.text, message.context = clip(message.text), ""
            for image in message.images:
                image.data = ""


def summarize(state: State) -> Driven:
    opened = state.opened
    return Driven(
        agent=opened.agent,
        reader=opened.reader,
        native_id=state.native_id,
        kind=opened.kind,
        title=opened.title,
        cwd=opened.workspace.get("cwd", ""),
        project_path=opened.workspace.get("project_path", ""),
        branch=opened.workspace.get("branch"),
        base_commit=opened.workspace.get("base_commit"),
        parent_id=opened.parent_id,
        subagent_type=opened.subagent_type,
        started_at=opened.started_at or opened.time,
        updated_at=state.updated_at,
        status=state.phase.status,
        activity=state.phase.activity,
        reason=state.reason,
        evidence=state.evidence,
        doing=state.doing,
        pending_permissions=msgspec.to_builtins(state.requests),
        details=msgspec.to_builtins(state) | {"workspace": opened.workspace},
    )
