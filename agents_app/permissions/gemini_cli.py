"""Gemini CLI, which trusts folders by path, and so would never trust a new worktree."""

from collections.abc import Mapping
from pathlib import Path

from agents_app.permissions import config_files
from agents_app.permissions.findings import (
    ConfigFile,
    Location,
    markdown_with,
    risky_variables,
    settings_except,
    whole_file,
)
from agents_app.permissions.rules import AccessLevel, Launch, Overrides, Restrictions, Rules

_HARMLESS = (
    "$schema", "tools.exclude", "model.name", "context.fileName", "context.fileFiltering", "ui",
    "general.vimMode", "general.defaultApprovalMode", "general.previewFeatures", "privacy",
    "mcp.excluded", "security.disable*",
)  # fmt: skip
_TRUST_VARIABLE = "GEMINI_CLI_TRUST_WORKSPACE"
_CHANGING_TOOLS = ("run_shell_command", "ShellTool", "write_file", "replace")


class GeminiCli(Rules):
    files = (
        ConfigFile(".gemini/settings.json", settings_except(*_HARMLESS)),
        ConfigFile(".gemini/agents", markdown_with("mcp_servers", "mcpServers", "auth")),
        ConfigFile(".gemini/policies", whole_file),
        ConfigFile(".gemini/sandbox*", whole_file),
        ConfigFile(".gemini/.env", risky_variables),
        ConfigFile(".env", risky_variables),
    )

    def recorded_trust(self, location: Location, environment: Mapping[str, str]) -> bool | None:
        if environment.get("GEMINI_RESTRICTED_MODE") == "true":
            return False
        if environment.get(_TRUST_VARIABLE) in ("true", "false"):
            return environment[_TRUST_VARIABLE] == "true"
        record = environment.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        default = _user_folder(environment) / "trustedFolders.json"
        return config_files.folder_trust(Path(record or default), location.in_main_checkout)

    async def overrides(self, launch: Launch) -> Overrides:
        return Overrides(environment={_TRUST_VARIABLE: "true" if launch.trusted else "false"})

    async def restrictions(self, launch: Launch, pid: int) -> Restrictions:
        folders = (_user_folder(launch.environment), launch.location.cwd / ".gemini")
        settings = [config_files.load(folder / "settings.json") for folder in folders]
        excluded = config_files.strings_at(settings, "tools", "exclude")
        restricts = any(rule.startswith(_CHANGING_TOOLS) for rule in excluded)
        return Restrictions(
            ceiling=AccessLevel.ASK if restricts else AccessLevel.ALL, only_asks=not launch.trusted
        )


def _user_folder(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("GEMINI_CLI_HOME") or config_files.home(environment)) / ".gemini"
