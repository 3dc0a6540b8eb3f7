"""Background work that follows the index: cost limits, and the state of tasks' worktrees."""
