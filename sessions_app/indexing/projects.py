"""The repository that a directory belongs to, so that worktrees group under it."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# Agents keep their own worktrees here; the name still tells once the folder is gone.
_AGENT_WORKTREE = re.compile(r"/\.(?:claude|qwen|gemini)/worktrees/|/\.worktrees/")


@lru_cache(maxsize=4096)
def project_path(cwd: str) -> str:
    if cwd.startswith("/"):
        with suppress(OSError, ValueError):
            if repository := _repository(Path(cwd)):
                return str(repository)
    return _AGENT_WORKTREE.split(cwd)[0]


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
