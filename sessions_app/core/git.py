"""Run git, and answer common questions about a repository."""

import os
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from sessions_app.core.programs import CommandFailed, output, run

PATHS_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")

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


def query(
    directory: Path | str, *arguments: str, variables: Mapping[str, str] | None = None
) -> str | None:
    """Like `git`, but None if the command fails."""
    try:
        return git(directory, *arguments, variables=variables)
    except CommandFailed:
        return None


def list_paths(
    directory: Path | str, command: str, *arguments: str, variables: Mapping[str, str] | None = None
) -> list[str]:
    """The records of a command that takes -z, so that file names need no unquoting."""
    listing = git(directory, command, "-z", *arguments, variables=variables)
    return [record for record in listing.split("\0") if record]


def list_commits(
    directory: Path | str, *revisions: str, variables: Mapping[str, str] | None = None
) -> list[str]:
    """The short hash and the subject of each commit in the range, newest first."""
    options = ("--no-show-signature", "--format=%h %s")
    return list_paths(directory, "log", *options, *revisions, "--", variables=variables)


@contextmanager
def scratch_storage(directory: Path | str) -> Iterator[dict[str, str]]:
    """Variables with which git keeps new objects, and its index, out of the repository."""
    objects = git(directory, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "info").mkdir()
        Path(scratch, "info/alternates").write_bytes(os.fsencode(objects))
        yield {"GIT_OBJECT_DIRECTORY": scratch, "GIT_INDEX_FILE": f"{scratch}/index"}


def commit_of(directory: Path | str, name: str) -> str | None:
    return query(directory, "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")


def branch_tip(directory: Path | str, branch: str) -> str | None:
    return commit_of(directory, f"refs/heads/{branch}")


def current_branch(directory: Path | str) -> str | None:
    return query(directory, "branch", "--show-current") or None


def uncommitted(directory: Path | str, *, untracked: bool = True) -> list[str]:
    """The paths, from the top, that differ from the last commit."""
    mode = "all" if untracked else "no"
    status = list_paths(directory, "status", "--porcelain", "--no-renames", f"-u{mode}")
    return [line[3:] for line in status]


def name_first_few(names: Sequence[str], limit: int = 10) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
