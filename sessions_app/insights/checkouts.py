"""Tell a repository's worktrees from its own folders, by path alone: they may be long gone."""

from pathlib import PurePosixPath

_NESTS = ("worktrees", ".worktrees")  # where agents put worktrees inside the repository


def checkout_of(cwd: str, project_path: str) -> str:
    """The top of the working tree that a session of this project ran in."""
    directory = PurePosixPath(cwd)
    if not directory.is_relative_to(project_path):
        return cwd or project_path
    parts = directory.relative_to(project_path).parts
    for depth, part in enumerate(parts[:-1]):
        if part in _NESTS:
            return str(PurePosixPath(project_path, *parts[: depth + 2]))
    return project_path
