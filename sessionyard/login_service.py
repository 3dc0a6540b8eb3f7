"""Start the server at login: a systemd user unit on Linux, a launchd agent on macOS."""

import os
import plistlib
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from sessions_app.core import paths, programs

# What decides which agents and stores are found. Keys and tokens are never written to the file.
_KEPT_VARIABLES = (
    "PATH", "LANG", "SHELL", "OPENAGENTS_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME",
    "GEMINI_CLI_HOME", "QWEN_HOME", "QWEN_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
)  # fmt: skip


class LoginService(ABC):
    path: Path

    def install(self, port: int | None) -> None:
        command = [sys.executable, "-P", "-m", "sessionyard", "serve", "--no-browser"]
        command += ["--port", str(port)] if port else []
        variables = {name: os.environ[name] for name in _KEPT_VARIABLES if os.environ.get(name)}
        before = self.path.read_bytes() if self.path.exists() else None
        paths.write_atomically(self.path, self.definition(command, variables))
        try:
            self.start()
        except programs.CommandFailed:
            if before is None:
                self.path.unlink()
            else:
                paths.write_atomically(self.path, before)
            raise

    def uninstall(self) -> None:
        self.stop()
        self.path.unlink()

    @abstractmethod
    def definition(self, command: list[str], variables: dict[str, str]) -> bytes:
        """It discards standard output, which has the token, so that no log holds that."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def is_running(self) -> bool: ...


class Systemd(LoginService):
    _UNIT = "sessionyard.service"

    def __init__(self) -> None:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.path = folder / "systemd" / "user" / self._UNIT

    def definition(self, command: list[str], variables: dict[str, str]) -> bytes:
        lines = [
            "[Unit]",
            "Description=Sessionyard",
            "",
            "[Service]",
            f"ExecStart={' '.join(_quoted(word).replace('$', '$$') for word in command)}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
            "StandardOutput=null",
            "StandardError=journal",
            "KillMode=mixed",  # the server stops its agents itself, in order
            "Restart=on-failure",
            "RestartSec=5",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "".join(f"{line}\n" for line in lines).encode()

    def start(self) -> None:
        for arguments in (["daemon-reload"], ["enable", self._UNIT], ["restart", self._UNIT]):
            _run("systemctl", "--user", *arguments)

    def stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self._UNIT)

    def is_running(self) -> bool:
        return not programs.run("/", "systemctl", "--user", "is-active", self._UNIT).returncode


class Launchd(LoginService):
    _LABEL = "local.sessionyard"

    def __init__(self) -> None:
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self._LABEL}.plist"
        self._domain = f"gui/{os.getuid()}"

    def definition(self, command: list[str], variables: dict[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._LABEL,
                "ProgramArguments": command,
                "EnvironmentVariables": variables,
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "StandardErrorPath": str(paths.data_directory() / "service.log"),
            }
        )

    def start(self) -> None:
        self.stop()
        _run("launchctl", "bootstrap", self._domain, str(self.path))

    def stop(self) -> None:
        programs.run("/", "launchctl", "bootout", f"{self._domain}/{self._LABEL}")  # if loaded

    def is_running(self) -> bool:
        printed = programs.run("/", "launchctl", "print", f"{self._domain}/{self._LABEL}").stdout
        return "state = running" in printed


def for_this_system() -> LoginService:
    return Launchd() if sys.platform == "darwin" else Systemd()


def _quoted(text: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n")):
        text = text.replace(special, escaped)
    return f'"{text}"'


def _run(*command: str) -> None:
    programs.output(programs.run("/", *command, timeout=60))
