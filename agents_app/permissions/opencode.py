"""OpenCode, which allows everything by default and has no notion of trust.

Each of its agents (modes and subagents alike) has a list of rules, merged from many files, of
which the last that matches wins. OpenCode itself is asked for those lists.
"""

import json
from fnmatch import fnmatchcase

from agents_app.background import run_shielded
from agents_app.permissions import config_files
from agents_app.permissions.findings import ConfigFile, settings_except, whole_file
from agents_app.permissions.rules import AccessLevel, Launch, Overrides, Restrictions, Rules
from agents_app.permissions.untrusted import require_absent
from agents_app.process.agent_process import AgentFailure, AgentProcess
from sessions_app.core.entries import Json

# Permissions are harmless here, since they are resolved and tightened below.
_HARMLESS = (
    "$schema", "permission", "tools", "agent", "mode", "default_agent", "subagent_depth", "model",
    "small_model", "instructions", "theme", "keybinds", "tui", "autoupdate", "compaction",
    "watcher", "snapshot", "username", "logLevel", "enabled_providers", "disabled_providers",
)  # fmt: skip
# Merging keeps an existing key in its place. These spellings match the same tools, but are new
# keys, so their rules come last.
_APPENDED_KEYS = {"edit": "edi?", "bash": "bas?"}


class OpenCode(Rules):
    label = "OpenCode"
    variable_prefix = "OPENCODE"
    settings_files: tuple[str, ...] = ("opencode.json*", ".opencode/opencode.json*")
    plugin_files: tuple[str, ...] = (".opencode/plugin*",)
    other_code: tuple[str, ...] = (".opencode/tool*",)

    def __init__(self) -> None:
        self.files = (
            *(ConfigFile(each, settings_except(*_HARMLESS)) for each in self.settings_files),
            *(ConfigFile(each, whole_file) for each in (*self.plugin_files, *self.other_code)),
        )

    async def overrides(self, launch: Launch) -> Overrides:
        environment, inline_config = {}, f"{self.variable_prefix}_CONFIG_CONTENT"
        if not launch.trusted:
            unavoidable = (
                *(ConfigFile(each, _plugin_settings) for each in self.settings_files),
                *(ConfigFile(each, whole_file) for each in self.plugin_files),
            )
            # It has a second plugin loader, which reads the project whatever it is told.
            await require_absent(unavoidable, launch, self.label)
            environment[f"{self.variable_prefix}_DISABLE_PROJECT_CONFIG"] = "1"
        if launch.access_level < AccessLevel.ALL:
            config = config_files.parse(launch.environment.get(inline_config, ""))
            if config is None:
                raise AgentFailure(f"{inline_config} is not a JSON object")
            agents = await _resolve_agents(launch, environment)
            environment[inline_config] = json.dumps(with_asking_rules(config, agents))
        return Overrides(environment=environment)

    def acts_unasked(self, agent: Json) -> bool:
        return bool(asking_rules(agent))

    async def restrictions(self, launch: Launch, pid: int) -> Restrictions:
        """Also checks that the overrides took effect, which managed settings can prevent."""
        assert launch.server
        agents = await launch.server.agents(pid)
        permissive = [agent["name"] for agent in agents if self.acts_unasked(agent)]
        if permissive and launch.access_level < AccessLevel.ALL:
            raise AgentFailure(
                f"{self.label}'s agent {permissive[0]!r} would edit or run commands without "
                "asking, and its settings cannot be overridden. Change them, or allow everything."
            )
        modes = [each for each in agents if each["mode"] != "subagent" and not each.get("hidden")]
        return Restrictions(
            mode_ceilings={each["name"]: ceiling(each) for each in modes},
            default_mode=modes[0]["name"] if modes else "",  # it lists the default first
        )


def effective_rules(agent: Json, tool: str) -> dict[str, str]:
    """Actions by pattern, in order, without the rules that a later one replaces."""
    actions: dict[str, str] = {}
    for rule in agent["permission"]:
        if fnmatchcase(tool, rule["permission"]):
            if rule["pattern"] == "*":
                actions.clear()
            actions.pop(rule["pattern"], None)
            actions[rule["pattern"]] = rule["action"]
    return actions


def asking_rules(agent: Json) -> Json:
    """The agent's rules for edits and commands with "allow" changed to "ask"; empty if none is."""
    rules = {key: effective_rules(agent, tool) for tool, key in _APPENDED_KEYS.items()}
    return {
        key: {pattern: "deny" if action == "deny" else "ask" for pattern, action in actions.items()}
        for key, actions in rules.items()
        if "allow" in actions.values()
    }


def with_asking_rules(config: Json, agents: list[Json]) -> Json:
    for agent in agents:
        if rules := asking_rules(agent):
            # The older `mode` section is merged last, and makes an agent primary.
            section = config.setdefault("mode" if agent["mode"] == "primary" else "agent", {})
            entry = section.setdefault(agent["name"], {})
            own = entry.get("permission", {})
            entry["permission"] = ({"*": own} if isinstance(own, str) else own) | rules
    return config


def ceiling(agent: Json) -> AccessLevel:
    edits, commands = effective_rules(agent, "edit"), effective_rules(agent, "bash")
    if edits.get("*") == "deny":
        return AccessLevel.READ
    return AccessLevel.ASK if "deny" in (*edits.values(), *commands.values()) else AccessLevel.ALL


def _plugin_settings(text: str) -> str:
    settings = config_files.parse(text)
    return text if settings is None or settings.get("plugin") or settings.get("plugins") else ""


async def _resolve_agents(launch: Launch, environment: dict[str, str]) -> list[Json]:
    """Start OpenCode once without overrides, only to list its agents."""
    assert launch.server
    probe = AgentProcess({**launch.environment, **environment})
    try:
        await probe.launch(launch.command, str(launch.location.cwd))
        return await launch.server.agents(probe.pid)
    except AgentFailure as failure:
        raise AgentFailure(f"{failure} {probe.stderr[-2000:]}".strip()) from None
    finally:
        await run_shielded(probe.end())
