"""The word, shape and colour that show a session's status."""

from typing import NamedTuple


class Look(NamedTuple):
    word: str
    icon: str
    tone: str


_LOOKS = {
    ("active", None): Look("Running", "working", "working"),
    ("active", "queued"): Look("Queued", "clock", "quiet"),
    ("active", "starting"): Look("Starting", "working", "working"),
    ("active", "needs_you"): Look("Needs you", "attention", "attention"),
    ("active", "idle"): Look("Idle", "idle", "quiet"),
    ("paused", None): Look("Paused", "pause", "quiet"),
    ("completed", None): Look("Completed", "check", "done"),
    ("aborted", None): Look("Aborted", "stop", "quiet"),
    ("aborted", "cancelled"): Look("Cancelled", "stop", "quiet"),
    ("aborted", "interrupted"): Look("Interrupted", "stop", "quiet"),
    ("aborted", "error"): Look("Failed", "cross", "failed"),
    ("aborted", "max_turns"): Look("Turn limit", "cross", "failed"),
    ("aborted", "max_time"): Look("Time limit", "cross", "failed"),
}


def look(status: str, detail: str | None) -> Look:
    """The detail is the session's activity or its reason."""
    return _LOOKS.get((status, detail)) or _LOOKS[status, None]
