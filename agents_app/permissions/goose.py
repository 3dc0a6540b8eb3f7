"""goose, which has no notion of trust, and whose subagents never ask."""

import asyncio
import re
from collections.abc import Mapping
from pathlib import Path

from agents_app.acp.tool_calls import AcpToolCall
from agents_app.permissions import config_files
from agents_app.permissions.findings import ConfigFile, whole_file
from agents_app.permissions.rules import AccessLevel, Launch, Overrides, Restrictions, Rules
from agents_app.permissions.untrusted import require_absent
from agents_app.process.agent_process import AgentFailure

_STARTS_AGENTS = re.compile(r"(summon__)?delegate|orchestrator__\w+|\w*manage_schedule")


class Goose(Rules):
    files = (ConfigFile(".agents/plugins", whole_file),)

    async def overrides(self, launch: Launch) -> Overrides:
        if not launch.trusted:
            await require_absent(self.files, launch, "goose")
        allowed = await asyncio.to_thread(_listed_tools, launch.environment, "always_allow")
        unasked = next(filter(_STARTS_AGENTS.fullmatch, allowed), None)
        if unasked and launch.access_level < AccessLevel.ALL:
            raise AgentFailure(
                f"goose always allows its tool {unasked}, which starts agents that never ask. "
                f"Remove that from {_rules_file(launch.environment)}, or allow everything."
            )
        return Overrides(environment={"GOOSE_MODE": "approve"})

    async def restrictions(self, launch: Launch, pid: int) -> Restrictions:
        denied = await asyncio.to_thread(_listed_tools, launch.environment, "never_allow")
        return Restrictions(ceiling=AccessLevel.ASK if denied else AccessLevel.ALL)

    def refusal(self, call: AcpToolCall) -> str:
        name = config_files.lookup(call.meta, "goose", "toolCall", "toolName") or call.title
        if not _STARTS_AGENTS.fullmatch(str(name)):
            return ""
        return "goose's own subagents never ask, so they start only if everything is allowed."


def _rules_file(environment: Mapping[str, str]) -> Path:
    if root := environment.get("GOOSE_PATH_ROOT"):
        return Path(root, "config/permission.yaml")
    settings = environment.get("XDG_CONFIG_HOME") or config_files.home(environment) / ".config"
    return Path(settings, "goose/permission.yaml")


def _listed_tools(environment: Mapping[str, str], name: str) -> list[str]:
    """The words from this key to the next, in either of YAML's ways to write a list."""
    rules = config_files.read_text(_rules_file(environment))
    lists = re.findall(rf"\b{name}\W?:(.*?)(?=\w+\W?:|\Z)", rules, re.DOTALL)
    return re.findall(r"\w+", " ".join(lists))
