"""Our entries under `hooks` in an agent's settings."""

import shlex
import sys

from agents_app.profiles.registry import Profile
from agents_app.profiles.terminal import Hook
from agents_app.terminals import hook, status_line
from sessions_app.core import paths
from sessions_app.core.entries import Json

_REPORT_SECONDS = 5
_WAIT_SECONDS = 24 * 3600


def hook_entries(profile: Profile) -> dict[str, Json]:
    """One entry for each event, to be appended to that event's list."""
    return {each.event: {"hooks": [_handler(profile, each)]} for each in profile.terminal.hooks}


def is_ours(entry: object) -> bool:
    """Whether an entry reports to this home, whichever installation wrote it."""
    text = str(entry)
    return "agents_app/terminals/hook.py" in text and str(paths.terminals()) in text


def status_line_entry(profile: Profile) -> Json:
    arguments = [str(paths.limit_reports()), profile.name]
    return {"type": "command", "command": _script_command(status_line.__file__, arguments)}


def is_our_status_line(entry: object) -> bool:
    """False once the user has made it a part of a command of their own."""
    command = str(entry.get("command")) if isinstance(entry, dict) else ""
    names = ("agents_app/terminals/status_line.py", str(paths.limit_reports()))
    return command.startswith("[ -x ") and all(name in command for name in names)


def _handler(profile: Profile, wanted: Hook) -> Json:
    seconds = _WAIT_SECONDS if wanted.waits else _REPORT_SECONDS
    handler: Json = {"type": "command", "command": _command(profile, wanted.waits)}
    if profile.terminal.has_named_hooks:
        handler |= {"name": "sessionyard", "timeout": seconds * 1000}
    else:
        handler["timeout"] = seconds
    return handler | ({"asyncRewake": True} if wanted.wakes_agent else {})


def _command(profile: Profile, waits: bool) -> str:
    arguments = [str(paths.terminals()), profile.name, *(["wait"] if waits else [])]
    return _script_command(hook.__file__, arguments)


def _script_command(path: str, arguments: list[str]) -> str:
    """It does nothing once Sessionyard is uninstalled. `exec` makes the agent the hook's parent."""
    python, script, words = shlex.quote(sys.executable), shlex.quote(path), shlex.join(arguments)
    return f"[ -x {python} ] && [ -f {script} ] || exit 0; exec {python} -I -S {script} {words}"
