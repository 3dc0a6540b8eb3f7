"""Codex, whose adapter marks every project as trusted and runs a hidden thread for titles."""

import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from agents_app.permissions import codex_relay, config_files
from agents_app.permissions.findings import ConfigFile, Location, settings_except, whole_file
from agents_app.permissions.rules import Launch, Overrides, Rules
from agents_app.process.agent_process import AgentFailure
from sessions_app.core.entries import Json
from sessions_app.journal.delegation import SERVER_NAME

_HARMLESS = (
    "model", "model_reasoning_*", "model_verbosity", "model_context_window", "review_model",
    "model_auto_compact_token_limit", "personality", "project_doc_*", "developer_instructions",
    "tui", "name", "description", "nickname_candidates",
)  # fmt: skip
_SET_BY_MODE = ("sandbox_mode", "approval_policy")  # the session's mode replaces these
_LEVELS = {"trusted": True, "untrusted": False}


class Codex(Rules):
    files = (
        ConfigFile(".codex/config.toml", settings_except(*_HARMLESS, *_SET_BY_MODE, toml=True)),
        ConfigFile(".codex/agents", settings_except(*_HARMLESS, toml=True)),
        ConfigFile(".codex/hooks.json", settings_except()),
        ConfigFile(".codex/rules", whole_file),
    )

    def recorded_trust(self, location: Location, environment: Mapping[str, str]) -> bool | None:
        projects = _user_config(environment).get("projects")
        for each in (location.cwd, location.in_main_checkout, location.top, location.repository):
            level = str(config_files.lookup(projects, str(each), "trust_level"))
            if level in _LEVELS:
                return _LEVELS[level]
        return None

    async def overrides(self, launch: Launch) -> Overrides:
        """Have the adapter start Codex through `codex_relay`."""
        trust = "trusted" if launch.trusted else "untrusted"
        relay = [sys.executable, "-I", "-S", codex_relay.__file__, trust, _real_codex(launch)]
        script = launch.scratch / "codex"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(relay)} "$@"\n')
        script.chmod(0o700)
        environment = {"CODEX_PATH": str(script)}
        # After `connect`, the adapter would drop this session's MCP server for the one of that
        # name in the config, which the first turn does not wait for. Codex merges the two
        # entries, so both must be of the stdio kind.
        servers = _user_config(launch.environment).get("mcp_servers")
        is_connected = bool(config_files.lookup(servers, SERVER_NAME, "command"))
        if is_connected:
            environment["DISABLE_MCP_CONFIG_FILTERING"] = "true"
        return Overrides(environment=environment, tools_over_stdio=is_connected)


def _user_config(environment: Mapping[str, str]) -> Json:
    folder = Path(environment.get("CODEX_HOME") or config_files.home(environment) / ".codex")
    return config_files.load(folder / "config.toml")


def _real_codex(launch: Launch) -> str:
    """The program that the adapter would start: the user's choice, or its own dependency."""
    chosen = launch.environment.get("CODEX_PATH")
    if not chosen:
        for folder in Path(launch.command[0]).resolve().parents:
            bundled = folder / "node_modules/@openai/codex/bin/codex.js"
            if bundled.is_file():
                return str(bundled)
    if found := shutil.which(chosen or "codex", path=launch.environment.get("PATH")):
        return found
    raise AgentFailure(f"Codex cannot be started: `{chosen or 'codex'}` is not on PATH.")
