"""The lines of REPLAY.jsonl: the events of OpenAgents replay v1, and kinds of our own."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from sessions_app.bundle_format.layout import ID_PATTERN
from sessions_app.core.entries import Entry, FileEdit, Image, Json, Kind, PlanStep, Tool, ToolKind
from sessions_app.core.records import milliseconds
from sessions_app.core.status import OPEN_STATUSES, Status
from sessions_app.redaction.privacy import Privacy

SessionId = Annotated[str, Meta(pattern=ID_PATTERN)]
Seq = Annotated[int, Meta(ge=0, le=10**7)]
Count = Annotated[int, Meta(ge=0, le=10**12)]
ExitCode = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Dollars = Annotated[float, Meta(ge=0, le=1e12)]
MessageKind = Literal[
    "prompt", "reply", "thinking", "context", "notice", "error", "compaction", "interruption"
]
Outcome = Literal["Success", "Failed", "Cancelled", "Timeout"]

WITHHELD = "(withheld)"


class ReplayEvent(Struct, tag_field="event", tag=True, omit_defaults=True, kw_only=True):
    """A field that has a default is an addition to v1, and is left out while it holds that."""


class ReplayHeader(ReplayEvent, kw_only=True):
    replay_version: Literal[1]
    producer: str
    created_at: str
    bundle_version: int
    privacy: Privacy


class Description(Struct, kw_only=True):
    """What is known of a session as a whole. Withheld and unknown texts are null."""

    agent: Annotated[str, Meta(min_length=1)]
    agent_version: str | None
    native_id: str | None
    kind: str
    title: str | None
    cwd: str | None
    branch: str | None
    base_commit: str | None
    parent_id: SessionId | None
    parent_call_id: str | None
    parent_guessed: bool
    subagent_type: str | None
    started_at: str
    updated_at: str
    status: Status
    activity: str | None
    reason: str | None
    project_path: str | None = None  # absent in older bundles

    @property
    def snapshot(self) -> bool:
        return self.status in OPEN_STATUSES


class SessionStart(ReplayEvent, kw_only=True):
    t: str
    session_id: SessionId
    issue_number: int | None
    policy_bundle_id: str
    session: Description


class EntryEvent(ReplayEvent, kw_only=True):
    """One entry of the transcript."""

    t: str
    seq: Seq
    undated: bool = False  # the store gave no time, so `t` is that of the event before
    call_id: str = ""  # the agent's own
    model: str = ""
    failed: bool = False
    cut: bool = False
    overwrote: bool = False
    abandoned: bool = False
    copied: bool = False  # history taken over from another session
    changes: list[FileEdit] = []
    images: list[Image] = []
    images_omitted: Count = 0

    @property
    def pairing_id(self) -> str:
        """What a call shares with its result, and with a subagent that it started."""
        return getattr(self, "id", None) or ""

    def entry(self) -> Entry:
        return Entry(
            Kind.NOTICE,
            time=None if self.undated else milliseconds(self.t),
            call_id=self.call_id,
            model=self.model,
            failed=self.failed,
            cut=self.cut,
            overwrote=self.overwrote,
            changes=self.changes,
            images=self.images,
        )


class MessageEvent(EntryEvent, tag="Message", kw_only=True):
    role: str
    kind: MessageKind
    text_hash: str
    text: str | None = None
    exit_code: ExitCode | None = None

    def entry(self) -> Entry:
        entry = super().entry()
        entry.kind, entry.exit_code = Kind[self.kind.upper()], self.exit_code
        entry.text = WITHHELD if self.text is None else self.text
        return entry


class ToolCallEvent(EntryEvent, tag="ToolCall", kw_only=True):
    id: str
    step_id: str
    tool: str
    params_hash: str
    params: Json | None = None
    tool_kind: ToolKind = "other"
    subject: str = ""
    text: str = ""
    paths: list[str] = []
    steps: list[PlanStep] = []

    def entry(self) -> Entry:
        entry = super().entry()
        entry.kind, entry.text = Kind.CALL, self.text
        entry.tool = Tool(
            self.tool, self.tool_kind, self.subject, self.params or {}, self.paths, self.steps
        )
        return entry


class CopiedCall(ToolCallEvent, tag="CopiedCall", kw_only=True):
    """Another session made this call. Under a name of its own, readers of v1 do not count it."""


class Output(Struct):
    """The value that v1 hashes as `output_hash`."""

    content: str
    error: str | None
    success: bool


class ToolOutput(EntryEvent, kw_only=True):
    id: str | None  # null where the transcript lacks the call
    output_hash: str
    output: Output | None = None
    exit_code: ExitCode | None = None

    def entry(self) -> Entry:
        entry = super().entry()
        entry.kind, entry.exit_code = Kind.RESULT, self.exit_code
        entry.text = self.output.content if self.output else WITHHELD
        return entry


class ToolResult(ReplayEvent, kw_only=True):
    t: str
    id: str
    output_hash: str
    exit_code: ExitCode | None
    step_utility: None
    latency_ms: int | None


class ModelCallEvent(ReplayEvent, tag="ModelCall", kw_only=True):
    t: str
    model: str
    input_tokens: Count
    cache_read_tokens: Count
    cache_write_tokens: Count
    output_tokens: Count
    cost_usd: Dollars | None
    cache_write_hour_tokens: Count = 0
    copied: bool = False


class SubagentLink(ReplayEvent, kw_only=True):
    t: str
    session_id: SessionId
    id: str | None  # of the call that started it, where that is known
    agent: str
    guessed: bool = False


class Verification(ReplayEvent, kw_only=True):
    t: str
    commands: list[str]
    exit_codes: list[ExitCode | None]
    verification_delta: None


class SessionEnd(ReplayEvent, kw_only=True):
    t: str
    status: Outcome | None  # null in mid-turn
    confidence: None
    total_tool_calls: Count
    total_latency_ms: int
    snapshot: bool = False


AnyEvent = (
    ReplayHeader
    | SessionStart
    | MessageEvent
    | ToolCallEvent
    | CopiedCall
    | ToolOutput
    | ToolResult
    | ModelCallEvent
    | SubagentLink
    | Verification
    | SessionEnd
)
EVENT_NAMES = frozenset(kind.__struct_config__.tag for kind in get_args(AnyEvent))
