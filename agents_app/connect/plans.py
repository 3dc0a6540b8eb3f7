"""What connecting or disconnecting an agent would change, and carrying that out."""

import hashlib
import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from agents_app.connect.settings_file import SettingsFile, UserText
from agents_app.profiles.registry import BUILT_IN, Profile
from agents_app.profiles.terminal import McpFormat
from agents_app.terminals import hook, hook_settings, opencode_plugin
from sessions_app.core import paths
from sessions_app.core.entries import Json
from sessions_app.core.errors import Conflict, UserError
from sessions_app.journal.delegation import SERVER_NAME

_MCP_ARGUMENTS = ["-P", "-m", "sessionyard", "mcp"]  # -P: never a module of the agent's directory
_STATUS_LINE = "statusLine"
_MCP_KEYS = {
    McpFormat.MCP_SERVERS: "mcpServers",
    McpFormat.CODEX: "mcp_servers",
    McpFormat.OPENCODE: "mcp",
}


class _Created(Struct):
    """The files, objects and lists that `connect` made to hold its entries, by file."""

    version: int = 1
    keys: dict[str, list[tuple[str, ...]]] = {}  # the empty tuple is the file itself

    @classmethod
    def load(cls) -> "_Created":
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(cls.path().read_bytes(), type=cls)
        return cls()

    @staticmethod
    def path() -> Path:
        return paths.terminals() / "created.json"


@dataclass(frozen=True)
class Change:
    path: Path
    action: str  # such as "Add hooks.Stop"
    detail: str = ""


@dataclass
class Plan:
    profile: Profile
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str = ""  # why nothing can be changed
    files: dict[Path, UserText] = field(default_factory=dict)
    created: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)

    def settings(self, path: Path) -> SettingsFile:
        file = self.files.get(path) or SettingsFile(path)
        assert isinstance(file, SettingsFile)
        self.files[path] = file
        self.created.setdefault(str(path), _Created.load().keys.get(str(path), []))
        return file

    def apply(self) -> None:
        (paths.terminals() / hook.EVENTS).mkdir(mode=0o700, parents=True, exist_ok=True)
        record = _Created.load()
        record.keys |= self.created
        for file in self.files.values():
            if file.is_changed:
                file.save()
        paths.write_atomically(record.path(), msgspec.json.encode(record))


def chosen_profiles(names: Sequence[str] = (), *, installed_only: bool = True) -> list[Profile]:
    known = {profile.name: profile for profile in BUILT_IN if profile.terminal.mcp_file}
    by_any_name = known | {profile.cli: profile for profile in known.values()}
    if unknown := [name for name in names if name not in by_any_name]:
        raise UserError(f"Unknown agent {unknown[0]!r}; the choices are {', '.join(known)}")
    if names:
        return list({by_any_name[name].name: by_any_name[name] for name in names}.values())
    return [each for each in known.values() if not installed_only or _is_installed(each)]


def _is_installed(profile: Profile) -> bool:
    files = filter(None, (profile.terminal.hooks_file, profile.terminal.mcp_file))
    return bool(shutil.which(profile.cli)) or any(file.path().exists() for file in files)


def plan_connect(profile: Profile) -> Plan:
    return _planned(profile, _connect)


def plan_disconnect(profile: Profile) -> Plan:
    return _planned(profile, _disconnect)


def fingerprint(plans: Sequence[Plan]) -> str:
    """Lets a confirmation apply only to the changes that were shown."""
    return hashlib.sha256(repr([plan.changes for plan in plans]).encode()).hexdigest()[:16]


def _planned(profile: Profile, steps: Callable[[Plan], None]) -> Plan:
    plan = Plan(profile)
    try:
        steps(plan)
        for file in plan.files.values():
            if file.is_changed:
                file.require_writable()
    except Conflict as problem:
        return Plan(profile, problem=str(problem))
    return plan


def _connect(plan: Plan) -> None:
    terminal = plan.profile.terminal
    if terminal.hooks_file:
        file = plan.settings(terminal.hooks_file.path())
        wanted = hook_settings.hook_entries(plan.profile)
        _remove_hooks(plan, file, keep=wanted)
        for event, entry in wanted.items():
            if entry not in _as_list(file.get(["hooks", event])):
                _add(plan, file, ("hooks", event), None, entry)
        if terminal.has_status_line:
            _add_status_line(plan, file)
        if file.get(["disableAllHooks"]) or file.get(["hooksConfig", "enabled"]) is False:
            plan.notes.append(f"{file.path} turns all hooks off, so ours will not run either.")
    if terminal.mcp_file:
        file, container = plan.settings(terminal.mcp_file.path()), _MCP_KEYS[terminal.mcp_format]
        entry, found = _mcp_entry(terminal.mcp_format), file.get([container, SERVER_NAME])
        # Keys that the user or the agent has added to the entry are no reason to replace it.
        if _is_our_mcp_entry(found) and found | entry != found:
            _remove(plan, file, (container, SERVER_NAME))
            entry, found = found | entry, None
        if found is None:
            _add(plan, file, (container,), SERVER_NAME, entry)
    if terminal.plugin_file:
        plugin = plan.files[terminal.plugin_file.path()] = UserText(terminal.plugin_file.path())
        if plugin.text and not _is_our_plugin(plugin.text):
            raise Conflict(f"{plugin.path} exists, and is not Sessionyard's plugin.")
        plugin.text = opencode_plugin.source()
        if plugin.is_changed:
            plan.changes.append(Change(plugin.path, "Write the plugin", plugin.text))
        if not (plugin.path.parents[1] / "node_modules").is_dir():
            plan.notes.append(
                f"Before it loads any plugin, {plan.profile.label} installs a package from npm. "
                "Start it once while you are online."
            )


def _disconnect(plan: Plan) -> None:
    terminal = plan.profile.terminal
    if terminal.hooks_file:
        file = plan.settings(terminal.hooks_file.path())
        _remove_hooks(plan, file, keep={})
        if hook_settings.is_our_status_line(file.get([_STATUS_LINE])):
            _remove(plan, file, [_STATUS_LINE])
    if terminal.mcp_file:
        file, container = plan.settings(terminal.mcp_file.path()), _MCP_KEYS[terminal.mcp_format]
        if _is_our_mcp_entry(file.get([container, SERVER_NAME])):
            _remove(plan, file, (container, SERVER_NAME))
    for settings in [each for each in plan.files.values() if isinstance(each, SettingsFile)]:
        _remove_emptied(settings, plan.created[str(settings.path)])
        plan.created[str(settings.path)] = []
    if terminal.plugin_file:
        plugin = plan.files[terminal.plugin_file.path()] = UserText(terminal.plugin_file.path())
        if plugin.text and _is_our_plugin(plugin.text):
            plugin.text = None
            plan.changes.append(Change(plugin.path, "Delete the plugin"))


def _add_status_line(plan: Plan, file: SettingsFile) -> None:
    """There can be only one, so the user's own stays."""
    entry, found = hook_settings.status_line_entry(plan.profile), file.get([_STATUS_LINE])
    if hook_settings.is_our_status_line(found) and found | entry != found:
        _remove(plan, file, [_STATUS_LINE])
        entry, found = found | entry, None
    if found is None:
        _add(plan, file, (), _STATUS_LINE, entry)
    elif "status_line.py" not in str(found):
        plan.notes.append(
            "Your own status line stays. To see the context limit and the quota in Sessionyard, "
            f"have it pass its input on to: sh -c {shlex.quote(entry['command'])}"
        )


def _add(
    plan: Plan, file: SettingsFile, container: tuple[str, ...], key: str | None, value: Json
) -> None:
    created = plan.created[str(file.path)]
    if file.text is None:
        created.append(())
    for depth in range(1, len(container) + 1):
        if file.get(container[:depth]) is None:
            is_list = key is None and depth == len(container)
            file.add(container[: depth - 1], container[depth - 1], [] if is_list else {})
            created.append(container[:depth])
    file.add(container, key, value)
    name = ".".join([*container, *filter(None, [key])])
    plan.changes.append(Change(file.path, f"Add {name}", json.dumps(value)))


def _remove(plan: Plan, file: SettingsFile, path: Sequence[str | int]) -> None:
    file.remove(path)
    name = ".".join(key for key in path if isinstance(key, str))
    plan.changes.append(Change(file.path, f"Remove our entry in {name}"))


def _remove_hooks(plan: Plan, file: SettingsFile, keep: dict[str, Json]) -> None:
    for event, position in reversed(list(_our_hooks(file))):
        entry = file.values["hooks"][event][position]
        if keep.get(event) != entry:
            if len(entry["hooks"]) > 1:
                raise Conflict(
                    f"{file.path}: our hook in hooks.{event} shares its entry with another hook. "
                    "Move that one into an entry of its own."
                )
            _remove(plan, file, ("hooks", event, position))


def _our_hooks(file: SettingsFile) -> Iterator[tuple[str, int]]:
    hooks = file.get(["hooks"])
    for event, entries in hooks.items() if isinstance(hooks, dict) else ():
        for position, entry in enumerate(_as_list(entries)):
            if hook_settings.is_ours(entry):
                yield event, position


def _remove_emptied(file: SettingsFile, created: list[tuple[str, ...]]) -> None:
    for keys in sorted(created, key=len, reverse=True):
        if keys and file.get(keys) in ({}, []):
            file.remove(keys)
        elif not keys and "".join((file.text or "").split()) in ("", "{}"):
            file.text = None


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _mcp_entry(form: McpFormat) -> Json:
    # Some agents give an MCP server almost none of their environment.
    environment = {"OPENAGENTS_HOME": str(paths.root())} if os.getenv("OPENAGENTS_HOME") else {}
    if form is McpFormat.OPENCODE:
        entry: Json = {"type": "local", "command": [sys.executable, *_MCP_ARGUMENTS]}
        return entry | ({"environment": environment} if environment else {})
    entry = {"command": sys.executable, "args": _MCP_ARGUMENTS}
    return entry | ({"env": environment} if environment else {})


def _is_our_mcp_entry(entry: object) -> bool:
    if not isinstance(entry, dict):
        return False
    return _as_list(entry.get("args") or entry.get("command"))[-4:] == _MCP_ARGUMENTS


def _is_our_plugin(text: str) -> bool:
    return text.startswith("// Sessionyard's plugin")
