"""Replay a chat's log, to find which messages are new, rewritten, copied or rewound."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from msgspec import Struct

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import (
    AbandonMessage,
    Facts,
    Item,
    SubagentSpawn,
    Title,
    Turn,
    UnknownRecord,
)
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import CONTEXT
from sessions_app.readers.fields import mapping, objects, text
from sessions_app.readers.formats.gemini import content, parts
from sessions_app.readers.state import checksum, remember

_REMEMBERED_MESSAGES = 1000
_MAX_UNANSWERED_CALLS = 100
_MAX_PATH_LENGTH = 1024
_COUNTS = ("input", "cached", "output", "thoughts", "total")
_LISTED_DIRECTORY = re.compile(r"(?:^  - |[Dd]irectory: )(/.*)", re.MULTILINE)


class KnownMessage(Struct, array_like=True):
    """A message that is still part of the chat."""

    shown_as: str  # its entries' message: its own id, or that of the message it copies
    kind: Kind  # PROMPT or REPLY for a turn, else CONTEXT
    checksum: int  # of its text; 0 if it has none
    time: int | None
    entries: int


class ChatState(Struct, omit_defaults=True):
    key: str
    subagent: bool = False
    project_hash: str = ""
    has_cwd: bool = False
    turn: Turn | None = None
    live: dict[str, KnownMessage] = {}
    unanswered: list[str] = []  # calls whose message has no result
    # The history is being written again under new ids, as after a compression.
    rewriting: bool = False


def digest(state: ChatState, record: Json, entries: list[Entry]) -> Iterator[Item]:
    if CONTEXT in record:
        yield from _context(state, mapping(record[CONTEXT]))
        return
    by_message: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_message[entry.message].append(entry)
    if "$rewindTo" in record:
        yield from _rewind(state, text(record["$rewindTo"]), entries)
    elif "$patch" in record:
        yield from _patch(state, mapping(record["$patch"]), by_message)
    elif "id" in record:
        yield from _message(state, record, entries)
    elif "$set" in record or "sessionId" in record:
        fields = mapping(record.get("$set", record))
        yield from _metadata(state, fields)
        if "messages" in fields:
            yield from _replace_all(state, content.messages(record), by_message)
    else:
        yield UnknownRecord(text(record.get("type")) or next(iter(record), "(empty)"))


def _context(state: ChatState, context: Json) -> Iterator[Item]:
    cwd, parent = text(context.get("cwd")), text(context.get("parent"))
    state.has_cwd |= bool(cwd)
    state.subagent |= bool(parent)
    yield Facts(cwd=cwd or None, parent_key=parent or None)


def _metadata(state: ChatState, fields: Json) -> Iterator[Item]:
    if fields.get("kind") == "subagent":
        state.subagent = True
        shared_id, separator, own_name = state.key.partition("/")
        yield Facts(subagent=True)
        if separator:
            yield Facts(parent_key=shared_id, native_id=own_name)
    if started := milliseconds(fields.get("startTime")):
        yield Facts(time=started, created=started)
    if hashed_directory := text(fields.get("projectHash")):
        state.project_hash = hashed_directory
        yield Facts(cwd_hash=hashed_directory)
    # A subagent's summary is its result.
    if not state.subagent and (summary := text(fields.get("summary")).strip()):
        yield Title(summary)


def _message(state: ChatState, message: Json, entries: list[Entry]) -> Iterator[Item]:
    """Yield one message's entries, subagents and usage, unless it is a copy of an earlier one."""
    message_id, type_name = text(message.get("id")), text(message.get("type"))
    if type_name not in ("user", *content.MODEL_TYPES, *content.NOTICE_KINDS):
        yield UnknownRecord(type_name or "(no type)")
    known, current = state.live.get(message_id), _summarize(message, entries)
    if _is_response(message):
        state.rewriting = False
    elif not known:
        state.rewriting |= _begins_rewrite(state, current, entries)
        if state.rewriting and _adopt_if_copy(state, current):
            return
    if known and known.shown_as != message_id:
        return
    _remember(state, message_id, current)
    yield from _find_cwd(state, entries)
    yield from _without_repeated_results(state, type_name, entries)
    for call in objects(message.get("toolCalls")):
        if child := text(call.get("agentId")):
            yield SubagentSpawn(text(call.get("id")), child)
    usage = parts.usage(message_id, mapping(message.get("tokens")), _COUNTS)
    if usage.input or usage.cache_read or usage.output:
        usage.model, usage.time = text(message.get("model")), current.time
        usage.web_searches = sum(
            call.get("name") == "google_web_search" and call.get("status") == "success"
            for call in objects(message.get("toolCalls"))
        )
        yield usage
    if not state.rewriting and next(reversed(state.live)) == message_id:
        state.turn = _turn(message, entries) or state.turn


def _is_response(message: Json) -> bool:
    """Whether it is a real model response. A copy has neither a model nor token counts."""
    return bool(message.get("model") or message.get("tokens"))


def _summarize(message: Json, entries: list[Entry]) -> KnownMessage:
    kind = Kind.CONTEXT
    if message.get("type") in content.MODEL_TYPES:
        kind = Kind.REPLY
    elif any(entry.kind is Kind.PROMPT for entry in entries):
        kind = Kind.PROMPT
    time = milliseconds(message.get("timestamp"))
    return KnownMessage(
        text(message.get("id")), kind, _message_checksum(message), time, len(entries)
    )


def _message_checksum(message: Json) -> int:
    return checksum(parts.plain_text(message.get("content")))


def _remember(state: ChatState, message_id: str, message: KnownMessage) -> None:
    remember(state.live, message_id, message, _REMEMBERED_MESSAGES)


def _begins_rewrite(state: ChatState, current: KnownMessage, entries: list[Entry]) -> bool:
    """A history rewrite begins with a summary, or with a repeat of the opening context."""
    first = next(iter(state.live.values()), None)
    is_opening = bool(entries) and entries[0].text.startswith("<session_context>")
    if first and is_opening and first.checksum == current.checksum:
        return True
    return any(entry.kind is Kind.COMPACTION for entry in entries)


def _adopt_if_copy(state: ChatState, current: KnownMessage, kept: Container[str] = ()) -> bool:
    """If the message repeats one that is not in `kept`, track that one under the new id."""
    for original_id, original in state.live.items():
        has_same_text = (original.kind, original.checksum) == (current.kind, current.checksum)
        if has_same_text and original_id not in kept:
            _remember(state, current.shown_as, state.live.pop(original_id))
            return True
    return False


def _without_repeated_results(
    state: ChatState, type_name: str, entries: list[Entry]
) -> Iterator[Entry]:
    """Results come again as a user message, which counts only for a call that has none."""
    for entry in entries:
        was_unanswered = entry.call_id in state.unanswered
        if entry.kind is Kind.CALL and not was_unanswered:
            state.unanswered = [*state.unanswered[-_MAX_UNANSWERED_CALLS:], entry.call_id]
        elif entry.kind is Kind.RESULT:
            if was_unanswered:
                state.unanswered.remove(entry.call_id)
            elif type_name == "user":
                continue
        yield entry


def _turn(message: Json, entries: list[Entry]) -> Turn | None:
    kinds = {entry.kind for entry in entries}
    if calls := objects(message.get("toolCalls")):
        if all(call.get("status") == "cancelled" for call in calls):
            return "cancelled"
        ended = any((c.get("name"), c.get("status")) == ("complete_task", "success") for c in calls)
        return "completed" if ended else "open"
    if Kind.INTERRUPTION in kinds:
        return "cancelled"
    if Kind.ERROR in kinds:
        return "error"
    if Kind.REPLY in kinds:
        return "completed"
    return "open" if Kind.PROMPT in kinds else None


def _replace_all(
    state: ChatState, messages: list[Json], by_message: dict[str, list[Entry]]
) -> Iterator[Item]:
    """Apply a record that replaces the whole list of messages.

    Unchanged messages and copies under new ids are skipped. Known messages that are missing from
    the list are marked as abandoned, unless the list is the result of a compression.
    """
    kept = {text(message.get("id")) for message in messages}
    # In a long chat, messages before the first known one have aged out of `state.live`.
    forgotten = len(state.live) >= _REMEMBERED_MESSAGES and not kept.isdisjoint(state.live)
    is_compressed = state.rewriting
    for message in messages:
        entries = by_message[text(message.get("id"))]
        current = _summarize(message, entries)
        known = state.live.get(current.shown_as)
        forgotten &= known is None
        has_summary = any(entry.kind is Kind.COMPACTION for entry in entries)
        if known and (known.checksum, known.entries) == (current.checksum, current.entries):
            continue
        if forgotten and not has_summary:
            continue
        if known or _is_response(message) or not _adopt_if_copy(state, current, kept):
            is_compressed |= not known and (has_summary or current.kind is Kind.PROMPT)
            state.rewriting = False
            yield from _message(state, message, entries)
    state.rewriting = is_compressed
    yield from _drop(state, [message_id for message_id in state.live if message_id not in kept])


def _patch(state: ChatState, patch: Json, by_message: dict[str, list[Entry]]) -> Iterator[Item]:
    for update in objects(patch.get("updates")):
        message_id, new_checksum = text(update.get("id")), _message_checksum(update)
        known = state.live.get(message_id)
        if known and known.shown_as == message_id and new_checksum not in (0, known.checksum):
            known.checksum = new_checksum
            for entry in by_message[message_id]:
                if entry.kind is known.kind and entry.kind is not Kind.CONTEXT:
                    entry.time = known.time
                    yield entry
    removed = patch.get("removeIds")
    yield from _drop(state, map(text, removed if isinstance(removed, list) else ()))


def _rewind(state: ChatState, message_id: str, notice: list[Entry]) -> Iterator[Item]:
    """Abandon a message and all that follow it.

    Gemini CLI rewinds by itself to a prompt whose request failed, and records nothing else about
    the failure. So a rewind to the last, unanswered prompt is shown as an error.
    """
    order = list(state.live)
    state.rewriting = False
    is_last = order[-1:] == [message_id]
    if is_last and state.turn == "open" and state.live[message_id].kind is Kind.PROMPT:
        del state.live[message_id]
        state.turn = "error"
        yield from notice
    elif message_id in order:
        yield from _drop(state, order[order.index(message_id) :])
    else:
        yield AbandonMessage(message_id)


def _drop(state: ChatState, message_ids: Iterable[str]) -> Iterator[Item]:
    """Forget messages, and mark them as abandoned unless a compression removed them."""
    last = next(reversed(state.live), None)
    for message_id in message_ids:
        dropped = state.live.pop(message_id, None)
        if dropped is None or state.rewriting:
            continue
        if message_id == last and state.turn == "open":
            state.turn = "cancelled"
        if dropped.kind is not Kind.CONTEXT:
            yield AbandonMessage(dropped.shown_as, onward=False)
    state.rewriting = False


def _find_cwd(state: ChatState, entries: list[Entry]) -> Iterator[Item]:
    """Find the working directory: the mentioned path, or parent of one, with the project's hash."""
    if state.has_cwd or not state.project_hash:
        return
    for path in _mentioned_paths(entries):
        path = posixpath.normpath(path[:_MAX_PATH_LENGTH])
        while path.strip("/"):
            if project_hash(path) == state.project_hash:
                state.has_cwd = True
                yield Facts(cwd=path)
                return
            path = path.rpartition("/")[0]


def project_hash(directory: str) -> str:
    return hashlib.sha256(directory.encode()).hexdigest()


def _mentioned_paths(entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        if entry.kind is Kind.CONTEXT:
            yield from _LISTED_DIRECTORY.findall(entry.text)
        yield from (change.path for change in entry.changes)
        if entry.tool:
            yield from (
                text(value) for value in entry.tool.input.values() if text(value)[:1] == "/"
            )
