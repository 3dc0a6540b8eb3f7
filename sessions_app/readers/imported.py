"""Imports: one folder for each session, read from its bundle's replay or its ATIF trajectory."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from sessions_app.bundle_format import events
from sessions_app.bundle_format.layout import INCOMING, REPLAY
from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import (
    AbandonMessage,
    Facts,
    Item,
    PositionedEntry,
    Title,
    UnknownRecord,
    Usage,
)
from sessions_app.core.records import milliseconds
from sessions_app.core.status import Activity, Reason, Status
from sessions_app.readers.base import Fetched, Problem, Source, UnreadableSource
from sessions_app.readers.files import FileReader, file_source, first_record
from sessions_app.readers.formats import atif
from sessions_app.readers.parsing import ParsingReader, ParsingState, convert

_TITLE_RANK = 100


class ImportState(ParsingState, kw_only=True):
    model_calls: int = 0


class ImportReader(ParsingReader, FileReader[Any]):
    """A replay states every figure, so the defaults of `parse` apply to trajectories alone."""

    state_type = ImportState
    version = 1
    archived = False

    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        folder = path.parent
        if path.name not in (REPLAY, atif.FILE) or folder.parent not in (root, root / INCOMING):
            return None
        if folder.parent == root and (root / INCOMING / folder.name).exists():
            return None  # an import that was cut short has replaced or removed it
        return msgspec.structs.replace(file_source(path, key=folder.name), id=folder.name)

    def fetch(self, source: Source, cursor: Json, budget: int) -> Fetched:
        """A replay never grows: one that has changed is another import."""
        if cursor and cursor["signature"] != source.signature:
            return Fetched(restart=True)
        if not cursor and Path(source.path).name == atif.FILE:
            version = first_record(Path(source.path)).get("trajectory_file_version")
            if version != atif.FILE_VERSION:
                raise UnreadableSource(f"its format version is {version}, not {atif.FILE_VERSION}")
        fetched = super().fetch(source, cursor, budget)
        fetched.cursor["signature"] = source.signature
        return fetched

    def decode(self, record: Json) -> Any:
        return convert(record, atif.Step if "source" in record else atif.Heading)

    def parse(self, record: atif.Heading | atif.Step) -> Iterable[Item]:
        if isinstance(record, atif.Step):
            return atif.parse_step(record)
        return atif.parse_heading(record)

    def entries(self, record: Json) -> list[Entry]:
        if _is_atif(record):
            return super().entries(record)
        event = _event(record)
        return [event.entry()] if isinstance(event, events.EntryEvent) else []

    def digest(self, state: ImportState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        if _is_atif(record):
            yield from super().digest(state, record, entries)
            return
        match event := _event(record):
            case events.SessionStart():
                yield from _session_facts(event.session_id, event.session)
            case events.EntryEvent():
                entries[0].message, entries[0].call_id = str(event.seq), event.pairing_id
                yield PositionedEntry(entries[0], event.seq)
                if event.abandoned:
                    yield AbandonMessage(entries[0].message, onward=False)
            case events.ModelCallEvent():
                state.model_calls += 1
                yield _usage(str(state.model_calls), event)
            case None:
                yield UnknownRecord(str(record.get("event")))


def _is_atif(record: Json) -> bool:
    return "event" not in record and ("source" in record or "trajectory" in record)


def _event(record: Json) -> events.ReplayEvent | None:
    if record.get("event") not in events.EVENT_NAMES:
        return None
    try:
        event: events.ReplayEvent = msgspec.convert(record, events.AnyEvent)
    except msgspec.ValidationError as error:
        raise ValueError(error) from None
    return event


def _session_facts(session_id: str, session: events.Description) -> Iterator[Item]:
    yield Facts(
        agent=session.agent,
        agent_version=session.agent_version,
        native_id=session.native_id,
        kind=session.kind,
        cwd=session.cwd,
        project_path=session.project_path,
        branch=session.branch,
        base_commit=session.base_commit,
        subagent=session.parent_id is not None,
        subagent_type=session.subagent_type,
        parent_id=session.parent_id,
        parent_guessed=session.parent_guessed,
        call_id=session.parent_call_id,
        time=milliseconds(session.started_at),
        hidden=False,
    )
    yield Facts(time=milliseconds(session.updated_at))
    yield _final_status(session)
    yield Title(session.title or f"Session {session_id} {events.WITHHELD}", _TITLE_RANK)


def _final_status(session: events.Description) -> Facts:
    """An imported session is not running here, so its status is never open."""
    evidence = "as its bundle says"
    if session.snapshot:
        evidence = "its bundle is a snapshot, made while it was still open"
    if Status(session.status) is Status.COMPLETED or session.activity == Activity.IDLE:
        return Facts(status=Status.COMPLETED, evidence=evidence)
    reason = next((each for each in Reason if each == session.reason), Reason.INTERRUPTED)
    return Facts(status=Status.ABORTED, reason=reason, evidence=evidence)


def _usage(key: str, call: events.ModelCallEvent) -> Usage:
    return Usage(
        key,
        model=call.model,
        time=milliseconds(call.t),
        input=call.input_tokens,
        cache_read=call.cache_read_tokens,
        cache_write=call.cache_write_tokens,
        cache_write_hour=call.cache_write_hour_tokens,
        output=call.output_tokens,
        cost=call.cost_usd,
        final_cost=True,
        copied=call.copied,
    )
