"""ATIF, the Agent Trajectory Interchange Format, as an import stores it.

Each trajectory of a tree is a JSONL file: a Heading, then its steps as they were written.
"""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Facts, Item, Title, Usage
from sessions_app.core.status import Reason, Status
from sessions_app.core.text import one_line
from sessions_app.readers.fields import amount, count, exit_code, mapping, text, user_entries
from sessions_app.readers.parsing import GIVEN_TITLE

FILE = "TRAJECTORY.jsonl"
FILE_VERSION = 1
_SYSTEM_KINDS = {
    kind.name.lower(): kind
    for kind in (Kind.NOTICE, Kind.ERROR, Kind.COMPACTION, Kind.INTERRUPTION)
}


class Agent(Struct):
    name: str
    version: str = ""
    model_name: str = ""
    extra: Json = {}


class Trajectory(Struct):
    """All but its steps and subagents."""

    schema_version: str
    agent: Agent
    session_id: str = ""
    trajectory_id: str = ""
    notes: str = ""
    final_metrics: Json = {}
    extra: Json = {}


class Heading(Struct):
    trajectory_file_version: int
    trajectory: Trajectory
    parent_id: str | None = None
    call_id: str | None = None
    has_step_metrics: bool = False


class Part(Struct):
    type: str = "text"
    text: str = ""
    source: Json = {}


class Call(Struct):
    tool_call_id: str
    function_name: str
    arguments: Any = None


class Result(Struct):
    source_call_id: str = ""
    content: str | list[Part] = ""
    subagent_trajectory_ref: list[Json] = []
    extra: Json = {}


class Observation(Struct):
    results: list[Result] = []


class Step(Struct):
    source: Literal["system", "user", "agent"]
    message: str | list[Part] = ""
    timestamp: str = ""
    model_name: str = ""
    reasoning_content: str = ""
    tool_calls: list[Call] = []
    observation: Observation | None = None
    metrics: Json = {}
    llm_call_count: int = 1
    is_copied_context: bool = False
    extra: Json = {}

    @property
    def results(self) -> list[Result]:
        return self.observation.results if self.observation else []


def parse_heading(heading: Heading) -> Iterator[Item]:
    trajectory, agent = heading.trajectory, heading.trajectory.agent
    extra = agent.extra | trajectory.extra
    ids = (trajectory.session_id, trajectory.trajectory_id)
    was_aborted = extra.get("status") == Status.ABORTED
    reason = next((each for each in Reason if each == extra.get("reason")), Reason.INTERRUPTED)
    yield Facts(
        agent=one_line(agent.name) or "unknown",
        agent_version=None if agent.version in ("", "unknown") else agent.version,
        # Subagents may share their run's session_id.
        native_id=next(filter(None, reversed(ids) if heading.parent_id else ids), None),
        cwd=text(extra.get("cwd")) or None,
        subagent=heading.parent_id is not None,
        subagent_type=text(extra.get("subagent_type")) or None,
        parent_id=heading.parent_id,
        call_id=heading.call_id,
        status=Status.ABORTED if was_aborted else Status.COMPLETED,
        reason=reason if was_aborted else None,
        evidence="imported from a trajectory",
        hidden=False,
    )
    yield Title(text(extra.get("title")), GIVEN_TITLE)
    if trajectory.notes:
        yield Entry(Kind.CONTEXT, trajectory.notes)
    yield Usage("", agent.model_name)  # no call: it names the model of steps that name none
    if not heading.has_step_metrics:
        totals = trajectory.final_metrics.items()
        yield _usage({name.removeprefix("total_"): value for name, value in totals}, is_sum=True)


def parse_step(step: Step) -> Iterator[Item]:
    body = _plain_text(step.message)
    if step.source == "user":
        yield from user_entries(body)
    elif step.source == "system":
        yield Entry(_SYSTEM_KINDS.get(text(step.extra.get("kind")), Kind.CONTEXT), body)
    else:
        for kind, said in ((Kind.THINKING, step.reasoning_content), (Kind.REPLY, body)):
            yield from [Entry(kind, said, model=step.model_name)] if said.strip() else []
    for call in step.tool_calls:
        yield tool_calls.call(call.function_name, call.arguments, call.tool_call_id)
    yield from filter(None, (_result(step, result) for result in step.results))
    if step.metrics:
        usage = _usage(step.metrics, is_sum=step.llm_call_count > 1)
        usage.model, usage.copied = step.model_name, step.is_copied_context
        yield usage


def _result(step: Step, result: Result) -> Entry | None:
    """One that names no call is the answer to a step's only call, or else context."""
    output = _plain_text(result.content)
    is_only = len(step.tool_calls) == len(step.results) == 1
    call_id = result.source_call_id or (step.tool_calls[0].tool_call_id if is_only else "")
    if not call_id:
        return Entry(Kind.CONTEXT, output) if output else None
    failed, code = bool(result.extra.get("failed")), exit_code(result.extra.get("exit_code"))
    return Entry(Kind.RESULT, output, call_id=call_id, failed=failed, exit_code=code)


def _plain_text(content: str | list[Part]) -> str:
    """An image or a sound lies outside the trajectory. It is named, and never opened."""
    if isinstance(content, str):
        return content
    return "\n".join(
        part.text
        if part.type == "text"
        else f"[{part.type}: {text(part.source.get('path'))[:200]}]"
        for part in content
    )


def _usage(metrics: Json, is_sum: bool) -> Usage:
    cached, cost = count(metrics.get("cached_tokens")), amount(metrics.get("cost_usd"))
    fresh = max(count(metrics.get("prompt_tokens")) - cached, 0)
    written = min(count(mapping(metrics.get("extra")).get("cache_creation_input_tokens")), fresh)
    return Usage(
        "",
        input=fresh - written,
        cache_read=cached,
        cache_write=written,
        output=count(metrics.get("completion_tokens")),
        cost=cost,
        final_cost=cost is not None,
        outside_context=is_sum,
    )
