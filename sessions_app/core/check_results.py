"""The result of a project's check, and whether the files are still those that it saw."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import Literal

from sessions_app.core import paths, versioned_files
from sessions_app.core.git import git, list_paths
from sessions_app.core.programs import CommandFailed

CheckStatus = Literal["running", "passed", "failed", "stale"]
_FILES_PER_COMMAND = 500


class CheckResult(versioned_files.Versioned, kw_only=True):
    command: str
    directory: str
    started_at: int
    ended_at: int | None = None
    exit_code: int | None = None  # None if it did not end by itself
    # What is saved at the start stays true if the server dies.
    outcome: str = "was interrupted when Sessionyard stopped"
    output: str = ""
    fingerprint: str = ""  # of the files when it started
    changed_meanwhile: list[str] = []

    def status(self) -> CheckStatus:
        """Of a check that is not running. Reads the files."""
        try:
            if self.fingerprint and fingerprint(blob_ids(Path(self.directory))) != self.fingerprint:
                return "stale"
        except CommandFailed:  # the worktree is gone
            return "stale"
        return "passed" if self.exit_code == 0 else "failed"


def review_folder(session_id: str, worktree: str | Path | None) -> Path:
    """A review belongs to the worktree, if there is one, since that may pass to another session."""
    return paths.reviews() / (Path(worktree).name if worktree else session_id)


def load(folder: Path) -> CheckResult | None:
    return versioned_files.load(folder / "check.json", CheckResult)


def save(folder: Path, result: CheckResult) -> None:
    versioned_files.save(folder / "check.json", result)


def blob_ids(top: Path) -> dict[str, str]:
    """git's id for the content on disk of each file that it does not ignore. Writes nothing.

    Staging and committing change none of them, so a commit does not make a check stale.
    """
    staged = (line.split("\t", 1) for line in list_paths(top, "ls-files", "--stage"))
    ids = {name: details.split()[1] for details, name in staged}
    files = []
    for name in set(list_paths(top, "ls-files", "--modified", "--others", "--exclude-standard")):
        path = top / name
        if path.is_symlink():
            ids[name] = git(top, "hash-object", "--stdin", stdin=os.readlink(path))  # noqa: PTH115
        elif path.is_file():
            status = path.stat()
            files.append((name, status.st_size, status.st_ctime_ns))
        elif not path.exists():
            ids.pop(name, None)
    files.sort()
    for first in range(0, len(files), _FILES_PER_COMMAND):
        ids |= _hashed(top, tuple(files[first : first + _FILES_PER_COMMAND]))
    return ids


def fingerprint(ids: dict[str, str]) -> str:
    return hashlib.sha256(repr(sorted(ids.items())).encode()).hexdigest()


@lru_cache(maxsize=16)  # an open page asks every few seconds
def _hashed(top: Path, files: tuple[tuple[str, int, int], ...]) -> dict[str, str]:
    names = [name for name, _size, _changed_at in files]
    return dict(zip(names, git(top, "hash-object", "--", *names).split(), strict=True))
