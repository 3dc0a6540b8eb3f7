"""The configuration settings for driving agents."""

from typing import Literal

from pydantic import Field

from agents_app.inputs import DelegationSettings
from agents_app.worktrees.config import ProjectConfig
from sessions_app.core import config
from sessions_app.core.config import ConfigSection
from sessions_app.journal.schema import Permissions


class AgentConfig(ConfigSection):
    """An additional ACP agent, or changes to a built-in one."""

    command: list[str] | None = Field(default=None, min_length=1)
    env: dict[str, str] = {}
    label: str | None = None
    ask_mode: str | None = None
    allow_mode: str | None = None


class SubagentType(DelegationSettings, ConfigSection):
    agent: str | None = None
    description: str = ""
    instructions: str = ""
    permissions: Permissions | None = None
    mode: str | None = None
    model: str | None = None


class Limits(ConfigSection):
    working_sessions: int = Field(default=8, ge=1)
    open_children: int = Field(default=8, ge=1)
    queued_messages: int = Field(default=200, ge=1)
    max_cost_usd: float | None = Field(default=None, gt=0)  # of a tree whose root sets none
    idle_minutes: float = Field(default=15, gt=0)
    start_seconds: float = Field(default=30, gt=0)
    wait_seconds: float = Field(default=45, gt=0)  # agents give up on a tool call after 60


class RecordsConfig(ConfigSection):
    session_prefix: str = Field(default="session_", pattern=r"^[\w.-]*$")
    subagent_prefix: str = Field(default="subagent_session_", pattern=r"^[\w.-]*$")


NotificationEvent = Literal["needs_you", "failed", "finished"]


class NotificationsConfig(ConfigSection):
    events: list[NotificationEvent] = ["needs_you", "failed", "finished"]
    desktop: bool = True
    apprise: list[str] = []


class AgentsSection(ConfigSection):
    agents: dict[str, AgentConfig] = {}
    subagent_types: dict[str, SubagentType] = {}
    projects: dict[str, ProjectConfig] = {}
    limits: Limits = Field(default_factory=Limits)
    notifications: NotificationsConfig = Field(default_factory=NotificationsConfig)
    records: RecordsConfig = Field(default_factory=RecordsConfig)


def load_agents_config() -> AgentsSection:
    return config.load(AgentsSection)


def last_valid_config() -> AgentsSection:
    return config.load_last_valid(AgentsSection)
