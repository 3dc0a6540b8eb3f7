"""A reader with one typed `parse`, and the defaults that follow from what it yields."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar, get_args

import msgspec

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.injected_text import split_quoted_context
from sessions_app.core.items import (
    Facts,
    InlineSession,
    Item,
    Title,
    Turn,
    UnknownRecord,
    Usage,
)
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import CONTEXT, Reader
from sessions_app.readers.state import SessionState

# Ranks of titles. Without any, a session is named after its first prompt.
PROMPT_TITLE, GENERATED_TITLE, GIVEN_TITLE = 1, 2, 3
_TURN_AFTER: dict[Kind, Turn] = {
    Kind.PROMPT: "open",
    Kind.THINKING: "open",
    Kind.CALL: "open",
    Kind.RESULT: "open",
    Kind.REPLY: "completed",
    Kind.ERROR: "error",
    Kind.INTERRUPTION: "cancelled",
}


class ParsingState(SessionState, kw_only=True):
    stated_turn: Turn | None = None  # by the context, which outranks the records
    records: int = 0
    last_time: int | None = None
    fork: bool = False
    has_own_prompt: bool = False
    has_parent: bool = False

    def facts(self) -> Facts:
        facts = super().facts()
        facts.turn, facts.model = self.stated_turn or self.turn, self.model or None
        return facts


class Parsed(list[Entry]):
    """A record's entries, carrying all else that `parse` gave, so that it runs only once."""

    record: Any = None
    items: list[Item]
    time: int | None = None


class ParsingReader(Reader[Any]):
    """Subclasses write `parse`. These defaults apply to what it yields:

    - An entry or a model call without a time gets the record's, or else the last one known.
    - The turn follows from the record's last entry, unless the record's Facts state it.
    - The first `cwd` and `created` count; of any other fact the last.
    - A model call without a key gets one, and without a model the last one named. One with neither
      tokens nor a cost is dropped: the usage is then unknown, not zero.
    - In a fork, what is older than `created` is a copy, and the first newer prompt is the title.
    """

    # A Struct, or a union of tagged ones. By default `parse` gets the plain dict.
    record_type: ClassVar[Any] = None
    ignored_types: ClassVar[tuple[str, ...]] = ()  # other tags are reported as unknown
    state_type: ClassVar[Any] = ParsingState

    @abstractmethod
    def parse(self, record: Any) -> Iterable[Item]:
        """All that one record says, from that record alone: pages call this again."""

    def parse_context(self, context: Json) -> Iterable[Item]:
        """The same for the data from sidecar files or a document's header.

        It is read again whenever it changes, so its model calls are taken as running totals.
        """
        return ()

    def track(self, state: Any, record: Any, items: list[Item]) -> Iterable[Item]:
        """Add, drop or amend items where earlier records matter, as for a rewind.

        Of an entry it may change only the key, message, call_id and time.
        """
        return items

    def time_of(self, record: Any) -> int | None:
        is_plain = isinstance(record, dict)
        return milliseconds(
            record.get("timestamp") if is_plain else getattr(record, "timestamp", 0)
        )

    def decode(self, record: Json) -> Any:
        """The record as `record_type`; None if it is ignored, or an UnknownRecord."""
        if self.record_type is None:
            return record
        tag_field, types = self._types_by_tag
        tag = record.get(tag_field) if tag_field else None
        if tag in types:
            return convert(record, types[tag])
        return None if tag in self.ignored_types else UnknownRecord(str(tag or "(no type)"))

    @cached_property
    def _types_by_tag(self) -> tuple[str | None, dict[object, type]]:
        members = get_args(self.record_type) or (self.record_type,)
        by_tag = {member.__struct_config__.tag: member for member in members}
        return members[0].__struct_config__.tag_field, by_tag

    def entries(self, record: Json) -> list[Entry]:
        parsed = Parsed()
        if CONTEXT in record:
            parsed.items = list(self.parse_context(record[CONTEXT]))
        elif (typed := self.decode(record)) is None or isinstance(typed, UnknownRecord):
            parsed.items = [typed] if typed else []
        else:
            parsed.record, parsed.time = typed, self.time_of(typed)
            parsed.items = list(self.parse(typed))
        for item in parsed.items:
            if isinstance(item, Entry):
                item.time = item.time or parsed.time
                parsed.append(item)
        return parsed

    def digest(self, state: Any, record: Json, entries: list[Entry]) -> Iterable[Item]:
        assert isinstance(entries, Parsed)
        items = entries.items
        if CONTEXT in record:
            key_items(items, "context", as_totals=True)
            turn, state.turn = state.turn, None
            items = list(_with_defaults(state, items, None, infers_turn=False))
            state.turn, state.stated_turn = turn, state.turn
            return items
        state.records += 1
        if entries.record is not None:
            items = list(self.track(state, entries.record, items))
        return list(_with_defaults(state, items, entries.time))

    def finish(self, state: Any) -> Iterable[Item]:
        return [state.facts()]


def convert(value: object, struct: Any) -> Any:
    """Decode part of a record. A null reads as absent, and "12" as 12 where a number is due."""
    try:
        return msgspec.convert(value, struct, strict=False)
    except msgspec.ValidationError:
        try:
            return msgspec.convert(_without_nulls(value), struct, strict=False)
        except msgspec.ValidationError as error:
            raise ValueError(error) from None


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def key_items(items: Iterable[Item], prefix: str, as_totals: bool = False) -> list[str]:
    """Key the items of a record that may be read again, so that they replace their old selves.

    Returns the keys that entries were given.
    """
    given: list[str] = []
    calls = 0
    for item in items:
        if isinstance(item, Entry) and not item.key:
            item.key = f"{prefix}:{len(given)}"
            given.append(item.key)
        elif isinstance(item, Usage):
            item.key, calls = item.key or f"{prefix}:{calls}", calls + 1
            item.outside_context |= as_totals
    return given


def _with_defaults(
    state: ParsingState, items: list[Item], time: int | None, infers_turn: bool = True
) -> Iterator[Item]:
    """Items after an InlineSession are another session's, and leave the state alone."""
    own, is_turn_stated = state, False
    for number, item in enumerate(items):
        if isinstance(item, Entry):
            state.model = item.model or state.model
            item.time = own.last_time = item.time or own.last_time or own.created
            if infers_turn and not is_turn_stated:
                state.turn = "cancelled" if item.cut else _TURN_AFTER.get(item.kind, state.turn)
            if state.fork and item.kind is Kind.PROMPT:
                yield from _title_of_fork(state, item)
        elif isinstance(item, Usage):
            if not _complete_usage(state, item, f"#{own.records}:{number}", time or own.last_time):
                continue
        elif isinstance(item, Facts):
            is_turn_stated |= item.turn is not None
            _note_facts(state, item)
        elif isinstance(item, InlineSession):
            yield from _inline_facts(state, own)
            is_own = item.key == own.key
            state = own if is_own else ParsingState(key=item.key, model=own.model)
            is_turn_stated = False
        yield item
    yield from _inline_facts(state, own)


def _inline_facts(state: ParsingState, own: ParsingState) -> Iterator[Facts]:
    if state is not own:
        state.cwd = state.cwd or own.cwd
        yield state.facts()


def _note_facts(state: ParsingState, facts: Facts) -> None:
    state.note(facts.cwd, facts.branch, facts.agent_version, facts.created)
    facts.cwd, facts.created = state.cwd or None, state.created
    state.turn, facts.turn = facts.turn or state.turn, None
    state.fork = state.fork if facts.fork is None else facts.fork
    state.has_parent |= bool(facts.parent_key)


def _is_copy(state: ParsingState, time: int | None) -> bool:
    return bool(state.fork and time and state.created and time < state.created)


def _title_of_fork(state: ParsingState, prompt: Entry) -> Iterator[Title]:
    if prompt.text and not (state.has_own_prompt or _is_copy(state, prompt.time)):
        state.has_own_prompt = True
        yield Title(split_quoted_context(prompt.text)[1], PROMPT_TITLE)


def _complete_usage(state: ParsingState, usage: Usage, key: str, time: int | None) -> bool:
    """Fill in what the call leaves open. Returns whether it says anything."""
    if not usage.outside_context:
        state.model = usage.model or state.model
    usage.key, usage.model = usage.key or key, usage.model or state.model
    usage.time = usage.time or time
    usage.copied |= _is_copy(state, usage.time)
    tokens = usage.input or usage.output or usage.cache_read or usage.cache_write
    return bool(tokens or usage.cost or usage.web_searches or usage.copied)
