"""The moves that a driven session can make. No I/O."""

from sessions_app.errors import Conflict
from sessions_app.stores.journal.schema import Moved, Phase, Reason
from sessions_app.stores.journal.state import State

ACTIVE: tuple[Phase, ...] = ("queued", "starting", "working", "needs_you", "idle")
OPEN: tuple[Phase, ...] = (*ACTIVE, "paused")

# Each trigger, the phases that allow it, and the phase that it leads to.
TRANSITIONS: dict[str, tuple[tuple[Phase, ...], Phase]] = {
    "wait": (ACTIVE, "queued"),
    "start": (ACTIVE, "starting"),
    "work": (ACTIVE, "working"),
    "ask": (ACTIVE, "needs_you"),
    "rest": (ACTIVE, "idle"),
    "pause": (ACTIVE, "paused"),
    "resume": (("paused", "completed", "aborted"), "queued"),
    "complete": (OPEN, "completed"),
    "abort": (OPEN, "aborted"),
}


def allows(state: State, trigger: str) -> bool:
    return state.phase in TRANSITIONS[trigger][0]


def require(state: State, trigger: str) -> None:
    if not allows(state, trigger):
        raise Conflict(f"Cannot {trigger} a session that is {state.status}")


def move(state: State, trigger: str, evidence: str = "", reason: Reason | None = None) -> Moved:
    require(state, trigger)
    return Moved(trigger=trigger, phase=TRANSITIONS[trigger][1], reason=reason, evidence=evidence)


def stays_open(state: State) -> bool:
    return state.opened.kind == "chat" or state.settings.interactive


def is_done(state: State, open_children: int) -> bool:
    """Whether an active session, between turns, completes by itself."""
    if state.concluded:
        return True
    pending = state.queue or state.subagents or open_children
    return state.turns > 0 and not (stays_open(state) or state.cut or pending)


def is_out_of_turns(state: State) -> bool:
    """Whether a further turn is wanted and none is left."""
    limit = state.settings.max_turns
    return limit is not None and state.turns >= limit and bool(state.queue)
