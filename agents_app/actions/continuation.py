"""Continue a session's work with another agent."""

import asyncio
import os

from agents_app.actions import brief, index_client, lineage, messages, service, start
from agents_app.actions.workspaces import workspace_of
from agents_app.inputs import ContinueInput
from agents_app.runtime.supervisor import supervisor
from agents_app.worktrees.planning import Workspace, plan
from sessions_app.core.errors import Conflict, TooLarge
from sessions_app.core.status import Reason
from sessions_app.journal.schema import Phase
from sessions_app.models import Session

_lock = asyncio.Lock()  # so that two requests cannot both take one worktree


@service.action
async def continue_session(session: Session, request: ContinueInput) -> str:
    """Everything is checked before the old session is stopped."""
    agent = start.installed_profile(request.agent)
    session = await index_client.refreshed(session)
    workspace = await asyncio.to_thread(_workspace, session, request.cwd)
    message = messages.compose(request.text.strip() or brief.DEFAULT_INSTRUCTION, ())
    message.context = await index_client.read_slowly(lambda: _brief(session, request))
    async with _lock:
        if workspace.worktree and (reason := lineage.why_worktree_is_taken(session)):
            raise Conflict(reason)
        runner = await supervisor.load(session.id)
        if runner and workspace.cwd == session.cwd and not runner.state.ended:
            is_idle = runner.state.phase is Phase.IDLE
            if not is_idle or runner.open_children():
                await runner.abort(Reason.CANCELLED, f"Stopped, to continue with {agent.label}.")
            elif workspace.worktree:
                await runner.complete(f"Continued with {agent.label}")
        return start.start_successor(session, agent, workspace, request.permissions, message).id


def _workspace(session: Session, cwd: str | None) -> Workspace:
    own = workspace_of(session)
    if own and own.worktree and (not cwd or os.path.normpath(cwd) == own.cwd):
        return own
    # Unlike Path.is_dir, this takes any text that a transcript may hold.
    if not cwd and not os.path.isdir(os.path.expanduser(session.cwd)):  # noqa: PTH111, PTH112
        raise Conflict(
            f"The session's directory {session.cwd} is not on this machine. Choose one, as `cwd`."
        )
    return plan(cwd or session.cwd, "", "", worktree=False)


def _brief(session: Session, request: ContinueInput) -> str:
    if request.brief is None:
        return brief.build(session, brief.size_for(request.agent))
    limit, size = brief.context_limit(request.agent), len(request.brief.encode())
    if limit and size > limit * brief.BYTES_PER_TOKEN:
        raise TooLarge(
            f"The brief has about {size // brief.BYTES_PER_TOKEN:,} tokens, and that agent's "
            f"context holds {limit:,}. Shorten it."
        )
    return request.brief
