"""Kilo Code, a fork of OpenCode that reads its own files and variables as well as OpenCode's."""

from dataclasses import replace

from agents_app.permissions.opencode import OpenCode
from agents_app.permissions.rules import Launch, Overrides
from sessions_app.core.entries import Json

_FOLDERS = (".kilo", ".kilocode", ".opencode")
_PLANS = "plans/*.md"


class Kilo(OpenCode):
    label = "Kilo Code"
    variable_prefix = "KILO"
    settings_files = tuple(
        f"{folder}{name}.json*"
        for folder in ("", *(f"{each}/" for each in _FOLDERS))
        for name in ("kilo", "opencode")
    )
    plugin_files = tuple(f"{folder}/plugin*" for folder in _FOLDERS)
    other_code = tuple(f"{folder}/{name}" for folder in _FOLDERS for name in ("tool*", "mcp.json"))

    def acts_unasked(self, agent: Json) -> bool:
        """Its plan mode may always write plans: no setting comes after that rule."""
        is_plan_mode = (agent["name"], agent["mode"]) == ("plan", "primary")
        rules = [
            rule
            for rule in agent["permission"]
            if not (
                is_plan_mode and rule["permission"] == "edit" and rule["pattern"].endswith(_PLANS)
            )
        ]
        return super().acts_unasked(agent | {"permission": rules})

    async def overrides(self, launch: Launch) -> Overrides:
        assert launch.server
        given = launch.server.environment.items()
        login = {name.replace("OPENCODE", self.variable_prefix): value for name, value in given}
        inherited = await super().overrides(
            replace(launch, environment={**launch.environment, **login})
        )
        return Overrides(environment={**inherited.environment, **login})
