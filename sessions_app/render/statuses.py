"""The word, shape and colour that show a session's status."""

from typing import NamedTuple

from sessions_app.core.status import Activity, Reason, Status


class StatusStyle(NamedTuple):
    word: str
    icon: str
    tone: str


_STYLES: dict[tuple[str, str | None], StatusStyle] = {
    (Status.ACTIVE, None): StatusStyle("Running", "working", "working"),
    (Status.ACTIVE, Activity.QUEUED): StatusStyle("Queued", "clock", "quiet"),
    (Status.ACTIVE, Activity.STARTING): StatusStyle("Starting", "working", "working"),
    (Status.ACTIVE, Activity.NEEDS_YOU): StatusStyle("Needs you", "attention", "attention"),
    (Status.ACTIVE, Activity.IDLE): StatusStyle("Idle", "idle", "quiet"),
    (Status.PAUSED, None): StatusStyle("Paused", "pause", "quiet"),
    (Status.PAUSED, Reason.MAX_COST): StatusStyle("Cost limit", "pause", "failed"),
    (Status.PAUSED, Reason.OFFLINE): StatusStyle("Offline", "pause", "quiet"),
    (Status.COMPLETED, None): StatusStyle("Completed", "check", "done"),
    (Status.ABORTED, None): StatusStyle("Aborted", "stop", "quiet"),
    (Status.ABORTED, Reason.CANCELLED): StatusStyle("Cancelled", "stop", "quiet"),
    (Status.ABORTED, Reason.INTERRUPTED): StatusStyle("Interrupted", "stop", "quiet"),
    (Status.ABORTED, Reason.ERROR): StatusStyle("Failed", "cross", "failed"),
    (Status.ABORTED, Reason.MAX_TURNS): StatusStyle("Turn limit", "cross", "failed"),
    (Status.ABORTED, Reason.MAX_TIME): StatusStyle("Time limit", "cross", "failed"),
}


def status_style(status: str, detail: str | None) -> StatusStyle:
    """The detail is the session's activity or its reason."""
    return _STYLES.get((status, detail)) or _STYLES[status, None]
