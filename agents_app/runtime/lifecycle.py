"""The transitions that a driven session can make. No I/O."""

from sessions_app.core.errors import Conflict
from sessions_app.core.status import OPEN_STATUSES, Reason, Status
from sessions_app.journal.schema import Moved, Phase, Trigger
from sessions_app.journal.state import JournalState

_ACTIVE = frozenset({Status.ACTIVE})
_OPEN = frozenset(OPEN_STATUSES)

# Each trigger, the statuses that allow it, and the phase that it leads to.
TRANSITIONS: dict[Trigger, tuple[frozenset[Status], Phase]] = {
    Trigger.WAIT: (_ACTIVE, Phase.QUEUED),
    Trigger.START: (_ACTIVE, Phase.STARTING),
    Trigger.WORK: (_ACTIVE, Phase.WORKING),
    Trigger.ASK: (_ACTIVE, Phase.NEEDS_YOU),
    Trigger.REST: (_ACTIVE, Phase.IDLE),
    Trigger.PAUSE: (_ACTIVE, Phase.PAUSED),
    Trigger.RESUME: (frozenset(Status) - _ACTIVE, Phase.QUEUED),
    Trigger.COMPLETE: (_OPEN, Phase.COMPLETED),
    Trigger.ABORT: (_OPEN, Phase.ABORTED),
}


def why_not(status: Status, trigger: Trigger) -> str:
    allowed = status in TRANSITIONS[trigger][0]
    return "" if allowed else f"Cannot {trigger} a session that is {status}."


def require(state: JournalState, trigger: Trigger) -> None:
    if reason := why_not(state.phase.status, trigger):
        raise Conflict(reason)


def move(
    state: JournalState, trigger: Trigger, evidence: str = "", reason: Reason | None = None
) -> Moved:
    require(state, trigger)
    return Moved(trigger=trigger, phase=TRANSITIONS[trigger][1], reason=reason, evidence=evidence)


def stays_open(state: JournalState) -> bool:
    return state.opened.kind == "chat" or state.settings.interactive


def is_done(state: JournalState, open_children: int) -> bool:
    """Whether an active session that is between turns should now end by itself."""
    if state.concluded:
        return True
    if stays_open(state) or state.cut or state.queue or state.subagents or open_children:
        return False
    # A fork or a terminal's session that was opened with no text waits for a message. A task
    # has had its prompt, so with nothing more to send it is done again.
    return state.turns > 0 or (state.opened.kind == "task" and state.prompt is not None)


def is_out_of_turns(state: JournalState) -> bool:
    """Whether a message is queued although `max_turns` has been reached."""
    limit = state.settings.max_turns
    return limit is not None and state.turns >= limit and bool(state.queue)
