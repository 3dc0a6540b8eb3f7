"""Gather the facts that decide a session's actions, from the index, the runtime and the disk."""

import os

from agents_app.actions import driven_state, end_program, lineage, terminal_sessions
from agents_app.actions.availability import Owner, Situation
from agents_app.profiles import capabilities
from agents_app.profiles.registry import Profile, offered_profile
from agents_app.runtime.supervisor import supervisor
from agents_app.terminals.session import TerminalSession
from sessions_app.core import config
from sessions_app.core.errors import UserError
from sessions_app.core.status import Status
from sessions_app.journal.state import JournalState
from sessions_app.models import Session
from sessions_app.readers.registry import agent_label


def situation_of(session: Session) -> Situation:
    """Lists call this for each row: it queries the index only for a running native subagent."""
    state, status = _current_state(session)
    owner = _owner(session, state, status)
    has_agent = bool(state and state.pid and not state.ended)
    try:
        profile = offered_profile(session.agent)
        why_read_only = "" if has_agent else _why_read_only(session, profile)
    except UserError as error:  # in the config; history must still be readable
        profile, why_read_only = None, "" if has_agent else str(error)
    terminal = terminal_sessions.terminal_of(session) if owner is Owner.TERMINAL else None
    takes_messages = bool(terminal and terminal.channels)
    needs_launch = not (has_agent or why_read_only or takes_messages)
    other = session.process if not has_agent else None
    at_max_depth = state is not None and session.depth >= state.settings.max_depth
    return Situation(
        status=status,
        owner=owner,
        was_driven=state is not None,
        why_read_only=why_read_only,
        why_not_launch=_why_not_launch(session, profile) if profile and needs_launch else "",
        why_not_stop=_why_not_stop(session, owner, terminal),
        other_pid=other["pid"] if other and not other["guessed"] else None,
        guessed_pid=other["pid"] if other and other["guessed"] else None,
        terminal_takes_messages=takes_messages,
        is_in_tmux=bool(terminal and terminal.pane),
        why_not_end=end_program.why_not_end(session),
        agent_can_fork=bool(profile and session.native_id and _can_fork(profile)),
        takes_messages=state is None or state.settings.allow_user_interaction,
        reached_max_depth=state.settings.max_depth if state and at_max_depth else None,
    )


def _current_state(session: Session) -> tuple[JournalState | None, Status]:
    """The runtime's view where it is newer than the index, which may lag.

    Once both know that the session has ended here, the index decides, since only it sees that
    the session went on in a terminal.
    """
    indexed, runner = driven_state.state_of(session), supervisor.get(session.id)
    if runner and not (runner.state.ended and indexed and indexed.ended):
        return runner.state, runner.state.phase.status
    return indexed, Status(session.status)


def _owner(session: Session, state: JournalState | None, status: Status) -> Owner:
    if state and not state.ended:
        return Owner.SESSIONYARD
    if status is not Status.ACTIVE:
        return Owner.NOBODY
    return Owner.PARENT_AGENT if driven_state.is_native_subagent(session) else Owner.TERMINAL


def _why_read_only(session: Session, profile: Profile | None) -> str:
    if driven_state.is_native_subagent(session):
        return (
            f"This is one of {agent_label(session.agent)}'s own subagents. "
            f"Resume its root session, {session.root_id}, instead."
        )
    if config.in_demo() and not session.driven:
        return "This is a sample. In the demo, only the scripted agent runs."
    if session.held_in == "import":
        return "This session was imported, so no agent here has its context."
    if session.held_in == "archive":
        return "The agent has deleted this session; only the archived copy is left."
    if session.held_in == "extra":
        return f"This session is in the extra store {session.store_label}, not in the agent's own."
    if profile is None:
        return f"There is no launch profile for the agent {session.agent}."
    return "" if session.cwd else "The store does not record this session's directory."


def _why_not_launch(session: Session, profile: Profile) -> str:
    can_be_recreated = session.driven and session.driven["workspace"].get("worktree")
    # Unlike Path.is_dir, this takes any text that a transcript may hold.
    if not (can_be_recreated or os.path.isdir(session.cwd)):  # noqa: PTH112
        return f"The session's directory {session.cwd} no longer exists."
    return lineage.why_worktree_is_taken(session) or profile.missing()


def _can_fork(profile: Profile) -> bool:
    return capabilities.latest(profile.name).forks if profile.forks is None else profile.forks


def _why_not_stop(session: Session, owner: Owner, terminal: TerminalSession | None) -> str:
    if owner is Owner.TERMINAL:
        if terminal and terminal.can_stop_turn:
            return ""
        why_not_end = end_program.why_not_end(session)
        # The program of a shell child is its one turn.
        if why_not_end or session.started_by_shell:
            return why_not_end
        return "Its turn can be stopped only in its terminal. You can end its program from here."
    if owner is not Owner.PARENT_AGENT:
        return ""
    host = driven_state.driven_ancestor(session)
    state = host and driven_state.state_of(host)
    if not state:
        return "This subagent runs inside an agent that Sessionyard did not start."
    subagent = state.subagents.get(session.native_id or "")
    if subagent and subagent.can_cancel:
        return ""
    return (
        f"{agent_label(session.agent)} cannot stop one of its own subagents alone. "
        "Cancel its parent instead."
    )
