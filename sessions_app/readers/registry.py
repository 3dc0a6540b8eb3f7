"""The readers: those that ship, and those that other packages register.

A reader's module is imported only when its store exists or one of its sessions is needed.
"""

import logging
import re
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from sessions_app.core import paths
from sessions_app.readers import locations
from sessions_app.readers.base import Problem, Reader
from sessions_app.readers.locations import Location, Locator, Registration
from sessions_app.readers.unavailable import UnavailableReader

logger = logging.getLogger(__name__)

JOURNAL = "journal"
IMPORT = "import"
ENTRY_POINTS = "sessionyard.readers"
_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")  # it becomes a folder's and a table's name


def _own(label: str, reader: str, *found_at: Locator, **options: Any) -> Registration:
    return Registration(label, f"sessions_app.readers.{reader}", found_at, **options)


# fmt: off
BUILT_IN = {
    JOURNAL: _own("Sessionyard", "journal:JournalReader", lambda *_: paths.journals()),
    "claude-code": _own("Claude Code", "claude_code:ClaudeCodeReader",
        Location("$CLAUDE_CONFIG_DIR", "~/.claude")),
    "opencode": _own("OpenCode", "opencode:OpenCodeReader",
        locations.xdg_data("opencode"), locations.named_database("opencode")),
    "codex": _own("Codex", "codex:CodexReader", Location("$CODEX_HOME", "~/.codex")),
    # Transcripts go to the runtime folder; pid files stay in the agent's home.
    "qwen-code": _own("Qwen Code", "qwen_code:QwenCodeReader",
        Location("$QWEN_RUNTIME_DIR"), Location("$QWEN_HOME", "~/.qwen")),
    "gemini-cli": _own("Gemini CLI", "gemini_cli:GeminiCliReader",
        Location("$GEMINI_CLI_HOME/.gemini", "~/.gemini")),
    "wave": _own("wave-agent", "wave:WaveReader", Location("~/.wave"), Location("~/.wave-code")),
    "openagents": _own("OpenAgents", "openagents:OpenAgentsReader",
        Location("$OPENAGENTS_HOME", "~/.openagents"), in_projects=(".autopilot",)),
    "pi": _own("pi", "pi:PiReader", Location("$PI_CODING_AGENT_SESSION_DIR"),
        Location("$PI_CODING_AGENT_DIR/sessions", "~/.pi/agent/sessions")),
    "cline": _own("Cline", "cline:ClineReader",
        Location("$CLINE_DATA_DIR", "$CLINE_DIR/data", "~/.cline/data"),
        *locations.vscode("globalStorage/saoudrizwan.claude-dev"), records_usage=False),
    "roo-code": _own("Roo Code", "roo_code:RooCodeReader",
        *locations.vscode("globalStorage/rooveterinaryinc.roo-cline"),
        Location("~/.vscode-mock/global-storage", usual=False), records_usage=False),
    "copilot-vscode": _own("Copilot in VS Code", "copilot_vscode:CopilotVscodeReader",
        *locations.vscode(""), records_usage=False),
    "cursor": _own("Cursor", "cursor:CursorReader", Location("~/.cursor/projects"),
        *locations.app_config("Cursor/User/globalStorage"), records_usage=False),
    "amp": _own("Amp", "amp:AmpReader", locations.xdg_data("amp/threads"), records_usage=False),
    "aider": _own("Aider", "aider:AiderReader", Location("$AIDER_CHAT_HISTORY_FILE"),
        Location("~/.aider.chat.history.md", usual=False),
        in_projects=(".aider.chat.history.md",), records_usage=False),
    "droid": _own("Droid", "droid:DroidReader",
        Location("$FACTORY_HOME_OVERRIDE/.factory/sessions", "~/.factory/sessions"),
        records_usage=False),
    "copilot-cli": _own("Copilot CLI", "copilot_cli:CopilotCliReader",
        Location("$COPILOT_HOME", "~/.copilot"),
        Location("$XDG_STATE_HOME/.copilot", usual=False), records_usage=False),
    "kilo": _own("Kilo Code", "kilo:KiloReader",
        locations.xdg_data("kilo"), locations.named_database("kilo"),
        *locations.vscode("globalStorage/kilocode.kilo-code", usual=False),
        Location("~/.kilocode/cli/global", usual=False)),
    "goose": _own("goose", "goose:GooseReader",
        Location("$GOOSE_PATH_ROOT/data/sessions", "$XDG_DATA_HOME/goose/sessions",
            "~/.local/share/goose/sessions"),
        Location("~/AppData/Roaming/Block/goose/data/sessions", usual=False), records_usage=False),
    "mistral-vibe": _own("Mistral Vibe", "mistral_vibe:MistralVibeReader",
        Location("$VIBE_HOME/logs/session", "~/.vibe/logs/session"), records_usage=False),
    IMPORT: _own("Imported bundles", "imported:ImportReader", lambda *_: paths.imports()),
}
# fmt: on

READERS: dict[str, Registration]  # with the plugins'
AGENTS: tuple[str, ...]  # their names, without Sessionyard's own two

if not TYPE_CHECKING:

    def __getattr__(name):
        """The two above are made on first use: finding plugins reads every package's metadata."""
        if name == "READERS":
            return _registered()[0]
        if name == "AGENTS":
            return tuple(each for each in _registered()[0] if each not in (JOURNAL, IMPORT))
        raise AttributeError(name)


def registration(name: str) -> Registration | None:
    return BUILT_IN.get(name) or _registered()[0].get(name)


def records_usage(agent: str) -> bool:
    """Whether a session of this agent that has no token counts is known to have used none."""
    found = registration(agent)
    return found is None or found.records_usage


def plugin_problems() -> list[tuple[str, Problem]]:
    """Each entry point that could not be registered, by its name."""
    return _registered()[1]


@cache
def reader(name: str) -> Reader[Any]:
    """One that is broken or no longer installed is replaced by one that says so."""
    found = registration(name)
    instance = _load(found) if found else UnavailableReader(f"No reader for {name} is installed")
    instance.name, instance.registration = name, found or Registration(name, "")
    return instance


def agent_label(agent: str) -> str:
    if agent not in (JOURNAL, IMPORT) and (found := registration(agent)):
        return found.label
    from sessions_app.readers.labels import configured_label  # index workers need no pydantic

    return configured_label(agent) or agent


def _load(found: Registration) -> Reader[Any]:
    try:
        instance = resolve_name(found.reader)()
        if not isinstance(instance, Reader) or not isinstance(instance.version, int):
            raise TypeError("it is not a Reader with a whole number as its version")
    except (Exception, SystemExit) as error:
        logger.warning("The reader %s cannot be loaded", found.reader, exc_info=True)
        return UnavailableReader(f"The reader {found.reader} cannot be loaded: {error!r}")
    return instance


@cache
def _registered() -> tuple[dict[str, Registration], list[tuple[str, Problem]]]:
    from importlib.metadata import entry_points  # slow to import, and most workers never need it

    readers, problems = dict(BUILT_IN), []
    for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda each: each.name):
        try:
            if point.name in readers:
                raise ValueError(f"another reader is already named {point.name}")
            if not _NAME.fullmatch(point.name):
                raise ValueError("a name is lower-case letters and digits, joined by hyphens")
            readers[point.name] = _checked(point.load())
        except (Exception, SystemExit) as error:
            package = f"{point.dist.name} {point.dist.version}" if point.dist else point.value
            problems.append((point.name, Problem(package, f"{point.value}: {error!r}")))
    return readers, problems


def _checked(found: object) -> Registration:
    """A plugin's locations must be data, so that looking for its store runs none of its code."""
    if not isinstance(found, Registration) or not isinstance(found.label, str):
        raise TypeError("the entry point is not a Registration")
    if not all(type(each) is Location for each in found.locations):
        raise TypeError("its locations are not a tuple of Locations")
    if isinstance(found.in_projects, str) or not all(isinstance(x, str) for x in found.in_projects):
        raise TypeError("its in_projects is not a tuple of paths")
    return found
