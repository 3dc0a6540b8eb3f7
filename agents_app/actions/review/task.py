"""The git actions on a task's worktree, and why each is not possible."""

from collections.abc import Callable
from functools import cached_property

from asgiref.sync import async_to_sync

from agents_app.actions import service
from agents_app.actions.review import checks, notes
from agents_app.actions.review.subject import Subject
from agents_app.actions.workspaces import why_in_use, worktree_of
from agents_app.inputs import ChangesInput
from agents_app.worktrees import publish, remotes
from agents_app.worktrees.branches import local_base
from agents_app.worktrees.losses import Losses
from agents_app.worktrees.planning import public_title
from sessions_app.bundles.lazy_export import summary_markdown
from sessions_app.core.errors import Conflict
from sessions_app.core.git import list_commits
from sessions_app.core.git_output import OWN_ACTION
from sessions_app.models import Session


class TaskReview(Subject):
    """Raises Conflict for a session that has no worktree of its own."""

    def __init__(self, session: Session, *, patches: bool = False) -> None:
        self.worktree = worktree_of(session)
        super().__init__(session, patches=patches)
        self._copied = self.project.copy_files

    @cached_property
    def title(self) -> str:
        return public_title(self.session.title)

    @cached_property
    def target(self) -> str:
        return local_base(self.worktree) or self.worktree.base

    @cached_property
    def losses(self) -> Losses:
        return Losses(self.worktree)

    @cached_property
    def commit_message(self) -> str:
        operation = self.changes.operation
        return (operation and operation.message) or self.title

    @cached_property
    def unpushed_base_commits(self) -> list[str]:
        tip = self.changes.source_tip
        return remotes.unpushed_base_commits(self.worktree, tip) if tip else []

    @cached_property
    def summary(self) -> str:
        return summary_markdown(self.session)

    @cached_property
    def check(self) -> checks.CheckState | None:
        return checks.state_of(self)

    @cached_property
    def merge_risk(self) -> str:
        return checks.merge_risk(self, self.check)

    @property
    def confirmation(self) -> str:
        """That of the changes, followed by the check's status if a merge must confirm it."""
        status = self.check.status if self.check else "unchecked"
        return self.changes.confirmation + (f"-{status}" if self.merge_risk else "")

    @cached_property
    def why_not(self) -> dict[str, str]:
        gone = not (self.changes.present or self.changes.source)
        commit = publish.why_not_commit(self.worktree, self.changes)
        merge = publish.why_not_merge(self.worktree, self.changes)
        still_working = "It is still working." if self.session.is_busy else ""
        return {
            "commit": commit,
            "abort": publish.why_not_abort(self.changes),
            "merge": merge,
            "keep": still_working or (commit if self.changes.uncommitted else merge),
            "pull_request": publish.why_not_publish(self.worktree, self.changes),
            "clean_up": "The worktree was removed." if gone else why_in_use(self.worktree),
        }

    def commit(self, wanted: ChangesInput) -> str:
        message = wanted.message.strip() or self.commit_message
        outcome = publish.commit(self.worktree, message, self._copied, _of_changes(wanted))
        self._record_commit("Commit", self.changes.checked_out or "HEAD")
        return outcome

    def abort(self, wanted: ChangesInput) -> str:
        return publish.abort(self.worktree, self._copied, _of_changes(wanted))

    def merge(self, wanted: ChangesInput) -> str:
        self._require_mergeable("merge", wanted)
        return self._merge(self.changes.confirmation)

    def keep(self, wanted: ChangesInput) -> str:
        """Commit what is uncommitted, and merge it."""
        self._require_mergeable("keep", wanted)
        if not self.changes.uncommitted:
            outcome = self.merge(wanted)
        else:
            committed = self.commit(wanted)
            try:
                outcome = f"{committed} {self._merge()}"
            except Conflict as error:
                raise Conflict(f"{committed} The merge failed: {error}") from None
        with notes.editing(self.folder) as own:
            own.kept = True
        return outcome

    def pull_request(self, wanted: ChangesInput) -> str:
        title = wanted.title.strip() or self.title
        confirmation = _of_changes(wanted)
        outcome = publish.publish(self.worktree, title, self.summary, self._copied, confirmation)
        self._record("Pull request", outcome)
        return outcome

    def clean_up(self, wanted: ChangesInput) -> str:
        if reason := why_in_use(self.worktree):
            raise Conflict(reason)
        return publish.clean_up(self.worktree, wanted.confirm)

    def _merge(self, confirmation: str = "") -> str:
        outcome = publish.merge(self.worktree, self._copied, confirmation)
        self._record_commit("Merge", self.target)
        return outcome

    def _record_commit(self, action: str, branch: str) -> None:
        """In the words that `git commit` prints."""
        directory = self.top if self.worktree.exists() else self.repository
        sha, _, subject = list_commits(directory, "-1", branch)[0].partition(" ")
        self._record(action, f"[{branch} {sha}] {subject}")

    def _record(self, action: str, outcome: str) -> None:
        """Add a notice to the transcript, by which search finds the commit or pull request."""
        async_to_sync(service.add_notice)(self.session, f"{OWN_ACTION}{action}\n{outcome}")

    def _require_mergeable(self, action: str, wanted: ChangesInput) -> None:
        publish.require_unchanged(self.changes, _of_changes(wanted))
        if reason := self.why_not[action]:
            raise Conflict(reason)
        if self.merge_risk and wanted.confirm != self.confirmation:
            raise Conflict(
                f"{self.merge_risk} Nothing was merged. "
                f"To continue, confirm with {self.confirmation}."
            )


ACTIONS: dict[str, Callable[[TaskReview, ChangesInput], str]] = {
    "commit": TaskReview.commit,
    "abort": TaskReview.abort,
    "merge": TaskReview.merge,
    "keep": TaskReview.keep,
    "pull-request": TaskReview.pull_request,
    "clean-up": TaskReview.clean_up,
}


def subject_of(session: Session, *, patches: bool = False) -> Subject:
    """A TaskReview where the session has a worktree, else the review of its checkout."""
    has_worktree = session.driven and session.driven["workspace"].get("worktree")
    return (TaskReview if has_worktree else Subject)(session, patches=patches)


def _of_changes(wanted: ChangesInput) -> str:
    return wanted.confirm.partition("-")[0]
