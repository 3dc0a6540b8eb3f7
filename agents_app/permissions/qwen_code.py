"""Qwen Code, which trusts every folder by default and lets its subagents ask less than it does."""

import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from agents_app.permissions import config_files, qwen_hook
from agents_app.permissions.findings import (
    ConfigFile,
    Location,
    markdown_with,
    risky_variables,
    settings_except,
)
from agents_app.permissions.rules import AccessLevel, Launch, Overrides, Restrictions, Rules
from sessions_app.core.entries import Json

_HARMLESS = (
    "$schema", "$version", "permissions.deny", "permissions.ask", "tools.exclude", "tools.disabled",
    "tools.approvalMode", "model.name", "context.fileName", "context.fileFiltering", "ui.theme",
    "ui.hide*", "general.language", "general.outputLanguage", "general.vimMode", "privacy",
    "mcp.excluded",
)  # fmt: skip
_SYSTEM_FOLDER = (
    "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
)
_SWITCHES_THAT_DISABLE_HOOKS = ("QWEN_CODE_SAFE_MODE", "QWEN_CODE_SIMPLE")


class QwenCode(Rules):
    files = (
        ConfigFile(".qwen/settings.json", settings_except(*_HARMLESS)),
        ConfigFile(".mcp.json", settings_except("$schema")),
        ConfigFile(".lsp.json", settings_except()),
        ConfigFile(".qwen/agents", markdown_with("hooks", "mcpServers", "executor")),
        ConfigFile(".qwen/skills/*/SKILL.md", markdown_with("hooks", "allowedTools")),
        ConfigFile(".qwen/.env", risky_variables),
        ConfigFile(".env", risky_variables),
    )

    def recorded_trust(self, location: Location, environment: Mapping[str, str]) -> bool | None:
        record = environment.get("QWEN_CODE_TRUSTED_FOLDERS_PATH")
        default = _user_folder(environment) / "trustedFolders.json"
        return config_files.folder_trust(Path(record or default), location.in_main_checkout)

    async def overrides(self, launch: Launch) -> Overrides:
        """Pass a copy of the system settings, which outrank all others, and a trust record."""
        system, defaults = _system_files(launch.environment)
        settings = config_files.load(system)
        settings.setdefault("security", {})["folderTrust"] = {"enabled": True}
        denied = _denied(launch)  # the project's restrictions hold even if it is not trusted
        if launch.access_level <= AccessLevel.ASK and _has_hooks_disabled(launch):
            denied.append("Agent")  # nothing could make a subagent ask
        elif launch.access_level <= AccessLevel.ASK:
            command = shlex.join([sys.executable, "-I", "-S", qwen_hook.__file__])
            hook = {"matcher": "*", "hooks": [{"type": "command", "command": command}]}
            settings.setdefault("hooks", {}).setdefault("PreToolUse", []).append(hook)
        settings.setdefault("permissions", {})["deny"] = denied
        record = {str(launch.location.top): "TRUST_FOLDER" if launch.trusted else "DO_NOT_TRUST"}
        (launch.scratch / "settings.json").write_text(json.dumps(settings))
        (launch.scratch / "trustedFolders.json").write_text(json.dumps(record))
        return Overrides(
            environment={
                "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(launch.scratch / "settings.json"),
                "QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(defaults),
                "QWEN_CODE_TRUSTED_FOLDERS_PATH": str(launch.scratch / "trustedFolders.json"),
                # A .env file does not replace a variable that is set.
                **{
                    name: launch.environment.get(name, "0") for name in _SWITCHES_THAT_DISABLE_HOOKS
                },
            }
        )

    async def restrictions(self, launch: Launch, pid: int) -> Restrictions:
        words = ("bash", "shell", "edit", "write")
        tools = [rule.partition("(")[0].lower() for rule in _denied(launch)]
        restricts = any(word in tool for tool in tools for word in words)
        return Restrictions(
            ceiling=AccessLevel.ASK if restricts else AccessLevel.ALL, only_asks=not launch.trusted
        )


def _denied(launch: Launch) -> list[str]:
    settings = _all_settings(launch)
    keys = (("permissions", "deny"), ("tools", "exclude"), ("tools", "disabled"))
    return [rule for key in keys for rule in config_files.strings_at(settings, *key)]


def _has_hooks_disabled(launch: Launch) -> bool:
    switches = (launch.environment.get(name, "").lower() for name in _SWITCHES_THAT_DISABLE_HOOKS)
    return (
        any(value not in ("", "0", "false") for value in switches)
        or not {"--bare", "--safe-mode"}.isdisjoint(launch.command)
        or any(
            each.get("disableAllHooks") or config_files.lookup(each, "tools", "executionSandbox")
            for each in _all_settings(launch)
        )
    )


def _all_settings(launch: Launch) -> list[Json]:
    folders = (_user_folder(launch.environment), launch.location.cwd / ".qwen")
    files = [*_system_files(launch.environment), *(each / "settings.json" for each in folders)]
    return [config_files.load(file) for file in files]


def _system_files(environment: Mapping[str, str]) -> tuple[Path, Path]:
    chosen = environment.get("QWEN_CODE_SYSTEM_SETTINGS_PATH")
    settings = Path(chosen or f"{_SYSTEM_FOLDER}/settings.json")
    defaults = environment.get("QWEN_CODE_SYSTEM_DEFAULTS_PATH")
    return settings, Path(defaults or settings.with_name("system-defaults.json"))


def _user_folder(environment: Mapping[str, str]) -> Path:
    return Path(
        environment.get("QWEN_HOME") or config_files.home(environment) / ".qwen"
    ).expanduser()
