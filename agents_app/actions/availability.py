"""Which actions a session offers and why not, for the buttons and the API alike. No I/O."""

from dataclasses import dataclass
from enum import Enum, auto

from agents_app.runtime import lifecycle
from sessions_app.core.errors import Conflict
from sessions_app.core.status import Status
from sessions_app.core.text import counted
from sessions_app.journal.schema import Trigger

_RECENTLY_WRITTEN = (
    "This session was written to a moment ago, so another process may still have it open."
)


class Owner(Enum):
    """What runs a session now."""

    SESSIONYARD = auto()  # also while the session is paused, or idle without a process
    TERMINAL = auto()
    PARENT_AGENT = auto()  # a native subagent runs inside its parent's process
    NOBODY = auto()


@dataclass(frozen=True, kw_only=True)
class Situation:
    """The facts that decide what can be done. Each `why_…` is empty if it does not apply."""

    status: Status
    owner: Owner
    was_driven: bool = False
    why_read_only: str = ""  # nothing can ever be sent to it from here
    why_not_launch: str = ""  # its agent or its directory is missing
    why_not_stop: str = ""  # what runs it cannot be told to stop
    other_pid: int | None = None  # a process outside Sessionyard that has it open
    guessed_pid: int | None = None  # one that probably has
    terminal_takes_messages: bool = False
    is_in_tmux: bool = False
    why_not_end: str = ""  # its program, outside Sessionyard
    agent_can_fork: bool = False
    takes_messages: bool = True
    reached_max_depth: int | None = None


@dataclass(frozen=True)
class Availability:
    shown: bool  # whether the page has a button for it
    why_not: str = ""
    risk: str = ""  # what the user must confirm first

    def require(self, confirmed: bool = False) -> None:
        if self.why_not:
            raise Conflict(self.why_not)
        if self.risk and not confirmed:
            raise Conflict(f'{self.risk} To continue anyway, send "force": true.')


@dataclass(frozen=True, kw_only=True)
class Actions:
    message: Availability
    resume: Availability
    pause: Availability
    complete: Availability
    cancel: Availability
    end_program: Availability
    show_in_terminal: Availability
    fork: Availability
    delegate: Availability
    change_permissions: Availability


def available_actions(situation: Situation) -> Actions:
    """Decide each action. A repeated Pause or Cancel has no button, but is not an error."""
    status, is_ours = situation.status, situation.owner is Owner.SESSIONYARD
    is_active = status is Status.ACTIVE
    is_in_terminal = situation.owner is Owner.TERMINAL
    why_not_write = risk = ""
    if not situation.terminal_takes_messages:
        why_not_write = _why_not_write(situation)
        risk = _second_writer(situation) if is_in_terminal else ""
    why_not_end = situation.why_not_end if is_in_terminal else "It does not run in a terminal."
    why_not_show = "" if situation.is_in_tmux else "It is not known to run in a tmux pane."
    not_driven = ""
    if not situation.was_driven or situation.owner is Owner.TERMINAL:
        not_driven = situation.why_read_only or "Sessionyard does not run this session; resume it."
    no_messages = ""
    if not situation.takes_messages:
        no_messages = (
            "This session was started with allow_user_interaction off, and takes no messages."
        )
    already_active = lifecycle.why_not(status, Trigger.RESUME) if is_ours else ""
    why_not_pause = "" if status is Status.PAUSED else lifecycle.why_not(status, Trigger.PAUSE)
    why_not_fork = _why_not_fork(situation)
    return Actions(
        message=Availability(not situation.why_read_only, why_not_write or no_messages, risk),
        resume=Availability(
            not is_active or (is_in_terminal and not situation.terminal_takes_messages),
            already_active or why_not_write,
            risk,
        ),
        pause=Availability(is_ours and is_active, not_driven or why_not_pause),
        complete=Availability(is_ours, not_driven or lifecycle.why_not(status, Trigger.COMPLETE)),
        cancel=Availability(is_ours or is_active, situation.why_not_stop if is_active else ""),
        end_program=Availability(
            not why_not_end, why_not_end, "This ends the agent's whole program, not only its turn."
        ),
        show_in_terminal=Availability(not why_not_show, why_not_show),
        fork=Availability(not why_not_fork, why_not_fork),
        # A completed session is opened again, to receive the subagent's result.
        delegate=Availability(
            is_ours or (status is Status.COMPLETED and not situation.why_read_only),
            why_not_write or _why_not_delegate(situation),
        ),
        change_permissions=Availability(not not_driven, not_driven),
    )


def _second_writer(situation: Situation) -> str:
    if situation.guessed_pid:
        return f"Process {situation.guessed_pid} probably has this session open."
    return _RECENTLY_WRITTEN


def _why_not_write(situation: Situation) -> str:
    """Only Codex refuses a second writer itself; the others would split the history."""
    if situation.why_read_only:
        return situation.why_read_only
    if situation.other_pid:
        remedy = "first" if _why_not_fork(situation) else "or fork the session"
        return (
            f"Process {situation.other_pid} has this session open, and two writers would "
            f"split its history. End that process {remedy}."
        )
    return situation.why_not_launch


def _why_not_fork(situation: Situation) -> str:
    unsupported = "" if situation.agent_can_fork else "This session's agent cannot fork it."
    return situation.why_read_only or unsupported or situation.why_not_launch


def _why_not_delegate(situation: Situation) -> str:
    if (depth := situation.reached_max_depth) is not None:
        return f"Subagents may be nested only {counted(depth, 'level')} deep here (max_depth)."
    if situation.owner is Owner.TERMINAL:
        return "It is open in another process. Ask the agent there to delegate."
    if situation.status is Status.ABORTED:
        return "The parent session is aborted. Resume it first."
    return ""
