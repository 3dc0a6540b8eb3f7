"""The one interface through which a terminal session is steered."""

from typing import Protocol

from sessions_app.core.errors import Conflict


class NotReady(Conflict):
    """The agent cannot take a message just now, so the message stays queued."""


class Channel(Protocol):
    """Its methods raise a Conflict that says why, having sent nothing, if they cannot work."""

    can_stop_turn: bool

    async def stop_turn(self) -> None:
        """Stop the turn, check that it has stopped, and leave the program open."""

    async def send(self, text: str) -> None:
        """Start a turn with this text. Raises NotReady while the agent is busy."""
