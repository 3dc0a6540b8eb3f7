"""The types of the events that the websocket at /api/events sends."""

from enum import StrEnum, auto


class EventType(StrEnum):
    SESSION_STARTED = auto()
    SESSION_UPDATED = auto()
    SESSION_SWITCHED = auto()
    SESSION_PAUSED = auto()
    SESSION_RESUMED = auto()
    SESSION_COMPLETED = auto()
    SESSION_ABORTED = auto()
    SESSION_DELETED = auto()
    USER_MESSAGE_TO_SESSION = auto()
    SUBAGENT_MESSAGE_TO_USER = auto()
    PERMISSION_REQUESTED = auto()
    RESET = auto()  # the client's cursor is too old or unknown
