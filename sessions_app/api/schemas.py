"""What the API answers. `serializers` makes these values, for the commands too."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from sessions_app.core.status import Activity, Reason, Status
from sessions_app.journal.schema import Permissions

Role = Literal["user", "assistant", "tool", "system"]


class Output(BaseModel):
    """Later versions may add fields."""

    model_config = ConfigDict(extra="allow", use_enum_values=True)


class OptionOut(Output):
    id: str
    kind: str
    name: str


class PendingRequestOut(Output):
    id: str
    title: str
    options: list[OptionOut]


class QueuedMessageOut(Output):
    id: str
    text: str


class WarningOut(Output):
    kind: str
    text: str
    url: str = Field(description="Of the evidence")


class SessionOut(Output):
    id: str
    agent: str
    native_id: str | None
    parent_id: str | None
    children: list[str]
    depth: int
    parent_guessed: bool
    continued_from: str | None = Field(description="The session whose work it took over")
    continued_by: list[str]
    attempt_group: str | None = Field(description="Shared by the attempts at one task")
    title: str
    starred: bool
    unread: bool = Field(description="It has finished or failed, and was not opened since")
    url: str
    kind: str
    project: str
    project_path: str
    cwd: str
    branch: str | None
    started_at: str = Field(description="RFC 3339")
    updated_at: str = Field(description="RFC 3339")
    status: Status
    activity: Activity | None
    reason: Reason | None
    evidence: str = Field(description="How the status is known")
    warnings: list[WarningOut]
    permissions: Permissions | None
    pending_permissions: list[PendingRequestOut]
    queue: list[QueuedMessageOut]
    stderr: str
    note: str
    model: str
    tool_calls: int
    input_tokens: int | None = Field(description="Without cache reads and writes; null if unknown")
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None = Field(description="An estimate for the calls that have a price")
    unpriced_calls: int
    context_tokens: int | None = Field(description="The size of its latest request to the model")
    context_limit: int | None = Field(description="Only where the agent gives one")
    held_in: str
    archived: bool
    store_label: str


class SessionPage(Output):
    sessions: list[SessionOut]
    next: str | None


class MessageOut(Output):
    seq: int
    role: Role
    kind: str
    text: str
    time: str | None
    call_id: str = ""
    tool: dict[str, Any] | None = None
    pair: int | None = Field(None, description="The seq of a call's result, or a result's call")
    exit_code: int | None = None
    failed: bool = False
    abandoned: bool = False
    cut: bool = False
    images: int = 0


class MessagePage(Output):
    messages: list[MessageOut]
    next: str | None


class HitOut(Output):
    session_id: str
    snippet: str
    url: str
    title: str
    agent: str
    seq: int
    role: Role
    kind: str
    more: int = Field(description="Further matches in this session")
    note: str | None = Field(description="Why it is a hit, if not for its words")


class ScanProgressOut(Output):
    done: int
    total: int


class HitPage(Output):
    progress: ScanProgressOut | None = Field(description="Of a search for a pattern, in sessions")
    hits: list[HitOut]
    next: str | None
    problems: list[str]


class IndexProgressOut(Output):
    done: int
    total: int
    fraction: float
    busy: bool
    error: str
    config_problem: str
    output_only: bool
