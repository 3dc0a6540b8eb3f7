"""Derive a session's metadata, turn state, usage and subagents from Claude Code records."""

from collections.abc import Iterable

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import (
    Facts,
    InlineSession,
    Item,
    SubagentSpawn,
    Title,
    Turn,
    UnknownRecord,
)
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import CONTEXT
from sessions_app.readers.claude_code import chain, prompt_queue, usage, user_text
from sessions_app.readers.claude_code.content import teammate_name
from sessions_app.readers.claude_code.state import ClaudeCodeState
from sessions_app.readers.fields import mapping, text
from sessions_app.readers.formats.anthropic import plain_text
from sessions_app.readers.state import checksum, remember, subagent_key

_PROMPT_TITLE_RANK, _DESCRIPTION_TITLE_RANK = 1, 2
_TITLES = {
    "summary": ("summary", _DESCRIPTION_TITLE_RANK),
    "ai-title": ("aiTitle", 3),
    "custom-title": ("customTitle", 4),
}
_CHAINED = frozenset(("user", "assistant", "system", "attachment"))
_IGNORED_TYPES = frozenset(
    """agent-color agent-name agent-setting api-request api-request-blob api-request-shape
    artifact-autoreact-ledger artifact-comment-monitor atis-latch attribution-snapshot
    bridge-session content-replacement continued-in cost-state dev-mods ended-by-model
    file-history-delta file-history-snapshot fork-context-ref frame-link history-suppression
    isolation-latch last-prompt marble-origami-commit marble-origami-snapshot memory-mode mode
    observer-ref permission-mode pr-link progress relocated repl-mode session-owner
    speculation-accept tag task-summary tools-used worktree-state""".split()  # noqa: SIM905
)
_INTERNAL_AGENTS = ("acompact-", "aprompt_suggestion-")
_WARMUP = "Warmup"
_UNFINISHED = ("tool_use", "pause_turn")
_CUT_SHORT = ("refusal", "max_tokens", "model_context_window_exceeded")


def digest(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> Iterable[Item]:
    record_type = text(record.get("type"))
    if record_type in _CHAINED:
        _set_keys(record, entries)
        if record.get("isSidechain") and not _is_subagent(state):
            return _sidechain(state, record, entries)
        return _conversation(state, record, entries)
    if CONTEXT in record:
        return _context(state, mapping(record[CONTEXT]), entries)
    if record_type == "queue-operation":
        state.created = state.created or milliseconds(record.get("timestamp"))
        return prompt_queue.operation(state, record, entries)
    if record_type in _TITLES:
        field, rank = _TITLES[record_type]
        title = text(record.get(field)).strip()
        return [Title(title, rank, text(record.get("leafUuid")))] if title else []
    if "uuid" in record:
        chain.add_hidden_record(state, record)
    return [] if record_type in _IGNORED_TYPES else [UnknownRecord(record_type or "(no type)")]


def facts(state: ClaudeCodeState) -> Facts:
    known = state.facts()
    if state.outcome and state.turn == "open":
        known.turn = state.outcome
    # What a subagent shares with another session is the context that it was given.
    known.fork = state.fork or _is_subagent(state)
    if state.teammate:
        known.subagent, known.spawn_name = True, state.teammate
    if _is_subagent(state):
        known.subagent = True
        known.hidden = state.key.partition("/")[2].startswith(_INTERNAL_AGENTS) or None
    return known


def _is_subagent(state: ClaudeCodeState) -> bool:
    return "/" in state.key


def _set_keys(record: Json, entries: list[Entry]) -> None:
    """A row that is written again keeps its uuid, and so replaces itself."""
    uuid = text(record.get("uuid"))
    if not uuid:
        return
    for index, entry in enumerate(entries):
        entry.key = f"{uuid}:{index}" if index else uuid
        if record.get("isCompactSummary") and record.get("parentUuid"):
            entry.key = f"compaction:{record['parentUuid']}"
        elif entry.kind is Kind.COMPACTION:
            entry.key = f"compaction:{uuid}"  # the boundary, until its summary takes its place


def _conversation(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    _update_metadata(state, record)
    state.turn = _turn(record, entries) or state.turn
    record_type = record["type"]
    items: list[Item] = []
    if record_type == "assistant":
        items += entries
        items += _tasks(state, entries)
        items += _usage_items(state, record)
        if state.absorbed:
            prompt_queue.keep_absorbed(state)
    elif entries and entries[0].kind is Kind.RESULT:
        items += entries
        items += _finished_tasks(state, record, entries)
        items += _usage_items(state, record)
    else:
        items += chain.rewind(state, record) if record_type == "user" and entries else []
        items += entries
        items += _prompts(state, record, entries)
    if entries and record_type in ("user", "assistant"):
        chain.advance(state, record, entries)
    else:
        chain.add_hidden_record(state, record)
    return items


def _update_metadata(state: ClaudeCodeState, record: Json) -> None:
    if state.turn is None and not _is_subagent(state):  # a session that joins a team later leads it
        state.teammate = teammate_name(record)
    created = state.created or milliseconds(record.get("timestamp"))
    branch, version = text(record.get("gitBranch")), text(record.get("version"))
    state.note(text(record.get("cwd")), branch, version, created)
    is_copy = record.get("sessionKind") == "bg" or "forkedFrom" in record
    if is_copy or record.get("sessionId", state.key) != state.key:
        state.fork = True


def _turn(record: Json, entries: list[Entry]) -> Turn | None:
    """The state of the turn after this record, or None if the record does not change it."""
    if not entries:
        return None
    last = entries[-1].kind
    if record["type"] == "assistant":
        stop = record["message"].get("stop_reason")
        if last in (Kind.ERROR, Kind.NOTICE):
            return "error" if last is Kind.ERROR else None
        if record.get("isAbortedMidStream"):
            return "cancelled"
        if stop in _CUT_SHORT:
            return "error"
        if stop:
            return "open" if stop in _UNFINISHED or last is Kind.CALL else "completed"
        # Releases that do not number their blocks often give a last reply no stop reason.
        return "completed" if last is Kind.REPLY and "apiBlockIndex" not in record else "open"
    kinds = [entry.kind for entry in entries]
    if Kind.INTERRUPTION in kinds:
        return "cancelled"
    if Kind.RESULT in kinds or (Kind.PROMPT in kinds and not _is_command(record)):
        return "open"
    return None


def _is_command(record: Json) -> bool:
    return user_text.is_command(plain_text(mapping(record.get("message")).get("content")))


def _usage_items(state: ClaudeCodeState, record: Json) -> list[Item]:
    if record["type"] != "assistant":
        return [*usage.search_fees(record, state.model)]
    calls = usage.model_calls(record)
    state.model = calls[-1].model if calls else state.model
    return [*calls]


def _prompts(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    items: list[Item] = []
    for entry in entries:
        if entry.kind in (Kind.PROMPT, Kind.NOTICE):
            items += prompt_queue.remove_delivered(state, entry.text)
        if entry.kind is Kind.PROMPT and state.opening != "typed":
            items += _first_prompt(state, record, entry.text)
    return items


def _first_prompt(state: ClaudeCodeState, record: Json, prompt: str) -> list[Item]:
    """A slash command or an image is the title only until the user types a prompt."""
    before = state.opening
    state.opening = "typed" if prompt and not _is_command(record) else "other"
    if prompt == _WARMUP and record.get("isSidechain") and not before:
        return [Facts(hidden=True)]
    return [Title(prompt, _PROMPT_TITLE_RANK)] if before and state.opening == "typed" else []


def _tasks(state: ClaudeCodeState, entries: list[Entry]) -> list[Item]:
    items: list[Item] = []
    for entry in entries:
        if entry.tool and entry.tool.name in ("Task", "Agent"):
            prompt = text(entry.tool.input.get("prompt"))
            description = text(entry.tool.input.get("description"))
            remember(state.tasks, entry.call_id, (checksum(prompt), entry.tool.subject))
            items.append(SubagentSpawn(entry.call_id, prompt=prompt, description=description))
    return items


def _finished_tasks(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    ended = [state.tasks.pop(entry.call_id, None) for entry in entries]
    details = mapping(record.get("toolUseResult"))
    if details.get("status") == "teammate_spawned":
        name = text(details.get("teammate_id") or details.get("agent_id"))
        return [SubagentSpawn(entries[0].call_id, name=name)]
    # Tools that only address a running agent name it too.
    if (agent := text(details.get("agentId"))) and (ended[0] or "prompt" in details):
        root = text(record.get("sessionId")) or state.key.partition("/")[0]
        return [SubagentSpawn(entries[0].call_id, subagent_key(root, agent))]
    return []


def _sidechain(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    """Route a record of a 1.x subagent, which is stored in its parent's file.

    Such records have no agent id, and those of parallel subagents are interleaved. A record belongs
    to the same subagent as its parentUuid; one without a parent starts a new subagent.
    """
    uuid, parent = text(record.get("uuid")), text(record.get("parentUuid"))
    key = state.sidechains.get(parent)
    if not key and parent and state.sidechains:
        key = next(reversed(state.sidechains.values()))  # its parent's line was damaged
    opening = [] if key else _open_sidechain(state, record, entries)
    key = key or subagent_key(state.key, f"sidechain-{uuid}")
    remember(state.sidechains, uuid, key)
    usage_items = _usage_items(state, record)
    return [
        InlineSession(key),
        *opening,
        *entries,
        *usage_items,
        Facts(turn=_turn(record, entries)),
    ]


def _open_sidechain(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    """Link a new 1.x subagent to the open Task call that has the same prompt."""
    prompt = next((entry.text for entry in entries if entry.kind is Kind.PROMPT), "")
    wanted = checksum(prompt)
    call_id = next((call for call, task in state.tasks.items() if task[0] == wanted), None)
    opening = Facts(
        native_id=text(record.get("agentId")) or text(record.get("uuid")),
        cwd=text(record.get("cwd")) or None,
        branch=text(record.get("gitBranch")) or None,
        subagent=True,
        parent_key=state.key if state.turn else text(record.get("sessionId")) or state.key,
        call_id=call_id,
        hidden=prompt == _WARMUP or None,
    )
    description = "" if call_id is None else state.tasks.pop(call_id)[1]
    return [opening, Title(description, _DESCRIPTION_TITLE_RANK)] if description else [opening]


def _context(state: ClaudeCodeState, context: Json, entries: list[Entry]) -> list[Item]:
    """Handle a context record: either saved tool output, or a subagent's .meta.json."""
    if "result" in context:
        for entry in entries:
            entry.key, entry.message = text(context.get("key")), text(context.get("parent"))
            entry.time = milliseconds(context.get("timestamp"))
        within = state.sidechains.get(text(context.get("key")))
        return [InlineSession(within), *entries] if within else [*entries]
    root = state.key.partition("/")[0]
    meta = mapping(context.get("meta"))
    caller = text(meta.get("parentAgentId"))
    state.outcome = (
        "cancelled" if meta.get("stoppedByUser") else "completed" if meta.get("finished") else None
    )
    link = Facts(
        parent_key=subagent_key(root, caller) if caller else root,
        call_id=text(meta.get("toolUseId")) or None,
        subagent_type=text(meta.get("agentType")) or None,
    )
    description = text(meta.get("description")).strip()
    return [link, Title(description, _DESCRIPTION_TITLE_RANK)] if description else [link]
