"""What the New session form says about a directory before a task starts there."""

from collections.abc import Mapping

from msgspec import Struct

from agents_app.worktrees.config import ProjectConfig, config_of
from agents_app.worktrees.planning import base_choices, existing_directory, plan
from sessions_app.core.git import uncommitted


class Preview(Struct, kw_only=True):
    note: str = ""  # why the task would run in place
    bases: list[str] = []  # the default first
    left_behind: list[str] = []  # uncommitted files, which the worktree will lack
    project: ProjectConfig | None = None


def preview(cwd: str, projects: Mapping[str, ProjectConfig]) -> Preview:
    workspace = plan(cwd, "preview", "", worktree=True)
    worktree = workspace.own_worktree()
    if worktree is None:
        return Preview(note=workspace.note)
    directory = existing_directory(cwd)
    return Preview(
        bases=list(dict.fromkeys([worktree.base, *base_choices(directory)])),
        left_behind=uncommitted(directory),
        project=config_of(worktree.repository, projects),
    )
