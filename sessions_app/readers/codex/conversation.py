"""Derive a session's turns, usage, copied history and rewinds from its rollout records."""

import re
from collections.abc import Iterator

from msgspec import Struct, field

from sessions_app.core import records
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.injected_text import split_quoted_context
from sessions_app.core.items import (
    AbandonMessage,
    Facts,
    Item,
    Quota,
    SubagentSpawn,
    Title,
    Turn,
    UnknownRecord,
    Usage,
)
from sessions_app.readers.base import CONTEXT
from sessions_app.readers.codex import content, limits
from sessions_app.readers.codex.duplicates import Deduplicator
from sessions_app.readers.codex.messages import ENCRYPTED
from sessions_app.readers.fields import count, mapping, text
from sessions_app.readers.state import MAX_REWIND_PROMPTS

_PROMPT_RANK, _TASK_NAME_RANK, _ROLLOUT_NAME_RANK, _THREAD_NAME_RANK = range(1, 5)
_TIMED_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
_UNIQUE_ID_LENGTH = 20  # early turn ids count from 0 in every session
_CWD = re.compile(r"<cwd>([^<\n]+)</cwd>|^Current working directory: (.+)", re.MULTILINE)
_TOKEN_FIELDS = ("input_tokens", "cached_input_tokens", "output_tokens", "cache_write_input_tokens")
_TURN_STARTS = ("task_started", "turn_started")
_TURN_ENDS = ("task_complete", "turn_complete")


class CodexState(Struct, omit_defaults=True):
    thread: str
    has_header: bool = False
    ordinal: int = 0
    has_cwd: bool = False
    task_name: str = ""
    model: str = ""
    provider: str = ""
    service_tier: str = ""
    web_searches: int = 0  # since the last model call was counted
    turn: Turn | None = None
    turn_id: str = ""
    marks_turns: bool = False  # it has events for the start and end of a turn
    titled: bool = False

    ancestor: str = ""  # the oldest thread that a fork has copied from
    own_from: int = 0  # the ordinal that follows the copy, where the header gives it
    copying: bool = False

    total: list[int] = []
    # Until the model answers, the running total is that of the history that the thread took over.
    inherits_total: bool = False
    has_usage_records: bool = False
    model_calls: int = 0
    context_limit: int = 0
    quotas: list[Quota] = []

    prompts: list[tuple[int, str]] = []  # the ordinal and Entry.message of those not rewound
    duplicates: Deduplicator = field(default_factory=Deduplicator)


def id_time(identifier: str) -> int:
    """Thread and turn ids are version 7 UUIDs, which begin with their time; 0 for any other."""
    timed = _TIMED_ID.match(identifier)
    return int(timed[1] + timed[2], 16) if timed else 0


def digest(state: CodexState, record: Json, entries: list[Entry]) -> Iterator[Item]:
    if CONTEXT in record:
        if name := text(mapping(record[CONTEXT]).get("thread_name")):
            yield Title(name, _THREAD_NAME_RANK)
        return
    stream, type_name, body = content.unpack(record)
    if type_name == "session_meta":
        yield from _header(state, record, body, entries)
        return
    state.ordinal = count(record.get("ordinal"))
    yield from _track_copied_history(state, record, type_name, body)
    if type_name == "thread_rolled_back":
        yield from _rewind(state, max(len(state.prompts) - count(body.get("num_turns")), 0))
    if entries:
        yield from _visible_entries(state, stream == "event_msg", body, entries)
    elif not content.is_known(stream, type_name):
        yield UnknownRecord(
            f"{stream}/{type_name}" if type_name != stream else type_name or "(no type)"
        )
    if type_name == "turn_context":
        _apply_settings(state, body)
        yield from _cwd(state, text(body.get("cwd")))
    elif type_name == "thread_settings_applied":
        _apply_settings(state, {"service_tier": None} | mapping(body.get("thread_settings")))
    elif type_name == "web_search_call":  # opening a page is free
        state.web_searches += mapping(body.get("action")).get("type", "search") == "search"
    elif type_name in ("token_count", "token_usage_record"):
        _track_limits(state, record, body)
        yield from _usage(state, record, type_name, body)
    elif type_name == "thread_name_updated" and (name := text(body.get("thread_name"))):
        yield Title(name, _ROLLOUT_NAME_RANK)
    elif type_name in (*_TURN_STARTS, *_TURN_ENDS, "turn_aborted", "error"):
        _track_limits(state, record, body)
        _mark_turn(state, type_name, entries)
        yield Facts(time=records.milliseconds(record.get("timestamp")))
    elif not state.copying:
        yield from _spawn(type_name, body)


def _apply_settings(state: CodexState, settings: Json) -> None:
    state.model = text(settings.get("model")) or state.model
    state.provider = text(settings.get("model_provider_id")) or state.provider
    if "service_tier" in settings:
        tier = text(settings["service_tier"])
        state.service_tier = "" if tier in ("default", "auto", "standard") else tier


def _track_limits(state: CodexState, record: Json, event: Json) -> None:
    state.context_limit = limits.context_window(event) or state.context_limit
    if not state.copying:  # a copy gives an old reading a new timestamp
        state.quotas = limits.quotas(event, record.get("timestamp")) or state.quotas


def _header(state: CodexState, record: Json, meta: Json, entries: list[Entry]) -> Iterator[Item]:
    """Handle a session_meta record.

    The first describes the thread. A later one with another id begins history that a fork copied. A
    later one with the same id may begin the next file after a revert, which abandons the prompts
    past `history_base`.
    """
    thread = text(meta.get("id"))
    if not state.has_header:
        state.has_header, state.thread = True, thread or state.thread
        state.provider = text(meta.get("model_provider"))
        state.ancestor = text(meta.get("forked_from_id"))
        state.own_from = count(meta.get("subagent_history_start_ordinal"))
        state.inherits_total = bool(state.own_from or meta.get("history_base"))
        state.task_name = text(meta.get("agent_path")).rpartition("/")[2]
        yield _facts(state, meta)
        yield from _cwd(state, text(meta.get("cwd")))
        yield from entries
    elif thread != state.thread:
        state.ancestor = thread
        yield Facts(fork=True)
    elif meta.get("history_mode") == "paginated" and _is_next_file(state, record):
        state.inherits_total = True
        kept = count(mapping(meta.get("history_base")).get("end_ordinal_exclusive"))
        yield from _rewind(state, sum(ordinal < kept for ordinal, _ in state.prompts))


def _is_next_file(state: CodexState, header: Json) -> bool:
    """After a revert the ordinal goes back; after an amended header it keeps rising."""
    return count(header.get("ordinal")) <= state.ordinal


def _facts(state: CodexState, meta: Json) -> Facts:
    origin = mapping(meta.get("source")).get("subagent")
    spawn = mapping(mapping(origin).get("thread_spawn"))
    parent = text(spawn.get("parent_thread_id")) or text(meta.get("parent_thread_id"))
    role = spawn.get("agent_role") or meta.get("agent_role") or mapping(origin).get("other")
    git, created = mapping(meta.get("git")), records.milliseconds(meta.get("timestamp"))
    return Facts(
        native_id=state.thread,
        branch=text(git.get("branch")) or None,
        base_commit=text(git.get("commit_hash")) or None,
        agent_version=text(meta.get("cli_version")) or None,
        time=created,
        created=created,
        parent_key=parent or None,
        subagent_type=text(role or origin) or None,
        fork=bool(state.ancestor),
    )


def _cwd(state: CodexState, cwd: str) -> Iterator[Item]:
    if cwd and not state.has_cwd:
        state.has_cwd = True
        yield Facts(cwd=cwd)


def _track_copied_history(
    state: CodexState, record: Json, type_name: str, body: Json
) -> Iterator[Item]:
    """Detect copied turns. Their timestamps are new, but their ids are older than the fork's."""
    was_copying = state.copying
    if type_name in (*_TURN_STARTS, "turn_context") and (turn_id := text(body.get("turn_id"))):
        state.turn_id = turn_id
        state.copying = bool(state.ancestor) and 0 < id_time(turn_id) < id_time(state.thread)
    if state.own_from and "ordinal" in record:
        state.copying = state.ordinal < state.own_from
    if was_copying and not state.copying:
        state.duplicates.unpaired.clear()
        yield Usage("end of copy", copied=True, outside_context=True)


def _visible_entries(
    state: CodexState, is_event: bool, body: Json, entries: list[Entry]
) -> Iterator[Item]:
    """Yield the entries that are not duplicates, and infer turns where no events mark them."""
    duplicates = state.duplicates
    if is_event and entries[0].kind is Kind.RESULT:
        yield from duplicates.match_result_event(body, entries[0], entries[1:])
        return
    for entry in entries:
        state.inherits_total &= state.copying or entry.kind not in (Kind.REPLY, Kind.CALL)
        if entry.kind in (Kind.PROMPT, Kind.REPLY):
            serial = duplicates.serial
            has_events = bool(state.turn_id) and body.get("type") == "message"
            if not duplicates.should_show_message(entry, is_event, has_events):
                continue
            if entry.kind is Kind.PROMPT:
                yield from _prompt(state, entry, is_new=duplicates.serial > serial)
            elif not state.marks_turns:
                state.turn = "completed"
        elif entry.kind is Kind.CALL:
            duplicates.track_call(entry)
            state.turn = state.turn if state.marks_turns else "open"
        elif entry.kind is Kind.RESULT and not duplicates.should_show_output(entry):
            continue
        elif entry.kind is Kind.THINKING and not state.marks_turns:
            duplicates.track_thinking(entry)
        elif entry.kind is Kind.COMPACTION:
            duplicates.track_compaction(entry)
        elif entry.kind is Kind.CONTEXT:
            if is_event:
                continue
            if not state.has_cwd and (stated := _CWD.search(entry.text)):
                yield from _cwd(state, stated[1] or stated[2])
        elif entry.kind is Kind.INTERRUPTION and state.copying:
            continue  # Codex ends the copied turn so; nobody stopped it
        yield entry


def _prompt(state: CodexState, entry: Entry, is_new: bool) -> Iterator[Item]:
    entry.message = entry.key
    state.turn = "open"
    if is_new:
        state.prompts.append((state.ordinal, entry.message))
        del state.prompts[:-MAX_REWIND_PROMPTS]
    if state.copying or (state.titled and is_new):
        return
    # The first prompt as written may be a copy, or injected text that this one replaces.
    if not state.titled or len(state.prompts) == 1:
        state.titled = True
        if entry.text == ENCRYPTED and state.task_name:
            yield Title(state.task_name.replace("_", " "), _TASK_NAME_RANK)
        elif entry.text and (state.ancestor or not is_new):
            yield Title(split_quoted_context(entry.text)[1], _PROMPT_RANK)


def _mark_turn(state: CodexState, type_name: str, entries: list[Entry]) -> None:
    state.duplicates.unpaired.clear()
    if type_name in _TURN_STARTS:
        state.turn, state.marks_turns = "open", True
    elif type_name == "turn_aborted":
        state.turn = "cancelled"
    elif entries:
        state.turn = "error"
    elif state.turn != "error":
        state.turn = "completed"


def _rewind(state: CodexState, kept: int) -> Iterator[Item]:
    if dropped := state.prompts[kept:]:
        del state.prompts[kept:]
        state.duplicates.unpaired.clear()
        state.turn = "completed"
        yield AbandonMessage(dropped[0][1])


def _usage(state: CodexState, record: Json, type_name: str, body: Json) -> Iterator[Item]:
    """Yield a model call's usage, from a token_usage_record or else a token_count event.

    Events repeat the running total, so one counts only if the total has changed. A total that a
    fork inherited is not its own usage. `origin` is equal in every copy of the call, so that the
    indexer counts it in one session only.
    """
    if type_name == "token_usage_record":
        state.has_usage_records = True
        used, total = (
            _token_counts(body.get("usage")),
            _token_counts(body.get("thread_token_usage")),
        )
    else:
        info = mapping(body.get("info"))
        used, total = (
            _token_counts(info.get("last_token_usage")),
            _token_counts(info.get("total_token_usage")),
        )
        if state.has_usage_records or not any(total) or total == state.total:
            return
        if "last_token_usage" not in info:
            used = _increase(state.total, total)
        state.total = total
        if state.inherits_total:
            state.web_searches = 0
            return
    if not any(used):
        return
    state.model_calls += 1
    sent, cached, output, written = used
    searches, state.web_searches = state.web_searches, 0
    lineage = "" if len(state.turn_id) >= _UNIQUE_ID_LENGTH else state.ancestor or state.thread
    yield Usage(
        key=str(state.model_calls),
        model=state.model,
        time=records.milliseconds(record.get("timestamp")),
        input=max(sent - cached - written, 0),
        cache_read=cached,
        cache_write=written,
        output=output,
        provider=state.provider,
        service_tier=state.service_tier,
        web_searches=searches,
        origin=f"codex {lineage} {state.turn_id} {text(body.get('response_id'))} {total} {used}",
        copied=state.copying,
    )


def _token_counts(usage: object) -> list[int]:
    return [count(mapping(usage).get(name)) for name in _TOKEN_FIELDS]


def _increase(before: list[int], total: list[int]) -> list[int]:
    """A total that fell was reset, so all of it is new."""
    increase = [now - then for now, then in zip(total, before, strict=False)]
    return increase if increase and min(increase) >= 0 else total


def _spawn(type_name: str, body: Json) -> Iterator[Item]:
    call_id = text(body.get("call_id") or body.get("event_id") or body.get("id"))
    child = ""
    if body.get("kind") == "started":
        child = text(body.get("agent_thread_id"))
    elif type_name == "collab_agent_spawn_end":
        child = text(body.get("new_thread_id"))
    elif (output := text(body.get("output"))).startswith('{"agent_id"'):
        child = text((records.decode(output.encode()) or {}).get("agent_id"))
    if child:
        yield SubagentSpawn(call_id, child)
