"""Finds the workspace and worktree of an indexed session."""

from pathlib import Path

import msgspec

from agents_app.worktrees.planning import Workspace, Worktree
from sessions_app.core.errors import Conflict
from sessions_app.core.git import branch_tip
from sessions_app.core.status import OPEN_STATUSES
from sessions_app.models import Session
from sessions_app.queries import session_with_id, subtree


def workspace_of(session: Session) -> Workspace | None:
    return msgspec.convert(session.driven["workspace"], Workspace) if session.driven else None


def worktree_of(session: Session) -> Worktree:
    workspace = workspace_of(session)
    worktree = workspace.own_worktree() if workspace else None
    if worktree is None:
        raise Conflict("This session has no worktree of its own.")
    return worktree


def owner_of(session: Session) -> Session:
    """The task that the session's worktree was made for: a child may work in its parent's."""
    top = worktree_of(session).top
    while parent := session_with_id(session.parent_id):
        workspace = workspace_of(parent)
        if workspace is None or workspace.worktree != str(top):
            break
        session = parent
    return session


def remaining_worktrees(session: Session) -> list[tuple[Session, Worktree]]:
    """The tasks of a subtree whose own worktree or branch has not been cleaned up."""
    found = []
    for each in subtree(session):
        workspace = workspace_of(each)
        worktree = workspace and workspace.own_worktree()
        if not worktree or owner_of(each) != each:
            continue
        if worktree.exists() or branch_tip(worktree.repository, worktree.branch):
            found.append((each, worktree))
    return found


def why_in_use(worktree: Worktree) -> str:
    for session in Session.objects.listed().filter(status__in=OPEN_STATUSES):
        if Path(session.cwd).is_relative_to(worktree.top):
            return f"“{session.title}” is still open in this worktree. Complete or cancel it first."
    return ""
