"""A task's branch and git worktree: planning, creating, reviewing, merging and removing them."""
