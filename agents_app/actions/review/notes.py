"""What the user has marked and written in a review. It is kept outside the cache."""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from msgspec import Struct

from agents_app.runtime import journal_writer
from sessions_app.core import paths, versioned_files
from sessions_app.core.check_results import review_folder


class Comment(Struct, kw_only=True):
    id: str
    path: str
    side: Literal["old", "new"]
    line: int
    quote: str  # the line's text, by which it is found again after it has moved
    text: str
    sent_at: int | None = None


class Look(Struct, kw_only=True):
    """The changed files as the user saw them once."""

    time: int
    versions: dict[str, str]  # by path
    reviewed: bool = False  # comments on it were sent


class Notes(versioned_files.Versioned, kw_only=True):
    comments: list[Comment] = []
    viewed: dict[str, str] = {}  # the version of each file that was ticked
    looks: list[Look] = []  # oldest first
    kept: bool = False  # of several attempts, this is the one that was merged

    @property
    def unsent(self) -> list[Comment]:
        return [each for each in self.comments if each.sent_at is None]


def load(folder: Path) -> Notes:
    return versioned_files.load(folder / "notes.json", Notes) or Notes()


def editing(folder: Path) -> AbstractContextManager[Notes]:
    return versioned_files.editing(folder / "notes.json", Notes)


def remove(session_id: str) -> None:
    """Delete the review of a session that is being deleted, unless another has its worktree."""
    opened = journal_writer.read_header(paths.journal(session_id))
    worktree = opened.workspace.get("worktree") if opened else None
    folder = review_folder(session_id, worktree)
    if not folder.exists():
        return
    has_other_owner = worktree and any(
        each.id != session_id
        and each.workspace.get("worktree") == worktree
        and (each.continued_from or worktree.endswith(each.id))
        for each in journal_writer.read_headers()
    )
    if not has_other_owner:
        shutil.rmtree(folder, ignore_errors=True)
