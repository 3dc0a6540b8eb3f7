"""RECEIPT.json: the home-directory form of OpenAgents v1, and our additions."""

import msgspec
from msgspec import UNSET, Struct, UnsetType

from sessions_app.bundle_format.events import SessionId
from sessions_app.bundle_format.hashing import canonical, own_hash
from sessions_app.redaction.privacy import Privacy


class SideEffect(Struct):
    effect_type: str
    path: str | None
    lines_added: int
    lines_removed: int


class ToolCallRecord(Struct, kw_only=True):
    id: str
    tool: str
    params_hash: str
    output_hash: str | None  # null for a call that has no result
    step_utility: None
    latency_ms: int | None
    side_effects: list[SideEffect]


class VerificationRecord(Struct):
    commands_run: list[str]
    exit_codes: list[int | None]
    verification_delta: None = None


class ProjectCheck(Struct, kw_only=True):
    """The last run of the project's own check, which Sessionyard made and no transcript shows."""

    command: str
    status: str  # passed, failed, or stale if the files have changed since
    exit_code: int | None
    ended_at: str
    files_hash: str  # of the files that it saw


class Tokens(Struct):
    input: int = 0  # without either cache figure
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


class Child(Struct):
    session_id: SessionId
    receipt_hash: str


class Receipt(Struct, kw_only=True):
    session_id: SessionId
    policy_bundle_id: str
    started_at: str
    completed_at: str | None
    issue_number: None = None
    plan_hash: None = None
    tool_calls: list[ToolCallRecord]
    verification: VerificationRecord
    final_confidence: None = None
    signature: None = None

    producer: str
    bundle_version: int
    privacy: Privacy
    snapshot: bool
    top_session_id: SessionId
    parent_id: SessionId | None
    agent: str
    agent_version: str | None
    status: str
    reason: str | None
    models: list[str]
    tokens: Tokens
    cost_usd: float | None
    base_commit: str | None
    head_commit: str | None
    check: ProjectCheck | UnsetType = UNSET
    # OpenAgents' documents ask for the replay's hash under each of these two names.
    replay_hash: str
    trajectory_hash: str
    files: dict[str, str]  # every other file of its folder
    children: list[Child]
    canonical_json_sha256: str = ""

    def sealed(self) -> bytes:
        """The file's bytes, with its own hash. They are canonical, so any change is detected."""
        members = msgspec.to_builtins(self)
        members["canonical_json_sha256"] = own_hash(members)
        return msgspec.json.format(canonical(members), indent=2) + b"\n"
