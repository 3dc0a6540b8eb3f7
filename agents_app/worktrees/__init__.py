"""A task's branch and git worktree: planning it, making it, and landing its changes."""

from agents_app.worktrees.config import ProjectConfig
from agents_app.worktrees.planning import Workspace, plan
from agents_app.worktrees.preparing import prepare

__all__ = ["ProjectConfig", "Workspace", "plan", "prepare"]
