"""What Sessionyard needs to know about one agent's own permission system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from agents_app.acp.opencode_server import OpenCodeServer
from agents_app.acp.tool_calls import AcpToolCall
from agents_app.permissions.findings import ConfigFile, Location
from sessions_app.core.entries import Json


class AccessLevel(IntEnum):
    """How much an agent may do without asking. A child's never exceeds its parent's."""

    READ = 0
    ASK = 1
    EDIT = 2
    ALL = 3


@dataclass(frozen=True, kw_only=True)
class Launch:
    """An agent process that is about to start."""

    command: Sequence[str]
    environment: Mapping[str, str]
    location: Location
    access_level: AccessLevel
    trusted: bool  # whether it may load the repository's configuration
    scratch: Path  # a private folder that lasts as long as the process
    server: OpenCodeServer | None = None


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """What is added to a launch. Nothing is written to the agent's own settings."""

    environment: Mapping[str, str] = field(default_factory=dict)
    session_meta: Json = field(default_factory=dict)  # `_meta` of requests that open a session
    # ACP config options, set before every turn: a resume or a slash command may have changed them.
    turn_options: Mapping[str, str] = field(default_factory=dict)
    tools_over_stdio: bool = False


@dataclass(frozen=True, kw_only=True)
class Restrictions:
    """What the user's own rules deny the running agent.

    Deny rules cannot be translated for another agent, so they lower the ceiling on what a child
    may do without asking.
    """

    ceiling: AccessLevel = AccessLevel.ALL
    mode_ceilings: Mapping[str, AccessLevel] = field(default_factory=dict)
    default_mode: str = ""  # the user's choice, where modes carry rules
    only_asks: bool = False  # the agent refuses its more permissive modes


class Rules:
    """The defaults suit an agent about which nothing is known."""

    files: Sequence[ConfigFile] = ()

    def recorded_trust(self, location: Location, environment: Mapping[str, str]) -> bool | None:
        """The user's decision in the agent's own trust record, or None if it has none."""
        return None

    async def overrides(self, launch: Launch) -> Overrides:
        return Overrides()

    async def restrictions(self, launch: Launch, pid: int) -> Restrictions:
        """Called once the process runs, before it opens the session."""
        return Restrictions()

    def refusal(self, call: AcpToolCall) -> str:
        """Why this request is rejected, unless everything is allowed. Empty to ask the user."""
        return ""
