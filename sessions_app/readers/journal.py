"""Reads journals into the index: the session's status, its events, and entries of its own."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from sessions_app.core import records
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.errors import NewerFormat
from sessions_app.core.event_types import EventType
from sessions_app.core.items import InlineSession, Item, JournalEvent, PositionedEntry, Title
from sessions_app.journal import schema
from sessions_app.journal.schema import check_version
from sessions_app.journal.state import MILESTONES, JournalState, apply, begin, clip, summarize
from sessions_app.readers.base import Fetched, Problem, Source, UnreadableSource
from sessions_app.readers.files import FileReader, file_source

_GIVEN_TITLE_RANK = 100  # above any that a model writes
_EVENT_CHARACTERS = 80_000  # escaped as JSON, it still fits a websocket message


class JournalReaderState(Struct):
    state: JournalState | None = None


class JournalReader(FileReader[JournalReaderState]):
    version = 2
    archived = False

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

    def start(self, key: str) -> JournalReaderState:
        return JournalReaderState()

    def digest(
        self, state: JournalReaderState, record: Json, entries: list[Entry]
    ) -> Iterable[Item]:
        parsed = schema.parse(record)
        if isinstance(parsed, schema.Opened):
            state.state = begin(parsed)
        if state.state is None:
            raise ValueError("the journal does not begin with an opening record")
        items: list[Item] = list(_events(state.state.opened, parsed))
        apply(state.state, parsed)
        if isinstance(parsed, schema.Kept):
            items += [InlineSession(parsed.session_id)] if parsed.session_id else []
            items += [PositionedEntry(entry, parsed.position) for entry in entries]
        elif isinstance(parsed, schema.Spent):
            items.append(parsed.usage)
        elif isinstance(parsed, schema.Opened) and parsed.named:
            items.append(Title(parsed.title, _GIVEN_TITLE_RANK))
        return items

    def finish(self, state: JournalReaderState) -> Iterable[Item]:
        if state.state:
            _clip_texts(state.state)
            yield summarize(state.state)


def _events(opened: schema.Opened, record: schema.AnyRecord) -> Iterator[JournalEvent]:
    def event(name: str, **data: object) -> JournalEvent:
        return JournalEvent(name, record.time, dict(data))

    switches = opened.parent_id and opened.settings.auto_switch
    match record:
        case schema.Opened(native_id=None):
            yield event(EventType.SESSION_STARTED, parent_id=opened.parent_id)
            if switches:
                yield event(EventType.SESSION_SWITCHED, from_id=opened.parent_id, to_id=opened.id)
        case schema.Moved() if record.trigger in MILESTONES:
            yield event(MILESTONES[record.trigger], reason=record.reason, evidence=record.evidence)
            if switches and not record.phase.is_open:
                yield event(EventType.SESSION_SWITCHED, from_id=opened.id, to_id=opened.parent_id)
        case schema.Queued(message=message):
            text = clip(message.text, _EVENT_CHARACTERS)
            yield event(EventType.USER_MESSAGE_TO_SESSION, text=text, sender=message.sender)
        case schema.Streamed(kind=Kind.REPLY, subagent=""):
            for start in range(0, len(record.text), _EVENT_CHARACTERS):
                chunk = record.text[start : start + _EVENT_CHARACTERS]
                yield event(EventType.SUBAGENT_MESSAGE_TO_USER, text_chunk=chunk)
        case schema.Finished(cut=False):
            text = clip(record.final_text, _EVENT_CHARACTERS)
            yield event(EventType.SUBAGENT_MESSAGE_TO_USER, final_text=text)
        case schema.Asked(request=request):
            options = msgspec.to_builtins(request.options)
            yield event(
                EventType.PERMISSION_REQUESTED,
                request_id=request.id,
                title=request.title,
                options=options,
            )


def _clip_texts(state: JournalState) -> None:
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
