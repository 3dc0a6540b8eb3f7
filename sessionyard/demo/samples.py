"""Write the sample repositories, and the sessions that led to their present state."""

import os
import subprocess
import time
from pathlib import Path

import msgspec

from sessions_app.core.entries import Json
from sessionyard.demo.formats import FORMATS
from sessionyard.demo.story import Story


class Repository(msgspec.Struct, forbid_unknown_fields=True):
    files: dict[str, str]  # as they were before the first session
    worktrees: dict[str, str] = {}  # each one's branch


class Samples(msgspec.Struct, forbid_unknown_fields=True):
    repositories: dict[str, Repository]
    sessions: list[Story]  # those of one directory oldest first
    tasks: list[Json]


def write_samples(home: Path) -> Samples:
    samples = msgspec.toml.decode(
        Path(__file__).with_name("samples.toml").read_bytes(), type=Samples
    )
    for name, repository in samples.repositories.items():
        _create(home, name, repository)
    for story in samples.sessions:
        start, directory = time.time() - story.hours_ago * 3600, home / story.directory
        for path, text, modified in FORMATS[story.agent](story, start, directory):
            _write(home / path, text)
            os.utime(home / path, (modified, modified))
        if _apply_edits(story, directory):
            _git(directory, "commit", "--all", "--message", story.title)
    return samples


def _create(home: Path, name: str, repository: Repository) -> None:
    top = home / name
    for path, text in repository.files.items():
        _write(top / path, text)
    _git(top, "init", "--initial-branch", "main")
    _git(top, "add", ".")
    _git(top, "commit", "--message", "Start the sample project")
    for worktree, branch in repository.worktrees.items():
        _git(top, "worktree", "add", "-b", branch, str(home / worktree))


def _apply_edits(story: Story, directory: Path) -> bool:
    edits = [step for step in story.steps if step.do == "edit"]
    for edit in edits:
        before, after = (directory / edit.path).read_text().split(edit.old)
        _write(directory / edit.path, before + edit.new + after)
    return bool(edits)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _git(directory: Path, *arguments: str) -> None:
    subprocess.run(["git", *arguments], cwd=directory, check=True, capture_output=True)
