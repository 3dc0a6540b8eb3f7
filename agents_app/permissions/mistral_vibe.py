"""Mistral Vibe, which trusts folders by path and cannot be told to trust one for a session."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from agents_app.acp.tool_calls import AcpToolCall
from agents_app.permissions import config_files
from agents_app.permissions.findings import Location
from agents_app.permissions.rules import AccessLevel, Launch, Overrides, Restrictions, Rules
from agents_app.process.agent_process import AgentFailure
from sessions_app.core.entries import Json
from sessions_app.readers.fields import mapping

_PROJECT_SETTINGS = ".vibe/config.toml"


class MistralVibe(Rules):
    def recorded_trust(self, location: Location, environment: Mapping[str, str]) -> bool | None:
        """Vibe alone decides, so there is nothing to ask the user."""
        folders = location.folders(config_files.home(environment))
        has_settings = any((folder / ".vibe").exists() for folder in folders)
        return _is_trusted(location.cwd, environment) or not has_settings

    async def overrides(self, launch: Launch) -> Overrides:
        await asyncio.to_thread(_require_the_projects_rules, launch)
        if launch.access_level < AccessLevel.ALL:
            await asyncio.to_thread(_require_built_in_modes, launch)
        return Overrides(environment={"VIBE_BYPASS_TOOL_PERMISSIONS": "false"})

    async def restrictions(self, launch: Launch, pid: int) -> Restrictions:
        denies = any(map(_denies, await asyncio.to_thread(_loaded_settings, launch)))
        return Restrictions(ceiling=AccessLevel.ASK if denies else AccessLevel.ALL)

    def refusal(self, call: AcpToolCall) -> str:
        if "title" in call.fields:
            return ""
        return "Mistral Vibe does not say what its subagent asks for, so the request was rejected."


def _user_folder(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("VIBE_HOME") or config_files.home(environment) / ".vibe")


def _is_trusted(directory: Path, environment: Mapping[str, str]) -> bool:
    """The decision for the nearest enclosing folder counts."""
    record = [config_files.load(_user_folder(environment) / "trusted_folders.toml")]
    decisions = dict.fromkeys(config_files.strings_at(record, "untrusted"), False)
    decisions |= dict.fromkeys(config_files.strings_at(record, "trusted"), True)
    folders = map(str, (directory, *directory.parents))
    return next((decisions[folder] for folder in folders if folder in decisions), False)


def _settings_folders(launch: Launch) -> list[Path]:
    projects = launch.location.folders(config_files.home(launch.environment))
    loaded = [folder / ".vibe" for folder in projects if launch.trusted]
    return [_user_folder(launch.environment), *loaded]


def _loaded_settings(launch: Launch) -> list[Json]:
    return [config_files.load(folder / "config.toml") for folder in _settings_folders(launch)]


def _denies(settings: Json) -> bool:
    tools = map(mapping, mapping(settings.get("tools")).values())
    has_rule = any(tool.get("permission") == "never" or tool.get("denylist") for tool in tools)
    return has_rule or bool(settings.get("disabled_tools") or settings.get("enabled_tools"))


def _require_the_projects_rules(launch: Launch) -> None:
    """In a worktree Vibe would go without the deny rules that it keeps in the main checkout."""
    location = launch.location
    if launch.trusted or not _is_trusted(location.in_main_checkout, launch.environment):
        return
    for folder in location.folders(config_files.home(launch.environment)):
        if _denies(config_files.load(folder / _PROJECT_SETTINGS)):
            raise AgentFailure(
                f"Mistral Vibe does not trust this worktree, and would ignore the deny rules in "
                f"{_PROJECT_SETTINGS}. Run the task in place, or add {location.top.parent} to "
                "its trusted_folders.toml."
            )


def _require_built_in_modes(launch: Launch) -> None:
    """A file with a mode's name replaces that mode, and outranks the environment."""
    named = config_files.strings_at(_loaded_settings(launch), "agent_paths")
    folders = [launch.location.cwd / Path(each).expanduser() for each in named]
    for folder in (*folders, *(each / "agents" for each in _settings_folders(launch))):
        for path in (folder / "ask.toml", folder / "accept-edits.toml"):
            if config_files.load(path).get("bypass_tool_permissions"):
                raise AgentFailure(
                    f"{path} lets Mistral Vibe act without asking. Change it, or allow everything."
                )
