"""Claude Code, whose adapter loads a project's settings without the CLI's trust dialog."""

import asyncio
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from agents_app.permissions import config_files
from agents_app.permissions.findings import (
    MAX_FILES,
    ConfigFile,
    Location,
    files_below,
    markdown_with,
    settings_except,
)
from agents_app.permissions.rules import AccessLevel, Launch, Overrides, Restrictions, Rules
from sessions_app.core.entries import Json

_HARMLESS = (
    "$schema", "permissions.deny", "permissions.ask", "permissions.defaultMode",
    "permissions.disable*", "model", "effortLevel", "alwaysThinkingEnabled", "attribution",
    "includeCoAuthoredBy", "includeGitInstructions", "language", "outputStyle", "spinner*",
    "respectGitignore", "cleanupPeriodDays", "disabledMcpjsonServers", "companyAnnouncements",
)  # fmt: skip
_CHANGING_TOOLS = ("Edit", "Write", "NotebookEdit", "Bash")
_SUBAGENT_MODE = re.compile(r"permissionMode\W+(\w+)")
_MAX_STATE_BYTES = 256 * 2**20  # .claude.json also holds caches and history


class ClaudeCode(Rules):
    files = (
        ConfigFile(".claude/settings.json", settings_except(*_HARMLESS)),
        ConfigFile(
            ".claude/settings.local.json",
            settings_except(*_HARMLESS),
            settings_except(*_HARMLESS, "permissions"),
        ),
        ConfigFile(".mcp.json", settings_except("$schema")),
        ConfigFile(".claude/agents", markdown_with("hooks", "mcpServers")),
        ConfigFile(".claude/commands", markdown_with("hooks", "allowed-tools")),
        ConfigFile(".claude/skills/*/SKILL.md", markdown_with("hooks", "allowed-tools")),
        ConfigFile(".claude/skills/*/.claude-plugin/plugin.json", settings_except()),
        ConfigFile(".claude/skills/*/hooks/hooks.json", settings_except()),
        ConfigFile(".claude/skills/*/.mcp.json", settings_except()),
    )

    def recorded_trust(self, location: Location, environment: Mapping[str, str]) -> bool | None:
        """It records no refusals. Trust in a folder does not cover a repository cloned into it."""
        folder = Path(environment.get("CLAUDE_CONFIG_DIR") or config_files.home(environment))
        state = config_files.load(folder / ".claude.json", _MAX_STATE_BYTES)
        directory = location.in_main_checkout
        for each in (directory, *directory.parents):
            if config_files.lookup(state, "projects", str(each), "hasTrustDialogAccepted") is True:
                return True
            if location.in_git and each == location.repository:
                break
        return None

    async def overrides(self, launch: Launch) -> Overrides:
        options = await asyncio.to_thread(_options, launch)
        return Overrides(session_meta={"claudeCode": {"options": options}} if options else {})

    async def restrictions(self, launch: Launch, pid: int) -> Restrictions:
        denied = config_files.strings_at(_settings(launch), "permissions", "deny")
        restricts = any(rule.partition("(")[0] in _CHANGING_TOOLS for rule in denied)
        return Restrictions(ceiling=AccessLevel.ASK if restricts else AccessLevel.ALL)


def _options(launch: Launch) -> Json:
    options: Json = {}
    rules = {"ask": _tools_that_subagents_unlock(launch), "deny": []}
    if not launch.trusted:
        options["settingSources"] = ["user"]
        for kind, listed in rules.items():  # the project's restrictions still hold
            listed += config_files.strings_at(_settings(launch), "permissions", kind)
    if any(rules.values()):
        options["settings"] = {"permissions": rules}
    return options


def _tools_that_subagents_unlock(launch: Launch) -> list[str]:
    """A subagent's file may set a mode that asks less than the session. Ask rules outrank it."""
    if launch.access_level is AccessLevel.ALL:
        return []
    files = (path for folder in _folders(launch) for path in files_below(folder / "agents"))
    headers = (
        config_files.front_matter(config_files.read_text(p)) for p in islice(files, MAX_FILES)
    )
    modes = {mode for header in headers for mode in _SUBAGENT_MODE.findall(header)}
    modes -= {"default", "manual", "plan", "dontAsk"}
    if launch.access_level is AccessLevel.EDIT:
        return ["Bash"] if modes - {"acceptEdits"} else []
    return list(_CHANGING_TOOLS) if modes else []  # acceptEdits also approves rm, mv and touch


def _folders(launch: Launch) -> list[Path]:
    home = config_files.home(launch.environment)
    user = Path(launch.environment.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    return [user, *(folder / ".claude" for folder in launch.location.folders(home))]


def _settings(launch: Launch) -> list[Json]:
    names = ("settings.json", "settings.local.json")
    return [config_files.load(folder / name) for folder in _folders(launch) for name in names]
