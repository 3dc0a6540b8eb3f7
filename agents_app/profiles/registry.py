"""How each agent is launched. To add an ACP agent, add a profile here or in the config."""

import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from agents_app.config import AgentConfig, AgentsSection, load_agents_config
from agents_app.permissions.claude_code import ClaudeCode
from agents_app.permissions.codex import Codex
from agents_app.permissions.copilot_cli import CopilotCli
from agents_app.permissions.gemini_cli import GeminiCli
from agents_app.permissions.goose import Goose
from agents_app.permissions.kilo import Kilo
from agents_app.permissions.mistral_vibe import MistralVibe
from agents_app.permissions.opencode import OpenCode
from agents_app.permissions.qwen_code import QwenCode
from agents_app.permissions.rules import AccessLevel, Rules
from agents_app.profiles import terminal
from agents_app.profiles.terminal import TerminalProfile
from sessions_app.core import paths
from sessions_app.core.errors import UserError
from sessions_app.journal.delegation import PREAPPROVED_TOOLS, SERVER_NAME
from sessions_app.journal.schema import Settings


@dataclass(frozen=True)
class Mode:
    id: str
    label: str
    access_level: AccessLevel


@dataclass(frozen=True, kw_only=True)
class Profile:
    name: str
    label: str
    command: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    reader: str = ""  # of the store that it writes
    rules: Rules = field(default_factory=Rules)
    modes: tuple[Mode, ...] = ()
    has_own_modes: bool = False  # users can define more
    builtin_default_mode: str = ""  # the default mode in the user's own settings replaces it
    ask_mode: str = ""
    allow_mode: str = ""
    unasked: str = "Whatever its own settings allow."  # what it does freely under `ask`
    cli: str = ""  # the program that users run in a terminal
    adapter: str = ""  # the pinned npm package, where ACP needs one beside that program
    install: str = ""
    login: str = ""
    resume: tuple[str, ...] = ()  # in a terminal; the native id follows
    forks: bool | None = None  # None if that is left to what the agent announces
    is_always_offered: bool = True  # if not, only once it is installed or in the config
    forgets_interrupted_prompt: bool = False
    # Where it sends these as a reply, how they begin: a failed request, and a line of status.
    error_prefix: str = ""
    status_prefix: str = ""
    has_http_server: bool = False  # OpenCode's; see acp.opencode_server
    terminal: TerminalProfile = field(default_factory=TerminalProfile)

    def program(self) -> str | None:
        """Where the command is: on PATH, or else among the adapters that Sessionyard installed."""
        search = self.env.get("PATH") or os.environ.get("PATH", os.defpath)
        adapters = paths.adapters() / "node_modules" / ".bin"
        name = os.path.expanduser(self.command[0])  # noqa: PTH111
        found = shutil.which(name, path=f"{search}{os.pathsep}{adapters}")
        return found and str(Path(found).absolute())

    def missing(self) -> str:
        """A message on how to install the agent; empty if it is installed."""
        if self.program():
            return ""
        problem = f"{self.label} cannot be started: `{self.command[0]}` is not on PATH."
        if self.adapter:
            return (
                f"{problem} Install this adapter from the New session page, "
                f"or run `npm install -g {self.adapter}`."
            )
        if self.install:
            return f"{problem} Run `{self.install}`."
        return f"{problem} Check agents.{self.name}.command in {paths.config()}."

    def terminal_command(self, cwd: str, native_id: str | None) -> str:
        if not self.resume or not native_id or native_id.startswith("-"):
            return ""
        return f"cd {shlex.quote(cwd)} && {shlex.join([*self.resume, native_id])}"

    def mode_id(self, settings: Settings) -> str:
        mapped = self.allow_mode if settings.permissions == "allow" else self.ask_mode
        return settings.mode or mapped

    def mode(self, settings: Settings) -> Mode | None:
        return next((mode for mode in self.modes if mode.id == self.mode_id(settings)), None)

    def access_level(self, settings: Settings) -> AccessLevel:
        """How much the agent may do without asking under these settings."""
        mode = self.mode(settings)
        if mode and mode.access_level is AccessLevel.READ:
            return AccessLevel.READ
        if settings.permissions == "allow":
            return AccessLevel.ALL
        return mode.access_level if mode else AccessLevel.ASK

    def allows_everything(self, settings: Settings) -> bool:
        return settings.permissions == "allow" and self.access_level(settings) is AccessLevel.ALL


_COPILOT_MODE = "https://agentclientprotocol.com/protocol/session-modes#"
BUILT_IN = (
    Profile(
        name="claude-code",
        label="Claude Code",
        command=("claude-agent-acp",),
        reader="claude-code",
        rules=ClaudeCode(),
        modes=(
            Mode("plan", "Plan", AccessLevel.READ),
            Mode("default", "Manual", AccessLevel.ASK),
            Mode("acceptEdits", "Accept edits", AccessLevel.EDIT),
            Mode("auto", "Auto", AccessLevel.ALL),
        ),
        ask_mode="default",
        allow_mode="acceptEdits",
        unasked="Reads and searches, and whatever your Claude Code settings allow.",
        cli="claude",
        adapter="@agentclientprotocol/claude-agent-acp@0.101.0",
        install="npm install -g @anthropic-ai/claude-code",
        login="claude auth login",
        resume=("claude", "--resume"),
        terminal=terminal.CLAUDE_CODE,
        forks=True,
    ),
    Profile(
        name="opencode",
        label="OpenCode",
        command=("opencode", "acp"),
        reader="opencode",
        rules=OpenCode(),
        modes=(Mode("plan", "Plan", AccessLevel.READ), Mode("build", "Build", AccessLevel.ASK)),
        builtin_default_mode="build",
        has_own_modes=True,
        ask_mode="build",
        allow_mode="build",
        unasked="Reads, searches, fetches pages, calls MCP tools and starts subagents.",
        cli="opencode",
        install="npm install -g opencode-ai",
        login="opencode auth login",
        resume=("opencode", "--session"),
        terminal=terminal.OPENCODE,
        forks=True,
        has_http_server=True,
    ),
    Profile(
        name="codex",
        label="Codex",
        command=("codex-acp",),
        reader="codex",
        rules=Codex(),
        modes=(
            Mode("read-only", "Read-only: asks before edits", AccessLevel.ASK),
            Mode("workspace-write", "Workspace access", AccessLevel.EDIT),
            Mode("agent", "Auto review", AccessLevel.ALL),
            Mode("agent-full-access", "Full access", AccessLevel.ALL),
        ),
        ask_mode="read-only",
        allow_mode="workspace-write",
        unasked="Runs commands in a sandbox that can neither write nor reach the network.",
        cli="codex",
        adapter="@agentclientprotocol/codex-acp@2.13.0",
        install="npm install -g @openai/codex",
        login="codex login",
        resume=("codex", "resume"),
        terminal=terminal.CODEX,
        forks=True,
    ),
    Profile(
        name="qwen-code",
        label="Qwen Code",
        command=("qwen", "--acp"),
        # Otherwise the first turn can begin before the delegation tools are known.
        env={"QWEN_CODE_LEGACY_MCP_BLOCKING": "1"},
        reader="qwen-code",
        rules=QwenCode(),
        modes=(
            Mode("plan", "Plan", AccessLevel.READ),
            Mode("default", "Default", AccessLevel.ASK),
            Mode("auto-edit", "Auto edit", AccessLevel.EDIT),
            Mode("auto", "Auto", AccessLevel.ALL),
            Mode("yolo", "YOLO", AccessLevel.ALL),
        ),
        ask_mode="default",
        allow_mode="yolo",
        unasked="Reads and searches, and whatever your Qwen Code settings allow.",
        cli="qwen",
        install="npm install -g @qwen-code/qwen-code",
        login="qwen",
        resume=("qwen", "--resume"),
        terminal=terminal.QWEN_CODE,
    ),
    Profile(
        name="gemini-cli",
        label="Gemini CLI",
        command=("gemini", "--acp"),
        reader="gemini-cli",
        rules=GeminiCli(),
        modes=(
            Mode("plan", "Plan", AccessLevel.READ),
            Mode("default", "Default", AccessLevel.ASK),
            Mode("autoEdit", "Auto edit", AccessLevel.EDIT),
            Mode("yolo", "YOLO", AccessLevel.ALL),
        ),
        ask_mode="default",
        allow_mode="yolo",
        unasked="Reads and searches. It starts subagents of its own only if all is allowed.",
        cli="gemini",
        install="npm install -g @google/gemini-cli",
        login="gemini",
        resume=("gemini", "--resume"),
        terminal=terminal.GEMINI_CLI,
        forgets_interrupted_prompt=True,
    ),
    Profile(
        name="copilot-cli",
        label="Copilot CLI",
        command=(
            *("copilot", "--acp"),
            *(f"--allow-tool={SERVER_NAME}({tool})" for tool in PREAPPROVED_TOOLS),
        ),
        reader="copilot-cli",
        rules=CopilotCli(),
        modes=(
            Mode(f"{_COPILOT_MODE}plan", "Plan", AccessLevel.READ),
            Mode(f"{_COPILOT_MODE}agent", "Agent", AccessLevel.ASK),
            Mode(f"{_COPILOT_MODE}autopilot", "Autopilot", AccessLevel.ALL),
        ),
        ask_mode=f"{_COPILOT_MODE}agent",
        allow_mode=f"{_COPILOT_MODE}agent",
        unasked="Reads and searches, starts subagents, and whatever you have always allowed.",
        cli="copilot",
        install="npm install -g @github/copilot",
        login="copilot login",
        resume=("copilot", "--resume"),
        status_prefix="Info: ",
        is_always_offered=False,
    ),
    Profile(
        name="kilo",
        label="Kilo Code",
        command=("kilo", "acp"),
        env={"KILO_CLIENT": "acp"},  # otherwise it has tools for questions that ACP does not carry
        reader="kilo",
        rules=Kilo(),
        modes=(
            Mode("plan", "Plan", AccessLevel.READ),
            Mode("ask", "Ask", AccessLevel.READ),
            Mode("code", "Code", AccessLevel.ASK),
        ),
        builtin_default_mode="code",
        has_own_modes=True,
        ask_mode="code",
        allow_mode="code",
        unasked="Reads, searches, fetches pages, calls MCP tools and starts subagents.",
        cli="kilo",
        install="npm install -g @kilocode/cli",
        login="kilo auth login",
        resume=("kilo", "--session"),
        forks=True,
        has_http_server=True,
        is_always_offered=False,
    ),
    Profile(
        name="goose",
        label="goose",
        command=("goose", "acp"),
        reader="goose",
        rules=Goose(),
        modes=(
            Mode("chat", "Chat", AccessLevel.READ),
            Mode("approve", "Approve", AccessLevel.ASK),
            Mode("smart_approve", "Smart approve", AccessLevel.ALL),
            Mode("auto", "Auto", AccessLevel.ALL),
        ),
        ask_mode="approve",
        allow_mode="approve",  # "auto" would ignore the user's deny rules
        unasked="Whatever you have always allowed. It starts subagents only if all is allowed.",
        cli="goose",
        install="npm install -g @aaif/goose-acp",
        login="goose configure",
        resume=("goose", "session", "--resume", "--session-id"),
        error_prefix="Ran into this error: ",
        is_always_offered=False,
    ),
    Profile(
        name="mistral-vibe",
        label="Mistral Vibe",
        command=("vibe-acp",),
        reader="mistral-vibe",
        rules=MistralVibe(),
        modes=(
            Mode("ask", "Ask", AccessLevel.ASK),
            Mode("accept-edits", "Accept edits", AccessLevel.EDIT),
            Mode("auto-approve", "Auto approve", AccessLevel.ALL),
        ),
        ask_mode="ask",
        allow_mode="accept-edits",
        unasked="Reads and searches, and whatever your Mistral Vibe settings allow.",
        cli="vibe",
        install="uv tool install mistral-vibe",
        login="vibe --setup",
        resume=("vibe", "--resume"),
        forks=False,  # it announces forks, but makes them only of a session that it has open
        is_always_offered=False,
    ),
)


def profiles(config: AgentsSection | None = None) -> dict[str, Profile]:
    return {name: each for name, each in _known(config).items() if _is_offered(each)}


def offered_profile(name: str) -> Profile | None:
    """Like `profiles().get`, without searching PATH for the other agents."""
    found = _known(None).get(name)
    return found if found and _is_offered(found) else None


def _known(config: AgentsSection | None) -> dict[str, Profile]:
    known = {profile.name: profile for profile in BUILT_IN}
    for name, configured in (config or load_agents_config()).agents.items():
        known[name] = _configured(name, configured, known.get(name))
    return known


def _is_offered(profile: Profile) -> bool:
    return profile.is_always_offered or bool(profile.program())


def profile(name: str | None) -> Profile:
    if name and (found := offered_profile(name)):
        return found
    if missing := next((each for each in BUILT_IN if each.name == name), None):
        return missing  # starting it says how to install it
    problem = f"Unknown agent {name!r}" if name else "agent is required"
    raise UserError(f"{problem}; the choices are {', '.join(profiles())}")


def _configured(name: str, configured: AgentConfig, built_in: Profile | None) -> Profile:
    if built_in is None and not configured.command:
        raise UserError(f"{paths.config()}: agents.{name}: command is required")
    base = built_in or _new_profile(name, configured.command or [])
    return replace(
        base,
        command=tuple(configured.command or base.command),
        env={**base.env, **configured.env},
        label=configured.label or base.label,
        is_always_offered=True,
        ask_mode=configured.ask_mode or base.ask_mode,
        allow_mode=configured.allow_mode or base.allow_mode,
    )


def _new_profile(name: str, command: list[str]) -> Profile:
    """A built-in agent's program keeps its permission rules and modes under any other name."""
    profile = Profile(name=name, label=name, command=())
    same = next((each for each in BUILT_IN if each.command[0] == Path(command[0]).name), None)
    if same is None:
        return profile
    return replace(
        profile,
        rules=same.rules,
        modes=same.modes,
        has_own_modes=same.has_own_modes,
        builtin_default_mode=same.builtin_default_mode,
        ask_mode=same.ask_mode,
        allow_mode=same.allow_mode,
        unasked=same.unasked,
        has_http_server=same.has_http_server,
    )
