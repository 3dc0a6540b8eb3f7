"""What is reviewed: a task's worktree, or the checkout that any other session ran in."""

import os
from functools import cached_property
from pathlib import Path

from agents_app.actions import lineage
from agents_app.actions.review import notes
from agents_app.actions.workspaces import owner_of, workspace_of
from agents_app.config import load_agents_config
from agents_app.worktrees import contents
from agents_app.worktrees.changes import Changes, FileChange, head_at, review, review_checkout
from agents_app.worktrees.config import config_of
from agents_app.worktrees.contents import Content
from agents_app.worktrees.planning import find_checkout
from sessions_app.core.check_results import review_folder
from sessions_app.core.errors import Conflict, UserError
from sessions_app.core.git import commit_of, query
from sessions_app.models import Session
from sessions_app.queries import subtree

_KEPT_LISTINGS = 8
_listings: dict[Path, Changes] = {}  # the latest of each review, oldest first


def why_no_diff(session: Session) -> str:
    """As far as that can be told without running git."""
    if session.held_in in ("import", "extra"):
        return "This session comes from another machine, so its checkout is not here."
    # Unlike Path.is_dir, this takes any text that a transcript may hold.
    if not (os.path.isabs(session.cwd) and os.path.isdir(session.cwd)):  # noqa: PTH112, PTH117
        return f"The session's directory {session.cwd} does not exist."
    return ""


def is_in_checkout(session: Session) -> bool:
    if why_no_diff(session):
        return False
    folders = (Path(session.cwd), *Path(session.cwd).parents)
    return any(os.path.lexists(folder / ".git") for folder in folders)


class Subject:
    def __init__(self, session: Session, *, patches: bool = False) -> None:
        workspace = workspace_of(session)
        self.own_worktree = worktree = workspace.own_worktree() if workspace else None
        if worktree:
            self.session = lineage.worktree_holder(owner_of(session))
            self.top, self.repository = worktree.top, worktree.repository
        else:
            if reason := why_no_diff(session):
                raise Conflict(reason)
            checkout = find_checkout(Path(session.cwd))
            if checkout is None:
                raise Conflict(
                    f"This session has no worktree, and {session.cwd} is in no git repository."
                )
            self.session, self.top, self.repository = session, checkout.top, checkout.repository
        self.folder = review_folder(self.session.id, worktree.top if worktree else None)
        self.project = config_of(self.repository, load_agents_config().projects)
        self._patches = patches

    @cached_property
    def changes(self) -> Changes:
        if self.own_worktree:
            found = review(self.own_worktree, self.project.copy_files, patches=self._patches)
        else:
            found = review_checkout(self.top, self._first_commit(), patches=self._patches)
        _listings.pop(self.folder, None)
        if not self._patches:
            _listings[self.folder] = found
        for folder in list(_listings)[:-_KEPT_LISTINGS]:
            _listings.pop(folder, None)
        return found

    def reuse_listing(self) -> None:
        """Take the list of files from the open page, which asks for each file separately."""
        if listing := _listings.get(self.folder):
            self.changes = listing

    def _first_commit(self) -> str | None:
        first = self.lineage[0]
        recorded = first.base_commit and commit_of(self.top, first.base_commit)
        shared = recorded and query(self.top, "merge-base", recorded, "HEAD")
        return shared or head_at(self.top, first.started_at)

    @cached_property
    def lineage(self) -> list[Session]:
        """The session and those that it continues in the same directory, oldest first."""
        return [each for each in lineage.chain(self.session) if each.cwd == self.session.cwd]

    @cached_property
    def sessions(self) -> list[Session]:
        """All whose work this is."""
        return [each for member in self.lineage for each in subtree(member)]

    @cached_property
    def notes(self) -> notes.Notes:
        return notes.load(self.folder)

    @cached_property
    def files(self) -> dict[str, FileChange]:
        return {file.path: file for file in self.changes.files}

    @cached_property
    def versions(self) -> dict[str, str]:
        return {path: self.version_of(path) for path in self.files}

    def version_of(self, path: str) -> str:
        if self.changes.end:
            return self._committed_versions.get(path, contents.ABSENT)
        return contents.version_on_disk(self.top, path)

    @cached_property
    def _committed_versions(self) -> dict[str, str]:
        return contents.versions_in_commit(self.repository, self.changes.end or "HEAD")

    def old(self, path: str) -> Content:
        file = self.files.get(path)
        if not self.changes.start or (file and file.is_new):
            return Content(b"")
        name = (file and file.old_path) or path
        return contents.in_commit(self.repository, self.changes.start, name)

    def new(self, path: str) -> Content:
        if self.changes.end:
            return contents.in_commit(self.repository, self.changes.end, path)
        return contents.on_disk(self.top, path)

    def require_file(self, path: str) -> None:
        """Only changed and committed files can be read: no ignored one, and none outside."""
        if path in self.files or any(path in look.versions for look in self.notes.looks):
            return
        start, is_plain = self.changes.start, not {"", ".", ".."} & set(path.split("/"))
        if not (
            start
            and is_plain
            and query(self.repository, "cat-file", "-t", f"{start}:{path}") == "blob"
        ):
            raise UserError(
                f"There is no file {path[:200]!r} in these changes. "
                "Give its path from the repository's top."
            )
