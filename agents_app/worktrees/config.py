"""A project's settings for new worktrees, and its check."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from pydantic import Field, field_validator

from sessions_app.core.config import ConfigSection


class ProjectConfig(ConfigSection):
    copy_files: list[str] = []  # paths or glob patterns, from the repository's top
    setup: str = ""  # a shell command, run at the worktree's top
    setup_timeout_minutes: float = Field(default=15, gt=0)
    check: str = ""  # likewise, when a task completes and on demand
    check_timeout_minutes: float = Field(default=15, gt=0, le=24 * 60)

    @field_validator("check")
    @classmethod
    def _is_a_command(cls, command: str) -> str:
        if "\0" in command:
            raise ValueError("a command cannot hold a NUL character")
        return command.strip()

    @field_validator("copy_files")
    @classmethod
    def _inside_the_repository(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            path = PurePosixPath(pattern)
            if not path.parts or path.is_absolute() or {"..", ".git"} & set(path.parts):
                raise ValueError(f"{pattern!r} is not a path inside the repository")
        return patterns


def config_of(repository: Path, projects: Mapping[str, ProjectConfig]) -> ProjectConfig:
    for path, project in projects.items():
        if Path(path).expanduser().resolve() == repository:
            return project
    return ProjectConfig()
