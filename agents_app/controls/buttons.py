"""What a session's controls show. Each `why_not_…` is the reason that a button is disabled."""

from functools import cached_property

from agents_app import standing, terminal
from agents_app.profiles import Profile, profiles
from agents_app.worktrees.tasks import workspace_of
from sessions_app.errors import Refusal
from sessions_app.models import Session
from sessions_app.status import Reason, Status
from sessions_app.stores.journal.schema import Message, Phase
from sessions_app.stores.journal.state import State
from sessions_app.templatetags.frame import in_demo
from sessions_app.text import counted


class Buttons:
    """Lists of sessions use it too: only `why_not_cancel`, for a native subagent, makes a query."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @cached_property
    def state(self) -> State | None:
        return standing.state_of(self.session)

    @cached_property
    def _profiles(self) -> dict[str, Profile] | Refusal:
        try:
            return profiles()
        except Refusal as mistake:  # in the config; history must still be readable
            return mistake

    @property
    def driven_and_open(self) -> bool:
        return self.state is not None and not self.state.ended

    @property
    def is_native_subagent(self) -> bool:
        return standing.is_native_subagent(self.session)

    @property
    def runs_elsewhere(self) -> bool:
        return self.session.is_active and not self.driven_and_open and not self.is_native_subagent

    @property
    def next_prompt(self) -> Message | None:
        """What a starting agent is about to get. To the user it has been sent, not queued."""
        if self.state is None or self.state.phase is not Phase.STARTING:
            return None
        return next(iter(self.state.queue), None)

    @property
    def waiting(self) -> list[Message]:
        queue = self.state.queue if self.state else []
        return queue[1:] if self.next_prompt else queue

    @property
    def has_worktree(self) -> bool:
        workspace = workspace_of(self.session)
        return bool(workspace and workspace.worktree)

    @cached_property
    def why_not_cancel(self) -> str:
        if self.driven_and_open:
            return ""
        if self.is_native_subagent:
            return standing.why_not_cancel_subagent(self.session)
        return terminal.why_not_interrupt(self.session)

    @cached_property
    def why_not_drive(self) -> str:
        if isinstance(self._profiles, Refusal):
            return str(self._profiles)
        if in_demo() and self.state is None and not self.is_native_subagent:
            return "This is a sample. In the demo, only the scripted agent runs."
        return standing.why_not_drive(self.session, self._profiles)

    @cached_property
    def why_not_launch(self) -> str:
        """Beyond why_not_drive: the agent or the directory is missing."""
        if self.why_not_drive or isinstance(self._profiles, Refusal):
            return self.why_not_drive
        if self.state and self.state.pid:
            return ""
        return standing.why_not_launch(self.session, self._profiles[self.session.agent])

    @property
    def why_not_resume(self) -> str:
        """Beyond why_not_drive: another process has the session."""
        return self.why_not_drive or standing.why_not_resume(self.session)

    @property
    def suspected_writer(self) -> str:
        return standing.suspected_writer(self.session)

    @property
    def can_fork(self) -> bool:
        return not self.why_not_drive and standing.can_fork(self.session)

    @property
    def has_work_left(self) -> bool:
        """Whether a resume does anything without a further message."""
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
    def parent_holding_result(self) -> bool:
        """Whether this session's outcome waits in the queue of a parent that has ended."""
        if not (self.state and self.state.ended and self.session.parent_id):
            return False
        parent = Session.objects.filter(id=self.session.parent_id).first()
        above = standing.state_of(parent) if parent else None
        return bool(above and above.ended and self.session.id in (m.sender for m in above.queue))

    @property
    def offers_delegate(self) -> bool:
        """A completed session is opened again, to receive the subagent's result."""
        completed = self.session.status == Status.COMPLETED
        return self.driven_and_open or (completed and not self.why_not_drive)

    @property
    def why_not_delegate(self) -> str:
        if self.state and self.session.depth >= (limit := self.state.settings.max_depth):
            return f"Subagents may be nested only {counted(limit, 'level')} deep here."
        if self.driven_and_open:
            return ""
        return self.why_not_launch or self.why_not_resume or self.suspected_writer

    @cached_property
    def terminal_command(self) -> str:
        if self.why_not_drive or isinstance(self._profiles, Refusal):
            return ""
        profile = self._profiles[self.session.agent]
        return profile.terminal_command(self.session.cwd, self.session.native_id)
