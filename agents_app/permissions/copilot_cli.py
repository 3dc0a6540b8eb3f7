"""Copilot CLI, which can allow everything by a variable, and remembers that in a session."""

from collections.abc import Mapping
from pathlib import Path

from agents_app.permissions import config_files
from agents_app.permissions.findings import ConfigFile, Location, whole_file
from agents_app.permissions.rules import AccessLevel, Launch, Overrides, Rules
from agents_app.permissions.untrusted import require_absent

_ALWAYS_LOADED = (ConfigFile(".github/hooks", whole_file),)


class CopilotCli(Rules):
    """It loads a repository's other settings only if its own record trusts the repository."""

    files = _ALWAYS_LOADED

    def recorded_trust(self, location: Location, environment: Mapping[str, str]) -> bool | None:
        folder = Path(
            environment.get("COPILOT_HOME") or config_files.home(environment) / ".copilot"
        )
        records = [config_files.load(folder / name) for name in ("config.json", "settings.json")]
        trusted = [
            Path(each).resolve()
            for name in ("trustedFolders", "trusted_folders")
            for each in config_files.strings_at(records, name)
        ]
        return any(map(location.in_main_checkout.is_relative_to, trusted)) or None

    async def overrides(self, launch: Launch) -> Overrides:
        if not launch.trusted:
            await require_absent(_ALWAYS_LOADED, launch, "Copilot CLI")
        # Under "allow" too, since "true" would also trust the repository.
        environment = dict.fromkeys(("COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL"), "false")
        must_ask = launch.access_level < AccessLevel.ALL
        return Overrides(
            environment=environment, turn_options={"allow_all": "off"} if must_ask else {}
        )
