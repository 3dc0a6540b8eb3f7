"""The journal's records. The first is always `Opened`, which names the format version.

A record is stored under its class name, so class and field names are part of the format.
"""

from enum import StrEnum
from typing import Literal

import msgspec
from msgspec import Struct, field

from sessions_app.core.clock import now
from sessions_app.core.entries import Entry, FileEdit, Image, Json, Kind
from sessions_app.core.errors import NewerFormat
from sessions_app.core.items import Quota, Usage
from sessions_app.core.status import OPEN_STATUSES, Activity, Reason, Status

FORMAT_VERSION = 1
USER = "user"
SESSIONYARD = "sessionyard"

Permissions = Literal["ask", "allow"]


class Phase(StrEnum):
    """A driven session's status and activity as one value."""

    QUEUED = Activity.QUEUED
    STARTING = Activity.STARTING
    WORKING = Activity.WORKING
    NEEDS_YOU = Activity.NEEDS_YOU
    IDLE = Activity.IDLE
    PAUSED = Status.PAUSED
    COMPLETED = Status.COMPLETED
    ABORTED = Status.ABORTED

    @property
    def activity(self) -> Activity | None:
        return Activity.__members__.get(self.name)

    @property
    def status(self) -> Status:
        return Status.ACTIVE if self.activity else Status(self)

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES


class Trigger(StrEnum):
    """What moves a driven session from one phase to another."""

    WAIT = "wait"
    START = "start"
    WORK = "work"
    ASK = "ask"
    REST = "rest"
    PAUSE = "pause"
    RESUME = "resume"
    COMPLETE = "complete"
    ABORT = "abort"


class Settings(Struct, frozen=True, kw_only=True):
    permissions: Permissions = "ask"
    mode: str = ""  # the agent's own; empty for the one that `permissions` maps to
    model: str = ""
    interactive: bool = False
    max_depth: int = 3
    auto_switch: bool = True
    inherit_context: bool = True
    allow_user_interaction: bool = True
    allow_nested_tasks: bool = True
    max_turns: int | None = None
    max_time_minutes: float | None = None
    max_cost_usd: float | None = None


class QueuedMessage(Struct, kw_only=True):
    id: str
    text: str
    context: str = ""  # sent before the text, quoted
    images: list[Image] = []
    sender: str = USER  # or SESSIONYARD, or the id of the session that it comes from
    settings: Settings | None = None  # for its turn alone, if it asked for narrower permissions


class Option(Struct):
    id: str
    kind: str  # allow_once, allow_always, reject_once or reject_always
    name: str


class Question(Struct, kw_only=True):
    """One field of a form that the agent wants filled in."""

    name: str
    type: str = "string"  # or number, integer, boolean, array (several of the choices)
    title: str = ""
    description: str = ""
    choices: dict[str, str] = {}  # labels by value; none for free text
    required: bool = False
    default: list[str] = []  # what is filled in, or ticked, at first


class UserRequest(Struct, kw_only=True):
    """A permission request, plan or question that is waiting for the user."""

    id: str
    title: str
    options: list[Option]
    kind: Literal["permission", "plan", "question", "trust"] = "permission"
    command: str = ""
    text: str = ""  # the plan, or the tool's input
    changes: list[FileEdit] = []
    questions: list[Question] = []


class Record(Struct, kw_only=True, tag=str.lower):
    time: int = field(default_factory=now)


class Opened(Record, kw_only=True):
    version: int = FORMAT_VERSION
    id: str
    agent: str
    reader: str = ""
    kind: str
    title: str
    named: bool = False  # the title was given, not taken from the prompt
    workspace: Json  # cwd, project_path, and any of branch, base_commit and a worktree
    settings: Settings = Settings()
    parent_id: str | None = None
    by_agent: bool = False  # its parent started it, not the user
    depth: int = 0
    subagent_type: str = ""
    variables: dict[str, str] = {}
    native_id: str | None = None  # of a session that was started elsewhere
    started_at: int | None = None  # likewise
    cut: bool = False  # likewise: its last turn there was stopped
    fork_of: str | None = None  # the native id of the session that it continues
    continued_from: str | None = None  # the session whose work it took over, with a brief
    attempt_group: str | None = None  # shared by the sessions that were given the same task


class Configured(Record, kw_only=True):
    settings: Settings


class Attached(Record, kw_only=True):
    """An agent process has opened the session."""

    native_id: str
    pid: int


class ModeChanged(Record, kw_only=True):
    """The mode that the running agent is in."""

    mode: str
    ceiling: int  # a Reach: the most that the user's own rules for this agent leave to a child


class Released(Record, kw_only=True):
    """The agent process and all that it started are gone."""

    stderr: str = ""


class Moved(Record, kw_only=True):
    trigger: Trigger
    phase: Phase
    reason: Reason | None = None
    evidence: str = ""


class Queued(Record, kw_only=True):
    message: QueuedMessage
    first: bool = False


class Withdrawn(Record, kw_only=True):
    message_id: str


class Prompted(Record, kw_only=True):
    """A queued message was sent. The turn's entries will be at `position` and after."""

    message_id: str
    position: int


class Streamed(Record, kw_only=True):
    segment: str
    kind: Kind
    text: str
    subagent: str = ""  # the native subagent that said it


class Doing(Record, kw_only=True):
    text: str


class Noticed(Record, kw_only=True):
    """Advice from the agent program, which is no part of the conversation."""

    text: str


class Landed(Record, kw_only=True):
    """These segments are in the agent's store. Any others can only be at `position` or later."""

    segments: list[str]
    position: int


class Kept(Record, kw_only=True):
    """An entry that the agent's store lacks."""

    entry: Entry
    position: int
    segment: str = ""
    session_id: str = ""  # of the native subagent whose transcript it belongs to


class Spent(Record, kw_only=True):
    usage: Usage


class ContextMeasured(Record, kw_only=True):
    """As the agent reports it; 0 is unknown."""

    tokens: int
    limit: int
    quota: Quota | None = None


class CostLimitReached(Record, kw_only=True):
    """What its tree had cost by then. The limit counts again from here."""

    spent_usd: float


class Asked(Record, kw_only=True):
    request: UserRequest


class Answered(Record, kw_only=True):
    request_id: str
    option_id: str | None  # None: withdrawn


class Subagent(Record, kw_only=True):
    """One of the agent's native subagents has started or stopped."""

    name: str
    running: bool
    can_cancel: bool = False


class Concluded(Record, kw_only=True):
    """The agent has reported its result."""

    result: str


class Finished(Record, kw_only=True):
    """The turn is over."""

    cut: bool
    final_text: str = ""
    problem: str = ""  # why the reply is not a whole answer, although the agent ended the turn
    unconfirmed: bool = False  # some of its text is not yet known to be in the transcript


class Confirmed(Record, kw_only=True):
    """All text of the finished turns is in the transcript."""


class ChildStopped(Record, kw_only=True):
    """A child was stopped together with this session, whose next prompt must say so."""

    child_id: str
    text: str  # empty once the child has reported by itself


AnyRecord = (
    Opened | Configured | Attached | Released | Moved | Queued | Withdrawn | Prompted | Streamed
    | Doing | Noticed | Landed | Kept | Spent | Asked | Answered | Subagent | Concluded | Finished
    | Confirmed | ChildStopped | ModeChanged | ContextMeasured | CostLimitReached
)  # fmt: skip


def parse(record: Json) -> AnyRecord:
    """Raises ValueError for a record of another shape."""
    parsed: AnyRecord = msgspec.convert(record, AnyRecord)
    return parsed


def check_version(place: object, opening: Json) -> None:
    version = opening.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormat(place, version, FORMAT_VERSION)
