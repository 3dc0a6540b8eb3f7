"""The repository that a directory belongs to, so that worktrees group under it."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# Worktrees inside or beside their repository, whose path still identifies it once they are gone.
_BESIDE_REPOSITORY = re.compile(
    r"[/\\]\.(?:claude|qwen|gemini)[/\\]worktrees[/\\]|(?:[/\\]\.|(?<=[^/\\])\.)worktrees[/\\]"
)
# Worktrees in a tool's own folder, whose path contains only the repository's name.
_NAMING_REPOSITORY = re.compile(
    r"/sessionyard/worktrees/([^/]+)-[0-9a-f]{20}(?:/|$)"
    r"|/\.codex/worktrees/[^/]+/([^/]+)"
    r"|/\.cursor/worktrees/([^/]+)/"
)


@lru_cache(maxsize=4096)
def project_path(cwd: str) -> str:
    """The repository's path, or only its name if a deleted worktree's path gives no more."""
    if not os.path.isdir(cwd):  # noqa: PTH112 (Path.is_dir raises on a folder that is closed to us)
        if named := _NAMING_REPOSITORY.search(cwd.replace("\\", "/")):
            return "".join(named.groups(""))
        cwd = _BESIDE_REPOSITORY.split(cwd)[0]
    if cwd.startswith("/"):
        with suppress(OSError, ValueError):
            if repository := _repository(Path(cwd)):
                return str(repository)
    return _BESIDE_REPOSITORY.split(cwd)[0]


def project_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] or path


def _repository(directory: Path) -> Path | None:
    # Git is not run: the directory's name comes from a transcript, and its config is not ours.
    for folder in (directory, *directory.parents):
        marker = folder / ".git"
        if marker.is_dir():
            # A repository of dotfiles does not make one project of everything below the home.
            return folder if folder == directory or folder != Path.home() else None
        if marker.is_file():
            git_directory = folder / marker.read_text().removeprefix("gitdir:").strip()
            if git_directory.parent.name != "worktrees":
                return folder
            common = git_directory.parent.parent.resolve()
            return common.parent if common.name.startswith(".") else common
    return None
