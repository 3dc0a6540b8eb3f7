"""A task's branch and git worktree: planning it, making it, and landing its changes."""
