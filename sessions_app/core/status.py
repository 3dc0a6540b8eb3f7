"""A session's status: its types, and the one function that decides it. No I/O."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

# The state of a session's last turn, according to its transcript.
Turn = Literal["open", "completed", "cancelled", "error"]

# How long an unfinished turn may be silent before it counts as interrupted.
QUIET_MINUTES = 10
QUIET_MINUTES_WITHOUT_PROCESS = 2  # where a live process of the agent would have been seen
_MINUTE = 60_000
_CLOCK_SLACK = 1000


class Status(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    COMPLETED = "completed"
    ABORTED = "aborted"


class Activity(StrEnum):
    """What an active session is doing."""

    QUEUED = "queued"
    STARTING = "starting"
    WORKING = "working"
    NEEDS_YOU = "needs_you"
    IDLE = "idle"


class Reason(StrEnum):
    """Why a session was aborted, or paused by a limit."""

    CANCELLED = "cancelled"
    ERROR = "error"
    MAX_TURNS = "max_turns"
    MAX_TIME = "max_time"
    MAX_COST = "max_cost"
    INTERRUPTED = "interrupted"
    OFFLINE = "offline"  # only on a team server: it was active when its machine went away


OPEN_STATUSES = (Status.ACTIVE, Status.PAUSED)
MID_TURN_ACTIVITIES = (Activity.WORKING, Activity.NEEDS_YOU)


class ResolvedStatus(NamedTuple):
    status: Status
    evidence: str  # how the status is known, in words
    activity: Activity | None = None
    reason: Reason | None = None
    recheck_at: int | None = None  # when silence alone may change it
    from_journal: bool = False


class JournalEvidence(NamedTuple):
    """The last status that Sessionyard recorded for a session that it drives."""

    recorded: ResolvedStatus
    updated_at: int
    server_running: bool


class ProcessEvidence(NamedTuple):
    """A process outside Sessionyard that has the session open, or died with it open."""

    alive: bool
    description: str
    activity: Activity | None = None


class ParentEvidence(NamedTuple):
    status: str
    reason: str | None
    prompted_at: int
    is_driven: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """All that is known about a session's status, the strongest first. Times are milliseconds."""

    journal: JournalEvidence | None = None
    stated: ResolvedStatus | None = None  # by the source itself, as a bundle does
    process: ProcessEvidence | None = None
    turn: Turn | None = None
    is_copy: bool = False  # archived or imported, so nothing writes to it
    parent: ParentEvidence | None = None
    prompted_at: int = 0
    updated_at: int = 0
    processes_are_visible: bool = False


def resolve_status(evidence: Evidence, now: int) -> ResolvedStatus:
    """Decide a session's status from the strongest evidence that applies.

    In order: the journal, the source's own statement, a live process, the end of the last turn,
    and last a guess from how long an unfinished turn has been silent. Only that guess changes
    with time, so only it sets `recheck_at`.
    """
    return (
        _from_journal(evidence)
        or evidence.stated
        or _from_live_process(evidence)
        or _from_ended_turn(evidence.turn)
        or _from_unfinished_turn(evidence, now)
    )


def _from_journal(evidence: Evidence) -> ResolvedStatus | None:
    """None if the session ended here, and the user has since gone on with it in a terminal."""
    journal = evidence.journal
    if journal is None:
        return None
    recorded = journal.recorded
    if recorded.status == Status.ACTIVE and not journal.server_running:
        recorded = _aborted(Reason.INTERRUPTED, "the server that ran it has stopped")
    elif recorded.status not in OPEN_STATUSES:
        prompted_since = evidence.prompted_at > journal.updated_at + _CLOCK_SLACK
        if prompted_since or (evidence.process and evidence.process.alive):
            return None
    return recorded._replace(from_journal=True)


def _from_live_process(evidence: Evidence) -> ResolvedStatus | None:
    process, in_turn = evidence.process, evidence.turn == "open"
    # A subagent's process is its root's, which lives on when the subagent is done.
    if not (process and process.alive):
        return None
    if evidence.parent and not in_turn and process.activity is not Activity.NEEDS_YOU:
        return None
    activity = process.activity or (Activity.WORKING if in_turn else Activity.IDLE)
    return ResolvedStatus(Status.ACTIVE, process.description, activity)


def _from_ended_turn(turn: Turn | None) -> ResolvedStatus | None:
    match turn:
        case "open":
            return None
        case "cancelled":
            return _aborted(Reason.CANCELLED, "its last turn was cancelled")
        case "error":
            return _aborted(Reason.ERROR, "its last turn ended in an error")
    return ResolvedStatus(Status.COMPLETED, "its last turn ended")


def _from_unfinished_turn(evidence: Evidence, now: int) -> ResolvedStatus:
    """Guess the status of a turn that has no recorded end and no live process.

    A copy, or a session whose process has died, is interrupted. A native subagent follows its
    parent. Any other session counts as working until it has been silent for a few minutes.
    """
    if evidence.is_copy:
        return _aborted(Reason.INTERRUPTED, "this copy ends in mid-turn")
    if evidence.process:
        return _aborted(Reason.INTERRUPTED, f"{evidence.process.description} in mid-turn")
    minutes = QUIET_MINUTES_WITHOUT_PROCESS if evidence.processes_are_visible else QUIET_MINUTES
    silent_at = evidence.updated_at + minutes * _MINUTE
    parent = evidence.parent  # a native subagent runs in its parent's process
    if parent and parent.status == Status.ACTIVE:
        if now < silent_at or evidence.updated_at >= parent.prompted_at:
            recheck_at = silent_at if now < silent_at else now + _MINUTE
            return _working("in mid-turn, and its parent is running", recheck_at)
    elif parent and (parent.status != Status.COMPLETED or parent.is_driven):
        reason = Reason.INTERRUPTED if parent.reason == Reason.INTERRUPTED else Reason.CANCELLED
        return _aborted(reason, "its parent stopped while it was in mid-turn")
    if now < silent_at:
        guess = f"in mid-turn and written to in the last {minutes} min; no process known"
        return _working(guess, silent_at)
    return _aborted(Reason.INTERRUPTED, f"in mid-turn, with no writes for over {minutes} min")


def _working(evidence: str, recheck_at: int) -> ResolvedStatus:
    return ResolvedStatus(Status.ACTIVE, evidence, Activity.WORKING, recheck_at=recheck_at)


def _aborted(reason: Reason, evidence: str) -> ResolvedStatus:
    return ResolvedStatus(Status.ABORTED, evidence, reason=reason)
