"""trajectory.json: the tree in ATIF v1.8, with subagents embedded, written a step at a time."""

from collections.abc import Iterator, Mapping, Sequence

from sessions_app.bundle_format import events
from sessions_app.bundle_format.hashing import canonical
from sessions_app.bundles.export.spool import Spool
from sessions_app.bundles.export.totals import SessionTotals
from sessions_app.core.entries import Json

_MAX_CALLS_IN_STEP = 20


def trajectory(
    totals: SessionTotals, children: Mapping[str, Sequence[SessionTotals]], spool: Spool
) -> Iterator[bytes]:
    yield canonical(_heading(totals))[:-1] + b',"steps":['
    count = 0
    for count, step in enumerate(_Steps(totals.session_id, spool), 1):
        yield (b",\n" if count > 1 else b"\n") + canonical({"step_id": count, **step})
    if not count:  # ATIF demands a step
        yield canonical({"step_id": 1, "source": "system", "message": "The transcript is empty."})
    yield b'\n],"final_metrics":' + canonical(_final_metrics(totals, count or 1))
    if below := children.get(totals.session_id):
        for number, child in enumerate(below):
            yield b",\n" if number else b',"subagent_trajectories":[\n'
            yield from trajectory(child, children, spool)
        yield b"]"
    yield b"}\n"


def _heading(totals: SessionTotals) -> Json:
    described = totals.description
    model = totals.models.most_common(1)[0][0] if totals.models else None
    agent = {"name": described.agent, "version": described.agent_version or "unknown"}
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": totals.session_id,
        "trajectory_id": totals.session_id,
        "agent": agent | _present(model_name=model),
        "extra": _present(
            title=described.title,
            status=described.status,
            reason=described.reason,
            privacy=totals.privacy,
            snapshot=described.snapshot,
        ),
    }


def _final_metrics(totals: SessionTotals, steps: int) -> Json:
    tokens = totals.tokens
    return {
        "total_prompt_tokens": tokens.input + tokens.cache_read + tokens.cache_write,
        "total_cached_tokens": tokens.cache_read,
        "total_completion_tokens": tokens.output,
        "total_steps": steps,
    } | _present(total_cost_usd=totals.cost_usd)


class _Steps:
    """An agent's step is its thinking, reply and calls up to the next result or message."""

    def __init__(self, session_id: str, spool: Spool) -> None:
        self._session_id, self._spool = session_id, spool
        self._open: Json = {}
        self._answered = False

    def __iter__(self) -> Iterator[Json]:
        for event in self._spool.replay(self._session_id):
            match event:
                case events.ToolCallEvent():
                    calls = self._open.get("tool_calls", ())
                    yield from self._begin(event, len(calls) >= _MAX_CALLS_IN_STEP)
                    self._add_call(event)
                case events.MessageEvent(kind="reply"):
                    yield from self._begin(event, bool(self._open.get("message")))
                    self._open["message"] = event.entry().text
                case events.MessageEvent(kind="thinking"):
                    yield from self._begin(event, True)
                    self._open["reasoning_content"] = event.entry().text
                case events.ToolOutput(id=str()):
                    self._answered = True
                case events.EntryEvent():
                    yield from self._close()
                    entry = event.entry()
                    source = "user" if entry.kind.role == "user" else "system"
                    yield _step(event, source, entry.text, kind=entry.kind.name.lower())
                case events.ModelCallEvent() if self._open and "metrics" not in self._open:
                    self._open |= {"metrics": _metrics(event)} | _present(model_name=event.model)
                    self._answered = True
                case events.SubagentLink():
                    yield from self._link(event)
        yield from self._close()

    def _begin(self, event: events.EntryEvent, new_step: bool) -> Iterator[Json]:
        if new_step or self._answered:
            yield from self._close()
        self._open = self._open or _step(event, "agent", "")

    def _close(self) -> Iterator[Json]:
        if self._open:
            yield self._open
        self._open, self._answered = {}, False

    def _add_call(self, call: events.ToolCallEvent) -> None:
        self._open.setdefault("tool_calls", []).append(
            {"tool_call_id": call.id, "function_name": call.tool, "arguments": call.params or {}}
        )
        if answer := self._spool.answer(self._session_id, call):
            self._result(call.id).update(
                content=answer.entry().text,
                extra=_present(failed=answer.failed, exit_code=answer.exit_code),
            )

    def _link(self, link: events.SubagentLink) -> Iterator[Json]:
        if link.id is None:
            yield from self._close()
            self._open = {"source": "system", "message": "A subagent ran.", "timestamp": link.t}
        references = self._result(link.id).setdefault("subagent_trajectory_ref", [])
        references.append({"trajectory_id": link.session_id})

    def _result(self, call_id: str | None) -> Json:
        results: list[Json] = self._open.setdefault("observation", {"results": []})["results"]
        if not results or results[-1].get("source_call_id") != call_id:
            results.append(_present(source_call_id=call_id))
        return results[-1]


def _step(event: events.EntryEvent, source: str, message: str, kind: str = "") -> Json:
    return {"source": source, "message": message} | _present(
        timestamp=None if event.undated else event.t,
        is_copied_context=event.copied or None,
        extra=_present(kind=kind, abandoned=event.abandoned or None) or None,
    )


def _metrics(call: events.ModelCallEvent) -> Json:
    return _present(
        prompt_tokens=call.input_tokens + call.cache_read_tokens + call.cache_write_tokens,
        cached_tokens=call.cache_read_tokens,
        completion_tokens=call.output_tokens,
        cost_usd=call.cost_usd,
    )


def _present(**members: object) -> Json:
    return {name: value for name, value in members.items() if value not in (None, "")}
