"""Derive a session's metadata, turn state, usage and subagents from Qwen Code records."""

from collections.abc import Iterator

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.injected_text import split_quoted_context
from sessions_app.core.items import (
    AbandonMessage,
    Facts,
    InlineSession,
    Item,
    SubagentSpawn,
    Title,
    Turn,
    UnknownRecord,
    Usage,
)
from sessions_app.core.records import milliseconds
from sessions_app.readers.fields import count, mapping, objects, text
from sessions_app.readers.formats.gemini import parts, replay
from sessions_app.readers.qwen_code import content
from sessions_app.readers.state import MAX_REWIND_PROMPTS, SessionState, remember, subagent_key

_PROMPT_RANK, _DESCRIPTION_RANK, _CUSTOM_TITLE_RANK = range(1, 4)
_COUNTS = (
    "promptTokenCount",
    "cachedContentTokenCount",
    "candidatesTokenCount",
    "thoughtsTokenCount",
    "totalTokenCount",
)
_SUMMED_COUNTS = ("inputTokens", "cachedTokens", "outputTokens", "thoughtTokens", "totalTokens")
_TURNS: dict[str, Turn] = {
    "running": "open",
    "completed": "completed",
    "cancelled": "cancelled",
    "failed": "error",
    "error": "error",
}
_KNOWN_SUBTYPES = frozenset(
    """agent_bootstrap agent_launch_prompt agent_retry agent_session_ready at_command
    attribution_snapshot background_task_completed branch_checkpoint chat_compression
    file_history_snapshot goal_state goal_turn_end managed_session_commit_v1
    managed_session_event_v1 managed_session_header_v1 omni_recall session_artifact_event
    session_artifact_snapshot session_model session_source session_sources_snapshot slash_command
    user_text_elements""".split()  # noqa: SIM905
)


class QwenCodeState(SessionState, kw_only=True):
    chat: replay.ChatState  # of a session in the early layout
    context_limit: int = 0
    outcome: Turn | None = None  # of a subagent, from its sidecar
    answered: bool = False  # telemetry says that the model's response was complete
    copying: bool = False
    needs_title: bool = False
    prompts: dict[str, str] = {}  # the uuids of those not rewound, by their parents'
    filed_tasks: list[str] = []  # the call id or description of each subagent that has a file


def facts(state: QwenCodeState) -> Facts:
    known = state.facts()
    known.turn = state.outcome or state.turn or state.chat.turn
    known.context_limit = state.context_limit or None
    return known


def sidecars(state: QwenCodeState, context: Json) -> Iterator[Item]:
    state.filed_tasks = [text(each.get("task")) for each in objects(context.get("subagents"))]
    if "meta" not in context:
        return
    meta, session = mapping(context["meta"]), state.key.partition("/")[0]
    parent_agent = text(meta.get("parentAgentId"))
    state.outcome = _TURNS.get(text(meta.get("status")))
    state.model = text(meta.get("model")) or state.model
    yield Facts(
        parent_key=subagent_key(session, parent_agent) if parent_agent else session,
        call_id=text(meta.get("toolUseId")) or None,
        subagent_type=text(meta.get("agentType")) or None,
        time=milliseconds(meta.get("lastUpdatedAt")),
    )
    if description := text(meta.get("description")):
        yield Title(description, _DESCRIPTION_RANK)


def digest(state: QwenCodeState, record: Json, entries: list[Entry]) -> Iterator[Item]:
    created = state.created or milliseconds(record.get("timestamp"))
    branch, version = text(record.get("gitBranch")), text(record.get("version"))
    state.note(text(record.get("cwd")), branch, version, created)
    yield from _track_copied_history(state, record)
    type_name = text(record.get("type"))
    if type_name == "user":
        yield from _user(state, record, entries)
    elif type_name == "assistant":
        yield from _assistant(state, record, entries)
    elif type_name == "tool_result":
        yield from _tool_result(state, record, entries)
    elif type_name == "system":
        yield from entries
        yield from _system(state, record, entries)
    else:
        yield UnknownRecord(type_name or "(no type)")


def _track_copied_history(state: QwenCodeState, record: Json) -> Iterator[Item]:
    was_copying, state.copying = state.copying, bool(record.get("forkedFrom"))
    if state.copying and not was_copying:
        state.needs_title = True
        yield Facts(fork=True)
    elif was_copying and not state.copying:
        yield Usage("end of copy", copied=True, outside_context=True)


def _user(state: QwenCodeState, record: Json, entries: list[Entry]) -> Iterator[Item]:
    uuid, parent = text(record.get("uuid")), text(record.get("parentUuid"))
    prompt = next((entry for entry in entries if entry.kind is Kind.PROMPT), None)
    if prompt:
        if parent:
            yield from _rewind(state, parent)
        state.turn, state.answered = "open", False
        remember(state.prompts, parent, state.prompts.get(parent, uuid), MAX_REWIND_PROMPTS)
        if state.needs_title and not state.copying:
            state.needs_title = False
            yield Title(split_quoted_context(prompt.text)[1], _PROMPT_RANK)
    for entry in entries:
        entry.message = uuid
        yield entry


def _rewind(state: QwenCodeState, parent: str) -> Iterator[Item]:
    """If a prompt already has this parent, abandon that prompt and all that follow it."""
    if parent in state.prompts:
        yield AbandonMessage(state.prompts[parent])
        while state.prompts.popitem()[0] != parent:
            continue
        state.turn = "completed"


def _assistant(state: QwenCodeState, record: Json, entries: list[Entry]) -> Iterator[Item]:
    counts, uuid = mapping(record.get("usageMetadata")), text(record.get("uuid"))
    is_subagent = "/" in state.key
    is_cut = not (state.answered or is_subagent or record.get("subtype"))
    is_cut &= any(entry.cut for entry in entries)
    yield from (entry for entry in entries if entry.cut == is_cut)
    kinds = {entry.kind for entry in entries}
    if is_cut:
        state.turn = "cancelled"
    else:
        state.turn = "completed" if Kind.REPLY in kinds and Kind.CALL not in kinds else "open"
    state.answered = False
    state.model = text(record.get("model")) or state.model
    state.context_limit = count(record.get("contextWindowSize")) or state.context_limit
    if counts:
        usage = parts.usage(uuid, counts, _COUNTS)
        usage.model, usage.time = state.model, milliseconds(record.get("timestamp"))
        usage.origin, usage.copied = uuid and f"qwen {uuid}", state.copying
        yield usage


def _tool_result(state: QwenCodeState, record: Json, entries: list[Entry]) -> Iterator[Item]:
    yield from (entry for entry in entries if entry.message != content.SUBAGENT_MESSAGE)
    was_cancelled = mapping(record.get("toolCallResult")).get("status") == "cancelled"
    state.turn = "cancelled" if was_cancelled else "open"
    task, call_id = content.finished_task(record), entries[0].call_id
    display = mapping(mapping(record.get("toolCallResult")).get("resultDisplay"))
    if was_cancelled and (name := text(display.get("subagentName"))):
        child = subagent_key(state.key.partition("/")[0], f"{name}-{call_id}")
        yield SubagentSpawn(call_id, child, cancelled=True)
    if task and not state.copying and not _has_file(state, task, call_id):
        yield InlineSession(subagent_key(state.key.partition("/")[0], call_id))
        yield from (entry for entry in entries if entry.message == content.SUBAGENT_MESSAGE)
        yield from _subagent_from_summary(state, task, entries[0])


def _has_file(state: QwenCodeState, task: Json, call_id: str) -> bool:
    """A file whose sidecar does not say which task it is for may be any task's."""
    if "/" in state.key or task.get("subagentSessionReady"):
        return True
    return any(name in state.filed_tasks for name in (call_id, task.get("taskDescription"), ""))


def _subagent_from_summary(state: QwenCodeState, task: Json, result: Entry) -> Iterator[Item]:
    """Early subagents left only this summary in their parent."""
    summary = mapping(task.get("executionSummary"))
    started = result.time and result.time - count(summary.get("totalDurationMs"))
    yield Facts(
        native_id=result.call_id,
        parent_key=state.key,
        call_id=result.call_id,
        subagent_type=text(task.get("subagentName")) or None,
        cwd=state.cwd or None,
        branch=state.branch or None,
        time=milliseconds(started),
        turn=_TURNS.get(text(task.get("status")), "completed"),
    )
    if description := text(task.get("taskDescription")):
        yield Title(description, _DESCRIPTION_RANK)
    usage = parts.usage(result.call_id, summary, _SUMMED_COUNTS)
    usage.model, usage.time, usage.outside_context = state.model, result.time, True
    yield usage


def _system(state: QwenCodeState, record: Json, entries: list[Entry]) -> Iterator[Item]:
    subtype, payload = text(record.get("subtype")), mapping(record.get("systemPayload"))
    if subtype == "ui_telemetry":
        if entries:
            state.turn = "error"
        elif content.main_request(record).get("event.name") == "qwen-code.api_response":
            state.answered = True
    elif subtype == "custom_title":
        if title := text(payload.get("customTitle")).strip():
            yield Title(
                title,
                _DESCRIPTION_RANK if payload.get("titleSource") == "auto" else _CUSTOM_TITLE_RANK,
            )
    elif subtype == "rewind":
        yield from _rewind(state, text(record.get("parentUuid")))
    elif subtype == "turn_result":
        state.turn = _TURNS.get(text(payload.get("state")), state.turn)
    elif subtype == "parent_session":
        yield Facts(parent_key=text(payload.get("parentSessionId")) or None)
    elif subtype not in _KNOWN_SUBTYPES:
        yield UnknownRecord(f"system/{subtype}")
