"""Judging a session's work: its diff, comments on it, and the project's check."""
