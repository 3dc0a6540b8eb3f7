"""Turn an indexed session into replay events. All masking happens here, on the way in."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

from msgspec.structs import replace

from sessions_app.bundle_format import events
from sessions_app.bundle_format.hashing import value_hash
from sessions_app.bundle_format.layout import FORMAT_VERSION, POLICY_BUNDLE_ID, PRODUCER
from sessions_app.bundles.export.totals import SessionTotals
from sessions_app.bundles.export.transcripts import PlacedEntry
from sessions_app.core.entries import Entry, Json, Kind, Tool
from sessions_app.core.status import Activity, Reason, Status
from sessions_app.models import EntryRow, Session
from sessions_app.redaction.masker import Masker
from sessions_app.redaction.privacy import Privacy
from sessions_app.serializers import rfc3339


class _ModelCall(NamedTuple):
    """The columns that a replay needs. A session's are held at once, and models are large."""

    position: int
    time: int
    model: str
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cache_write_hour_tokens: int
    output_tokens: int
    cost_usd: float | None
    copied: bool


def describe(session: Session, masker: Masker, privacy: Privacy) -> events.Description:
    masker.location = (session.id, None)

    def masked(text: str | None) -> str | None:
        return masker.text(text) if text else None

    described = events.Description(
        agent=masker.text(session.agent),
        agent_version=masked(session.agent_version),
        native_id=masked(session.native_id),
        kind=masker.text(session.kind),
        title=masker.title(session.title),
        cwd=masked(session.cwd),
        project_path=masked(session.project_path),
        branch=masked(session.branch),
        base_commit=masked(session.base_commit),
        parent_id=session.parent_id,
        parent_call_id=_parent_call_id(session),
        parent_guessed=session.parent_guessed,
        subagent_type=masked(session.subagent_type),
        started_at=rfc3339(session.started_at),
        updated_at=rfc3339(session.updated_at),
        status=Status(session.status),
        activity=session.activity,
        reason=masked(session.reason),
    )
    if privacy == "hashes":
        return replace(described, title=None, cwd=None, project_path=None, branch=None)
    return described


class Replay:
    """One session's events, in order. Iterating adds them to its totals."""

    def __init__(
        self,
        session: Session,
        entries: Iterable[PlacedEntry],
        children: Sequence[Session],
        totals: SessionTotals,
        masker: Masker,
    ) -> None:
        self._entries = entries
        self._session, self._totals, self._masker = session, totals, masker
        self._unlinked = list(children)
        self._unanswered: dict[int, int | None] = {}  # the times of unanswered calls, by seq
        self._time = session.started_at

    def __iter__(self) -> Iterator[events.ReplayEvent]:
        for event in self._events():
            self._totals.add(event)
            yield _withheld(event) if self._totals.privacy == "hashes" else event

    def _events(self) -> Iterator[events.ReplayEvent]:
        session, described = self._session, self._totals.description
        yield events.ReplayHeader(
            replay_version=1,
            producer=PRODUCER,
            created_at=described.updated_at,  # not the current time, so exports are reproducible
            bundle_version=FORMAT_VERSION,
            privacy=self._totals.privacy,
        )
        yield events.SessionStart(
            t=described.started_at,
            session_id=session.id,
            issue_number=None,
            policy_bundle_id=POLICY_BUNDLE_ID,
            session=described,
        )
        own_calls = session.model_calls.filter(position__lte=session.entry_count)
        ordered = own_calls.order_by("position", "time", "key")
        model_calls = deque(starmap(_ModelCall, ordered.values_list(*_ModelCall._fields)))
        for row in self._entries:
            while model_calls and model_calls[0].position <= row.seq:
                yield self._model_call(model_calls.popleft())
            self._masker.location = (session.id, row.seq)
            yield from self._entry_events(row)
        yield from map(self._model_call, model_calls)
        for child in self._unlinked:
            yield self._link(child, None)
        self._totals.close()
        yield from _ending(self._totals)

    def _entry_events(self, row: PlacedEntry) -> Iterator[events.ReplayEvent]:
        entry = self._masker.entry(row.entry)
        self._time = row.time or self._time
        common: Json = {
            "t": rfc3339(self._time),
            "seq": row.seq,
            "undated": not row.time,
            "call_id": entry.call_id,
            "model": entry.model,
            "failed": row.failed,
            "cut": entry.cut,
            "overwrote": entry.overwrote,
            "abandoned": row.abandoned,
            "copied": row.seq < self._session.copied_count,
            "changes": entry.changes,
            "images": entry.images,
            "images_omitted": len(row.entry.images) - len(entry.images),
        }
        if entry.kind is Kind.CALL:
            yield from self._call(row, entry, common)
        elif entry.kind is Kind.RESULT:
            yield from self._result(row, entry, common)
        else:
            yield events.MessageEvent(
                role=entry.kind.role,
                kind=entry.kind.name.lower(),  # type: ignore[arg-type]
                text=entry.text,
                text_hash=value_hash(entry.text),
                exit_code=entry.exit_code,
                **common,
            )

    def _call(self, row: PlacedEntry, entry: Entry, common: Json) -> Iterator[events.ReplayEvent]:
        tool = entry.tool or Tool("")
        self._unanswered[row.seq] = row.time
        yield (events.CopiedCall if common["copied"] else events.ToolCallEvent)(
            id=_call_id(row.seq),
            step_id=f"step-{row.seq}",
            tool=tool.name,
            params=tool.input,
            params_hash=value_hash(tool.input),
            tool_kind=tool.kind,
            subject=tool.subject,
            text=entry.text,
            paths=tool.paths,
            steps=tool.steps,
            **common,
        )
        for child in [each for each in self._unlinked if row.call and each.parent_call == row.call]:
            self._unlinked.remove(child)
            yield self._link(child, _call_id(row.seq))

    def _result(self, row: PlacedEntry, entry: Entry, common: Json) -> Iterator[events.ReplayEvent]:
        output = events.Output(entry.text, None, not row.failed)
        output_hash = value_hash(output)
        call = row.pair if row.pair in self._unanswered else None
        if call is not None:
            called_at = self._unanswered.pop(call)
            if call >= self._session.copied_count:
                yield events.ToolResult(
                    t=common["t"],
                    id=_call_id(call),
                    output_hash=output_hash,
                    exit_code=entry.exit_code,
                    step_utility=None,
                    latency_ms=max(0, row.time - called_at) if row.time and called_at else None,
                )
        yield events.ToolOutput(
            id=None if call is None else _call_id(call),
            output=output,
            output_hash=output_hash,
            exit_code=entry.exit_code,
            **common,
        )

    def _model_call(self, call: _ModelCall) -> events.ModelCallEvent:
        return events.ModelCallEvent(
            t=rfc3339(call.time),
            model=self._masker.text(call.model),
            input_tokens=call.input_tokens,
            cache_read_tokens=call.cache_read_tokens,
            cache_write_tokens=call.cache_write_tokens,
            cache_write_hour_tokens=call.cache_write_hour_tokens,
            output_tokens=call.output_tokens,
            cost_usd=call.cost_usd,
            copied=call.copied,
        )

    def _link(self, child: Session, call_id: str | None) -> events.SubagentLink:
        return events.SubagentLink(
            t=rfc3339(child.started_at),
            session_id=child.id,
            id=call_id,
            agent=self._masker.text(child.agent),
            guessed=child.parent_guessed,
        )


def _call_id(seq: int) -> str:
    """Agents' own ids may repeat within a session, or be missing."""
    return f"tc_{seq}"


def _parent_call_id(child: Session) -> str | None:
    if child.parent_call is None:
        return None
    calls = EntryRow.objects.filter(
        session__id=child.parent_id, kind=Kind.CALL, call=child.parent_call
    )
    seq = calls.order_by("seq").values_list("seq", flat=True).first()
    return None if seq is None else _call_id(seq)


def _ending(totals: SessionTotals) -> Iterator[events.ReplayEvent]:
    described = totals.description
    if totals.checks:  # v1 would count an empty list as a pass
        yield events.Verification(
            t=described.updated_at,
            commands=[check.command for check in totals.checks],
            exit_codes=[check.exit_code for check in totals.checks],
            verification_delta=None,
        )
    yield events.SessionEnd(
        t=described.updated_at,
        status=_outcome(described),
        confidence=None,
        total_tool_calls=len(totals.tool_calls),
        total_latency_ms=sum(call.latency_ms or 0 for call in totals.tool_calls),
        snapshot=described.snapshot,
    )


def _outcome(described: events.Description) -> events.Outcome | None:
    if described.status is Status.COMPLETED or described.activity == Activity.IDLE:
        return "Success"
    if described.snapshot:
        return None
    if described.reason in ("max_time", "max_turns"):
        return "Timeout"
    return "Cancelled" if described.reason == Reason.CANCELLED else "Failed"


def _withheld(event: events.ReplayEvent) -> events.ReplayEvent:
    match event:
        case events.MessageEvent():
            return replace(event, text=None, changes=[])
        case events.ToolCallEvent():
            return replace(event, params=None, subject="", text="", paths=[], steps=[], changes=[])
        case events.ToolOutput():
            return replace(event, output=None, changes=[])
    return event
