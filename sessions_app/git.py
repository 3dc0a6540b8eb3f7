"""Run git, and answer common questions about a repository."""

import threading
from collections.abc import Mapping
from pathlib import Path

from sessions_app.programs import CommandFailed, output, run

_locks: dict[Path, threading.Lock] = {}


def repository_lock(repository: Path) -> threading.Lock:
    """Hold it to add, remove or merge: git fails on a worktree that is half made."""
    return _locks.setdefault(repository, threading.Lock())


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
