"""What the runtime may ask about the agents' own transcripts.

The index answers these questions. It may be slow, locked or broken, so the runtime treats every
answer as optional and never waits long for one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from sessions_app.journal.state import TextSegment

ANSWER_SECONDS = 3  # the longest that a turn waits for the index


class Destination(NamedTuple):
    """Where an entry goes that the agent's store lacks."""

    session_id: str  # of a native subagent; empty for the driven session itself
    position: int


@dataclass(frozen=True)
class TranscriptCheck:
    has_store: bool  # the agent's own transcript of the session has been found
    missing: dict[str, Destination] = field(default_factory=dict)  # by segment id
    position: int = 0  # a missing segment can only appear here or later
    final_error: str = ""  # the error that the latest turn ends with, if any


class Recap(NamedTuple):
    """What a session has said so far, for an agent that cannot reload it."""

    text: str
    has_stored_work: bool  # the agent's own store holds a reply or a tool call


class TranscriptIndex(Protocol):
    """Each method may raise Unavailable, or never return."""

    async def check(
        self, session_id: str, segments: Sequence[TextSegment], position: int, turn_started_at: int
    ) -> TranscriptCheck:
        """Read the agent's store to its end, and look for the segments from `position` on."""

    async def recap(self, session_id: str) -> Recap: ...
