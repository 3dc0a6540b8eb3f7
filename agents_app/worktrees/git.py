"""Running git, and tools such as gh. No shell is involved, and none may stop to ask a question."""

import os
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path

from sessions_app.errors import Conflict

TIMEOUT_SECONDS = 600
# Hooks run as children of git and have no use for the token; the rest would redirect git.
_WITHHELD = {"SESSIONYARD_TOKEN", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
_QUIET = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GH_PROMPT_DISABLED": "1"}

_locks: dict[Path, threading.Lock] = {}


class CommandFailed(Conflict):
    """git or gh said no. The message holds its own words."""


def repository_lock(repository: Path) -> threading.Lock:
    """Hold it to add, remove or merge: git fails on a worktree that is half made."""
    return _locks.setdefault(repository, threading.Lock())


def run(
    directory: Path | str,
    *command: str,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    try:
        return subprocess.run(
            command,
            cwd=directory,
            env=inherited | _QUIET | dict(variables or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            start_new_session=True,  # without a terminal, ssh cannot prompt in the server's
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise CommandFailed(f"Could not run {command[0]}: {error}") from None


def output(result: subprocess.CompletedProcess[str]) -> str:
    """What a command printed, or CommandFailed with its complaint."""
    if result.returncode:
        complaint = (result.stderr.strip() or result.stdout.strip())[-2000:]
        raise CommandFailed(f"{' '.join(result.args[:2])} failed: {complaint}")
    return result.stdout.rstrip("\n")


def git(
    directory: Path | str,
    *arguments: str,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
) -> str:
    return output(run(directory, "git", *arguments, stdin=stdin, variables=variables))


def ask(directory: Path | str, *arguments: str) -> str | None:
    """The answer to a question for which failure means "there is none"."""
    try:
        return git(directory, *arguments)
    except CommandFailed:
        return None


def commit_of(directory: Path | str, name: str) -> str | None:
    return ask(directory, "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")


def branch_tip(directory: Path | str, branch: str) -> str | None:
    return commit_of(directory, f"refs/heads/{branch}")


def current_branch(directory: Path | str) -> str | None:
    return ask(directory, "branch", "--show-current") or None


def uncommitted(directory: Path | str, *, untracked: bool = True) -> list[str]:
    """The paths, from the top, that differ from the last commit."""
    mode = "all" if untracked else "no"
    listing = git(directory, "status", "--porcelain", "-z", "--no-renames", f"-u{mode}")
    return [line[3:] for line in listing.split("\0") if line]
