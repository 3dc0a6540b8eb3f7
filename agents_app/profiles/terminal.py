"""What an agent offers to a program outside its terminal, and where that is switched on."""

import os
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from agents_app.profiles import screens


@dataclass(frozen=True)
class UserFile:
    """A file among the user's own settings for an agent."""

    variable: str  # names the folder, if it is set
    default_folder: str  # within the home
    names: tuple[str, ...]  # the first that exists, else the last

    def path(self) -> Path:
        folder = Path(os.environ.get(self.variable) or Path.home() / self.default_folder)
        candidates = [folder.expanduser().absolute() / name for name in self.names]
        return next((each for each in candidates if each.exists()), candidates[-1])


@dataclass(frozen=True)
class Hook:
    event: str
    waits: bool = False  # for the server's answer
    wakes_agent: bool = False  # it waits in the background, and its answer starts a turn


class McpFormat(Enum):
    MCP_SERVERS = auto()
    CODEX = auto()
    OPENCODE = auto()


@dataclass(frozen=True, kw_only=True)
class TerminalProfile:
    hooks: tuple[Hook, ...] = ()
    hooks_file: UserFile | None = None
    has_named_hooks: bool = False  # Gemini's form: with a name, and a timeout in milliseconds
    has_status_line: bool = False  # a command that is told the context window and the quota
    screen: screens.ScreenPatterns | None = None  # given, keys can be sent through tmux
    daemon_socket: UserFile | None = None  # of Codex's app server
    plugin_file: UserFile | None = None  # where OpenCode loads our plugin from
    mcp_file: UserFile | None = None
    mcp_format: McpFormat = McpFormat.MCP_SERVERS


def _hooks(events: str) -> tuple[Hook, ...]:
    return tuple(map(Hook, ("SessionStart", "SessionEnd", *events.split())))


_QWEN_SETTINGS = UserFile("QWEN_HOME", ".qwen", ("settings.json",))
_GEMINI_SETTINGS = UserFile("GEMINI_CLI_HOME", "", (".gemini/settings.json",))

CLAUDE_CODE = TerminalProfile(
    hooks=(
        *_hooks("UserPromptSubmit PostToolUse PostToolUseFailure"),
        Hook("PermissionRequest", waits=True),
        Hook("Stop", waits=True, wakes_agent=True),
    ),
    hooks_file=UserFile("CLAUDE_CONFIG_DIR", ".claude", ("settings.json",)),
    has_status_line=True,
    screen=screens.CLAUDE_CODE,
    mcp_file=UserFile("CLAUDE_CONFIG_DIR", "", (".claude.json",)),
)
# Its own dialog is hidden while a hook waits, so its hook only reports.
QWEN_CODE = TerminalProfile(
    hooks=_hooks("PermissionRequest PreToolUse Notification Stop"),
    hooks_file=_QWEN_SETTINGS,
    has_named_hooks=True,
    screen=screens.QWEN_CODE,
    mcp_file=_QWEN_SETTINGS,
)
GEMINI_CLI = TerminalProfile(
    hooks=_hooks("BeforeAgent Notification AfterTool AfterAgent"),
    hooks_file=_GEMINI_SETTINGS,
    has_named_hooks=True,
    screen=screens.GEMINI_CLI,
    mcp_file=_GEMINI_SETTINGS,
)
CODEX = TerminalProfile(
    daemon_socket=UserFile("CODEX_HOME", ".codex", ("app-server-control/app-server-control.sock",)),
    mcp_file=UserFile("CODEX_HOME", ".codex", ("config.toml",)),
    mcp_format=McpFormat.CODEX,
)
OPENCODE = TerminalProfile(
    plugin_file=UserFile("XDG_CONFIG_HOME", ".config", ("opencode/plugins/sessionyard.js",)),
    mcp_file=UserFile(
        "XDG_CONFIG_HOME", ".config", ("opencode/opencode.jsonc", "opencode/opencode.json")
    ),
    mcp_format=McpFormat.OPENCODE,
)
