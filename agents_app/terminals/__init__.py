"""Seeing, answering and steering agents that run in the user's own terminals. No Django."""
