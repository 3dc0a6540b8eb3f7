"""Hooks that a new worktree lacks.

A relative core.hooksPath is looked up in each worktree, and git runs no hook if nothing is there.
Tools such as husky generate that folder and ignore it, so only the main checkout has it.
"""

from pathlib import Path

from sessions_app.core.git import list_paths, query


def ignored_hook_files(repository: Path) -> list[str]:
    """The main checkout's ignored files under core.hooksPath, from its top."""
    return _untracked_hook_files(repository, "--ignored", "--exclude-standard")


def hook_options(repository: Path, checkout: Path) -> list[str]:
    """Options for a git command in `checkout`, so that it runs the main checkout's hooks."""
    folder = _hooks_path(repository)
    if folder is None or not (repository / folder).is_dir():
        return []
    if (checkout / folder).is_dir() and not _untracked_hook_files(repository):
        return []  # they are committed, so the branch has its own
    return ["-c", f"core.hooksPath={repository / folder}"]


def _hooks_path(repository: Path) -> str | None:
    return query(repository, "config", "--type=path", "--get", "core.hooksPath") or None


def _untracked_hook_files(repository: Path, *options: str) -> list[str]:
    folder = _hooks_path(repository)
    if folder is None or repository not in (repository / folder).resolve().parents:
        return []
    return list_paths(repository, "ls-files", "--others", *options, "--", f":(literal){folder}")
