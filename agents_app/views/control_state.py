"""What the templates of a session's controls show."""

from functools import cached_property

import msgspec

from agents_app.actions import driven_state, limits, lineage, scheduled_resumes, terminal_sessions
from agents_app.actions.availability import Owner, available_actions
from agents_app.actions.review.checks import checks
from agents_app.actions.review.subject import is_in_checkout
from agents_app.actions.situation import situation_of
from agents_app.actions.workspaces import workspace_of
from agents_app.profiles.registry import profile
from agents_app.terminals.message_queue import MessageQueue
from sessions_app.core.check_results import review_folder
from sessions_app.core.errors import UserError
from sessions_app.core.status import Reason, Status
from sessions_app.journal.schema import Phase, QueuedMessage, UserRequest
from sessions_app.models import Session
from sessions_app.queries import session_with_id
from sessions_app.readers.registry import agent_label


class ControlState:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.state = driven_state.state_of(session)
        self.situation = situation_of(session)
        self.actions = available_actions(self.situation)
        self.is_native_subagent = driven_state.is_native_subagent(session)
        self.runs_here = self.situation.owner is Owner.SESSIONYARD
        self.runs_in_terminal = self.situation.owner is Owner.TERMINAL

    @cached_property
    def requests(self) -> list[UserRequest]:
        return msgspec.convert(self.session.pending_permissions, list[UserRequest])

    @property
    def waits_in_terminal(self) -> bool:
        """Whether it needs an answer that cannot be given from here."""
        can_answer = any(request.options for request in self.requests)
        return self.session.needs_you and not (can_answer or self.runs_here)

    @property
    def shows_cancel(self) -> bool:
        """An idle terminal session has no turn to stop."""
        return self.actions.cancel.shown and (self.session.is_busy or not self.runs_in_terminal)

    @cached_property
    def terminal_name(self) -> str:
        return terminal_sessions.describe_terminal(self.session) or "its terminal"

    @cached_property
    def terminal_queue(self) -> MessageQueue:
        return terminal_sessions.queue_of(self.session)

    @property
    def why_resume_is_disabled(self) -> str:
        """Where a fork is possible the button stays usable, and its dialog offers that."""
        return "" if self.actions.fork.shown else self.actions.resume.why_not

    @property
    def suggests_fork(self) -> bool:
        """Whether to offer a fork, because a resume is impossible or risky."""
        resume = self.actions.resume
        return self.actions.fork.shown and bool(resume.why_not or resume.risk)

    @property
    def message_placeholder(self) -> str:
        if self.state and not self.state.settings.allow_user_interaction:
            return "This session takes no messages, only /session commands"
        if self.situation.terminal_takes_messages:
            return "Send a message to its terminal"
        return "Send a message, or type /session ls"

    @property
    def panel_version(self) -> str:
        """Changes whenever the side panel of a driven session would."""
        state, session = self.state, self.session
        progress = (state.turns, state.phase, len(state.history)) if state else ()
        workspace = workspace_of(session)
        check = checks.running(review_folder(session.id, workspace.worktree if workspace else None))
        changes = (session.lines_added, session.lines_removed, bool(check))
        return "-".join(map(str, (*progress, *changes)))

    @property
    def next_prompt(self) -> QueuedMessage | None:
        """What a starting agent is about to get. To the user it has been sent, not queued."""
        if self.state is None or self.state.phase is not Phase.STARTING:
            return None
        return next(iter(self.state.queue), None)

    @property
    def queued_messages(self) -> list[QueuedMessage]:
        queue = self.state.queue if self.state else []
        return (queue[1:] if self.next_prompt else queue) + self.terminal_queue.messages

    @property
    def queue_heading(self) -> str:
        queue = self.terminal_queue
        is_held = not self.session.is_active or (queue.messages and queue.is_held)
        return f"{len(self.queued_messages)} queued{', held until you resume' if is_held else ''}"

    @property
    def progress(self) -> str:
        """One line on what a driven session is busy with; empty if it is not."""
        match self.state and self.state.phase:
            case Phase.WORKING:
                return self.session.doing or "Working"
            case Phase.STARTING:
                return f"Starting {agent_label(self.session.agent)}"
            case Phase.QUEUED if self.state:
                return self.state.evidence or "Waiting for its turn"
        return ""

    @property
    def has_worktree(self) -> bool:
        workspace = workspace_of(self.session)
        return bool(workspace and workspace.worktree)

    @property
    def has_changes_page(self) -> bool:
        return self.has_worktree or (not self.is_native_subagent and is_in_checkout(self.session))

    @cached_property
    def successors(self) -> list[Session]:
        return lineage.successors(self.session)

    @cached_property
    def limit(self) -> limits.Limit | None:
        """The usage limit that has stopped it, unless its work has moved on."""
        limit = limits.limit_of(self.session)
        return None if limit and self.successors else limit

    @cached_property
    def scheduled_resume(self) -> scheduled_resumes.ScheduledResume | None:
        try:
            return scheduled_resumes.pending(self.session)
        except UserError as error:  # a damaged file must not hide the transcript
            return scheduled_resumes.ScheduledResume(at=0, scheduled_at=0, problem=str(error))

    @property
    def has_work_left(self) -> bool:
        """Whether a resume does anything without a further message."""
        if self.terminal_queue.messages:
            return True
        if self.state is None:
            return self.session.status == Status.ABORTED
        state = self.state
        stopped = state.phase is Phase.PAUSED or state.reason is Reason.INTERRUPTED
        waiting = state.queue or state.stopped_children
        return stopped or self.has_failed or state.last_turn_is_unfinished or bool(waiting)

    @property
    def has_failed(self) -> bool:
        """Whether its last turn here ended in an error, so that a resume is a retry."""
        return self.state is not None and self.session.reason == Reason.ERROR

    @property
    def result_is_undelivered(self) -> bool:
        """Whether this session's outcome waits in the queue of a parent that has ended."""
        if not (self.state and self.state.ended and self.session.parent_id):
            return False
        parent = session_with_id(self.session.parent_id)
        above = driven_state.state_of(parent) if parent else None
        return bool(above and above.ended and self.session.id in (m.sender for m in above.queue))

    @cached_property
    def terminal_command(self) -> str:
        if self.situation.why_read_only or self.runs_here:
            return ""
        session = self.session
        return profile(session.agent).terminal_command(session.cwd, session.native_id)
