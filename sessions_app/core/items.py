"""The items, besides entries, that a reader yields to the indexer."""

from typing import Annotated

from msgspec import Meta, Struct

from sessions_app.core.entries import Entry, Json
from sessions_app.core.status import Activity, Reason, Status
from sessions_app.core.status import Turn as Turn

MAX_COUNT = 2**40  # so that any sum of counts fits SQLite's integers
Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]


class Quota(Struct):
    """How much of a plan's allowance was used, as the agent recorded it."""

    window_minutes: int  # 300 for the five-hour allowance
    used_percent: float
    time: int  # of the reading
    resets_at: int | None = None


class Facts(Struct, omit_defaults=True):
    """Each field that is set replaces the session's. Entries' times count without it."""

    native_id: str | None = None  # by default the source's
    agent: str | None = None  # by default the reader's name
    cwd: str | None = None
    cwd_hash: str | None = None  # its SHA-256, to be matched against other sessions' directories
    project_path: str | None = None  # where the source knows it; else it follows from the cwd
    branch: str | None = None
    base_commit: str | None = None
    agent_version: str | None = None
    model: str | None = None  # for a session whose model calls are not recorded
    kind: str | None = None
    turn: Turn | None = None  # the state of the last turn
    # An ended session's status as the source states it; it overrides the turn.
    status: Status | None = None
    reason: Reason | None = None
    evidence: str | None = None
    time: int | None = None  # a moment in the session's life; widens its start and end
    subagent: bool | None = None  # true without a parent: the parent is found by SubagentSpawn
    subagent_type: str | None = None
    parent_key: str | None = None  # the parent's Source.key
    parent_id: str | None = None  # the parent's public id, where the source knows that
    parent_guessed: bool | None = None
    spawn_name: str | None = None  # its parent is the session whose SubagentSpawn has this name
    call_id: str | None = None  # the parent's call that started it
    fork: bool | None = None  # it starts with a copy, so shared usage is never its own
    created: int | None = None  # of two sessions that share usage, the older one owns it
    hidden: bool | None = None  # an internal session; False shows it even without a conversation
    context_limit: int | None = None  # the model's context window, only where the store records it
    quotas: list[Quota] | None = None


class Title(Struct):
    """The highest rank wins, and among equals the last. The first prompt has rank 0."""

    text: str
    rank: int = 1
    entry_key: str = ""  # names the session, of this source's folder, that holds this entry


class Usage(Struct, omit_defaults=True):
    """One model call. Yield it after its entries: a copied one marks all earlier ones as copied."""

    key: str  # a later Usage of the session with this key replaces this one
    model: str = ""
    time: int | None = None
    input: Count = 0  # without either cache figure
    cache_read: Count = 0
    cache_write: Count = 0
    cache_write_hour: Count = 0  # the part of cache_write that is kept for an hour
    output: Count = 0  # with reasoning
    cost: float | None = None  # as recorded; used where the model has no known price
    provider: str = ""  # who served it, where the store says so apart from the model's name
    service_tier: str = ""  # such as fast, priority or flex; empty for the standard one
    us_only: bool = False  # inference was confined to the United States, at a surcharge
    web_searches: Count = 0  # billed by the vendor, each
    origin: str = ""  # the same in every session that holds a copy of this call
    final_cost: bool = False  # use `cost` as it is, even if None, instead of local prices
    copied: bool = False  # the store itself says that it is a copy
    # A side call, or a sum of several calls: its size does not show how full the context is.
    outside_context: bool = False


class SubagentSpawn(Struct):
    """This session started a subagent: known by its Source.key or name, or by its prompt."""

    call_id: str
    key: str = ""
    prompt: str = ""
    description: str = ""  # its title, if it has none of its own
    name: str = ""  # the child's Facts.spawn_name
    cancelled: bool = False  # the call was stopped, which the subagent may record as a failure


class AbandonMessage(Struct):
    """The agent dropped this message (Entry.message), and with `onward` all since."""

    message: str
    onward: bool = True


class RemoveEntry(Struct):
    """Remove the entry with this key, as if it had never been yielded."""

    key: str


class InlineSession(Struct):
    """The record's further items belong to a session that has no source of its own."""

    key: str


class UnknownRecord(Struct):
    """A record type that the reader does not know. It is counted and reported."""

    type: str


class PositionedEntry(Struct):
    """An entry with a fixed position in the transcript. If that is taken, it is appended."""

    entry: Entry
    position: int


class JournalEvent(Struct):
    """A journal's event. It is sent unless it is older than the running server."""

    type: str
    time: int
    data: Json = {}


class DrivenSession(Struct, kw_only=True):
    """The state of a session that Sessionyard drives. It overrides the agent's store."""

    agent: str
    reader: str = ""  # of the agent's store; with native_id it finds the transcript
    native_id: str | None = None
    kind: str
    title: str = ""  # until the store has a better one than the first prompt
    cwd: str
    project_path: str = ""
    branch: str | None = None
    base_commit: str | None = None
    parent_id: str | None = None
    subagent_type: str = ""
    started_at: int
    updated_at: int
    status: Status
    activity: Activity | None = None
    reason: Reason | None = None
    evidence: str = ""  # how the status is known
    doing: str = ""
    pending_permissions: list[Json] = []
    details: Json = {}  # for the controls: queue, text in flight and so on


Item = (
    Entry
    | Facts
    | Title
    | Usage
    | SubagentSpawn
    | AbandonMessage
    | RemoveEntry
    | InlineSession
    | UnknownRecord
    | PositionedEntry
    | JournalEvent
    | DrivenSession
)
