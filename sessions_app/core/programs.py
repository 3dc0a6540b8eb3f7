"""Run programs such as git, gh and npm, without a shell and without interactive prompts."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from sessions_app.core.errors import Conflict

TIMEOUT_SECONDS = 600
# Hooks run as children of git and have no use for the token; the rest would redirect git.
_WITHHELD = {"SESSIONYARD_TOKEN", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
_NON_INTERACTIVE = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GH_PROMPT_DISABLED": "1",
}


class CommandFailed(Conflict):
    """A program failed or could not be started. The message includes its error output."""


def run(
    directory: Path | str,
    *command: str,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end, whatever its exit code. Its output keeps its line endings."""
    inherited = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    try:
        done = subprocess.run(
            command,
            cwd=directory,
            env=inherited | _NON_INTERACTIVE | dict(variables or {}),
            input=stdin.encode(errors="replace"),
            capture_output=True,
            timeout=timeout,
            start_new_session=True,  # without a terminal, ssh cannot prompt in the server's
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise CommandFailed(f"Could not run {command[0]}: {error}") from None
    stdout, stderr = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
    return subprocess.CompletedProcess(command, done.returncode, stdout, stderr)


def output(result: subprocess.CompletedProcess[str]) -> str:
    """What a command printed, without the last newline. Raises CommandFailed if it failed."""
    if result.returncode:
        name = next((word for word in result.args[1:] if word[:1] != "-" and "=" not in word), "")
        error_output = (result.stderr.strip() or result.stdout.strip())[-2000:]
        raise CommandFailed(f"{result.args[0]} {name} failed: {error_output}")
    return result.stdout.rstrip("\n")
