"""Run a source's records through its reader, and gather what the writer needs."""

from collections import Counter
from typing import Any

import msgspec

from sessions_app.archive.frames import Frame
from sessions_app.archive.loader import numbered_entries, without_quoted_context
from sessions_app.core import items, model_errors
from sessions_app.core.agent_programs import shell_runs
from sessions_app.core.entries import Entry, FileEdit, Json, Kind, Tool
from sessions_app.core.records import LATEST_TIME, SHAPE_ERRORS
from sessions_app.core.text import PROSE_KINDS, indexed_text, one_line
from sessions_app.indexing.parse.batch import (
    ChildLink,
    PendingAbandon,
    PendingEntry,
    PendingFileTouch,
    PendingModelCall,
    PendingRemoval,
    RecordSummary,
    SessionDelta,
    hashed,
)
from sessions_app.journal.delegation import call_key
from sessions_app.readers.base import Reader, session_id

MAX_UNKNOWN_TYPES = 50
_CONVERSATION = (Kind.PROMPT, Kind.REPLY, Kind.CALL)


class Collector:
    def __init__(
        self, reader: Reader[Any], key: str, state: bytes = b"", defers_output: bool = False
    ) -> None:
        self.reader, self._defers_output = reader, defers_output
        self._record_bytes = 0
        self.state = reader.start(key)
        if state:
            self.state = msgspec.msgpack.decode(state, type=type(self.state))
        self.own = SessionDelta(key, RecordSummary())
        self.deltas = {key: self.own}
        self.inline_records: dict[tuple[int, int], str] = {}  # (frame, start) -> the subagent's key
        self.external_titles: list[items.Title] = []
        self.unknown_types: Counter[str] = Counter()
        self.record_count = 0
        self.skipped_lines = 0

    def add_frame(self, frame: Frame, records: list[Json | None]) -> None:
        start = 0
        for line, record in zip(frame.lines, records, strict=True):
            self._record_bytes = len(line)
            if record is None or not self._add_record(record, frame.offset, start):
                self.skipped_lines += 1
            start += len(line) + 1

    def finish(self) -> None:
        for item in self.reader.finish(self.state):
            self._add(self.own, item, 0, 0)
        for delta in self.deltas.values():
            delta.summary.doing = one_line(delta.summary.doing)
            delta.summary.latest.finish()

    def _add_record(self, record: Json, frame: int, start: int) -> bool:
        try:
            entries = numbered_entries(self.reader, record)
            found = list(map(_checked, self.reader.digest(self.state, record, entries)))
        except (*SHAPE_ERRORS, msgspec.ValidationError):
            return False
        self.record_count += 1
        delta = self.own
        for item in found:
            if isinstance(item, items.InlineSession):
                delta = self.deltas.setdefault(item.key, SessionDelta(item.key, RecordSummary()))
                if delta is not self.own:
                    self.inline_records[frame, start] = item.key
            else:
                self._add(delta, item, frame, start)
        return True

    def _add(self, delta: SessionDelta, item: items.Item, frame: int, start: int) -> None:
        summary = delta.summary
        match item:
            case Entry():
                for entry in without_quoted_context(item):
                    self._add_entry(delta, entry, frame, start, None)
            case items.Usage():
                delta.steps.append(
                    PendingModelCall(hashed(item.key) or 0, hashed(item.origin), item)
                )
                summary.model = item.model or summary.model
                summary.latest.add_usage(item, item.time or summary.updated_at or 0)
            case items.Facts():
                summary.add_facts(item)
                summary.add_time(item.time)
            case items.Title(entry_key=""):
                summary.add_title(items.Title(one_line(item.text), item.rank))
            case items.Title():
                self.external_titles.append(
                    items.Title(one_line(item.text), item.rank, item.entry_key)
                )
            case items.SubagentSpawn():
                child = item.key and session_id(self.reader.name, item.key)
                prompt_key, time = hashed(item.name or item.prompt.strip()), summary.updated_at or 0
                call, description = hashed(item.call_id), one_line(item.description)
                delta.child_links.append(
                    ChildLink(call, child, prompt_key, time, description, item.cancelled)
                )
            case items.AbandonMessage():
                delta.steps.append(PendingAbandon(hashed(item.message), item.onward))
            case items.RemoveEntry():
                delta.steps.append(PendingRemoval(hashed(item.key)))
            case items.UnknownRecord():
                self.unknown_types[one_line(item.type)] += 1
            case items.PositionedEntry():
                for offset, entry in enumerate(without_quoted_context(item.entry)):
                    self._add_entry(delta, entry, frame, start, item.position + offset)
            case items.JournalEvent():
                delta.events.append(item)
            case items.DrivenSession():
                delta.driven = item

    def _add_entry(
        self, delta: SessionDelta, entry: Entry, frame: int, start: int, position: int | None
    ) -> None:
        _summarize(delta.summary, entry)
        touches = list(map(_touch, entry.changes)) if entry.changes else []
        if tool := entry.tool:
            touches += map(PendingFileTouch, tool.paths)
            delta.child_links += _child_links(tool, entry.call_id, delta.summary.updated_at or 0)
        if self._defers_output and entry.kind not in PROSE_KINDS:
            text = None
            delta.deferred_bytes += self._record_bytes
        else:
            text = indexed_text(entry)
        delta.steps.append(
            PendingEntry(
                kind=int(entry.kind),
                time=entry.time,
                frame=frame,
                start=start,
                part=entry.part,
                key=hashed(entry.key),
                message=hashed(entry.message),
                call=hashed(entry.call_id),
                failed=entry.failed,
                overwrote=entry.overwrote,
                text=text,
                touches=touches,
                position=position,
            )
        )


def _checked(item: items.Item) -> items.Item:
    """The item, after validating its fields' types and ranges."""
    checked: items.Item = msgspec.convert(msgspec.to_builtins(item), type(item))
    if not 0 <= (getattr(checked, "time", None) or 0) < LATEST_TIME:
        raise ValueError("time out of range")
    return checked


def _summarize(summary: RecordSummary, entry: Entry) -> None:
    summary.add_time(entry.time)
    summary.latest.add_entry(entry, entry.time or summary.updated_at or 0)
    if entry.kind in _CONVERSATION:
        summary.has_conversation, summary.retrying = True, False
    if tool := entry.tool:
        summary.doing = f"{tool.name}: {tool.subject}" if tool.subject else tool.name
    elif entry.kind is Kind.REPLY:
        summary.doing = entry.text
    elif entry.kind is Kind.ERROR and model_errors.explain(entry.text):
        summary.doing, summary.retrying = model_errors.describe_retry(entry.text), True
    elif entry.kind is Kind.PROMPT:
        summary.doing = "Thinking"
        summary.prompted_at = max(summary.prompted_at, entry.time or 0)
        if not summary.first_prompt:
            summary.first_prompt = one_line(entry.text)
            summary.prompt_key = hashed(entry.text.strip())


def _child_links(tool: Tool, call_id: str, time: int) -> list[ChildLink]:
    """For a call that delegates a task, or that runs another agent's program."""
    if delegated := call_key(tool):
        return [ChildLink(hashed(call_id), "", hashed(delegated), time)]
    return [
        ChildLink(
            hashed(call_id), "", hashed(run.prompt), time, agent=run.agent, directory=run.directory
        )
        for run in (shell_runs(tool.subject) if tool.kind == "command" else ())
    ]


def _touch(change: FileEdit) -> PendingFileTouch:
    return PendingFileTouch(
        change.path, True, *change.line_counts(), whole=change.action == "create"
    )
