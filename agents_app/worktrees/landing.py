"""Commit, merge, pull request and clean-up, each from the task's own worktree and branch.

Each answers with a sentence that says what was done, or raises Conflict.
"""

import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from agents_app.worktrees.changes import (
    Changes,
    add_new_files,
    local_base,
    pull_request_key,
    review,
    unmerged_commits,
)
from agents_app.worktrees.planning import Worktree
from sessions_app.errors import Conflict
from sessions_app.git import (
    ask,
    branch_tip,
    current_branch,
    git,
    repository_lock,
    uncommitted,
)
from sessions_app.programs import output, run

MAX_BODY_CHARACTERS = 65_000  # GitHub refuses more than 65,536
_REMOVED = "The worktree was removed. Resume the session to make it again."


class Losses(Struct):
    """What a clean-up would destroy."""

    files: list[str]
    commits: list[str]

    def __bool__(self) -> bool:
        return bool(self.files or self.commits)

    @property
    def confirmation(self) -> str:
        """Stands for this very list, so that work done since it was shown is not given up."""
        return hashlib.sha256(repr((self.files, self.commits)).encode()).hexdigest()[:16]


def why_not_commit(changes: Changes) -> str:
    if not changes.present:
        return _REMOVED
    return "" if changes.uncommitted else "There is nothing to commit."


def why_not_merge(worktree: Worktree, changes: Changes) -> str:
    if local_base(worktree) is None:
        return f"The task began at {worktree.base}, which is no local branch."
    return _why_not_land(worktree, changes)


def why_not_publish(worktree: Worktree, changes: Changes) -> str:
    if not changes.present:
        return _REMOVED
    if _remote(worktree) is None:
        return "The repository has no remote to push to."
    if not shutil.which("gh"):
        return "gh is not installed. Install the GitHub CLI, and run `gh auth login`."
    return _why_not_land(worktree, changes)


def commit(worktree: Worktree, message: str, copied: Sequence[str] = ()) -> str:
    _refuse(why_not_commit(review(worktree, copied)))
    top = worktree.top
    _refuse_other_branch(worktree)
    if conflicted := git(top, "diff", "--name-only", "--diff-filter=U"):
        raise Conflict(f"Conflicts are unresolved in {_some(conflicted.splitlines())}.")
    git(top, "add", "--update")
    add_new_files(top, copied)
    git(top, "commit", "--quiet", "--file=-", stdin=message)
    return f"Committed {git(top, 'rev-parse', '--short', 'HEAD')} to {worktree.branch}."


def merge(worktree: Worktree, copied: Sequence[str] = ()) -> str:
    """The merge is made apart from any checkout, and the base then only moves forward to it."""
    repository = worktree.repository
    with repository_lock(repository):
        _refuse(why_not_merge(worktree, review(worktree, copied)))
        _refuse_other_branch(worktree)
        target = local_base(worktree)
        assert target
        checkout = _checkout_of(repository, target)
        if checkout and (dirty := uncommitted(checkout, untracked=False)):
            raise Conflict(
                f"{target} has uncommitted changes in {checkout}: {_some(dirty)}. "
                "Commit or stash them first. Nothing was changed."
            )
        merged = _merge_commit(repository, worktree.branch, target)
        if checkout:
            git(checkout, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", merged)
        else:
            git(repository, "fetch", "--no-write-fetch-head", ".", f"{merged}:refs/heads/{target}")
    return f"Merged {worktree.branch} into {target}."


def publish(worktree: Worktree, title: str, body: str, copied: Sequence[str] = ()) -> str:
    """Push the branch, and open a pull request unless it has one."""
    _refuse(why_not_publish(worktree, review(worktree, copied)))
    _refuse_other_branch(worktree)
    remote, ref = _remote(worktree), f"refs/heads/{worktree.branch}"
    assert remote
    git(worktree.top, "push", "--quiet", "--set-upstream", "--", remote, f"{ref}:{ref}")
    options = [f"--head={worktree.branch}", f"--title={title}", "--body-file=-"]
    base = local_base(worktree) or worktree.base.removeprefix(f"{remote}/")
    if base != worktree.base_commit:
        options.append(f"--base={base}")
    created = run(worktree.top, "gh", "pr", "create", *options, stdin=body[:MAX_BODY_CHARACTERS])
    existed = "already exists" in created.stderr
    try:
        answer = created.stderr if existed else output(created)
    except Conflict as error:
        raise Conflict(f"Pushed {worktree.branch} to {remote}, but {error}") from None
    url = re.search(r"https?://\S+", answer)
    if url:
        with repository_lock(worktree.repository):
            git(worktree.top, "config", pull_request_key(worktree), url[0])
    verb = "updated" if existed else "opened"
    return f"Pushed {worktree.branch} and {verb} {url[0] if url else 'its pull request'}"


def losses(worktree: Worktree) -> Losses:
    files = uncommitted(worktree.top) if worktree.exists() else []
    return Losses(files, unmerged_commits(worktree))


def clean_up(worktree: Worktree, confirmation: str = "") -> str:
    """Remove the worktree and its branch. Work is lost only with its Losses.confirmation."""
    repository = worktree.repository
    with repository_lock(repository):
        lost = losses(worktree)
        if lost and confirmation != lost.confirmation:
            lists = {"uncommitted files": lost.files, "unmerged commits": lost.commits}
            listed = "; ".join(f"{name}: {_some(each)}" for name, each in lists.items() if each)
            raise Conflict(
                f"Cleaning up would lose {listed}. Nothing was removed. "
                f"To go on, confirm with {lost.confirmation}."
            )
        if worktree.exists():
            git(repository, "worktree", "remove", "--force", "--", str(worktree.top))
        else:
            worktree.forget()
        worktree.unfinished_mark.unlink(missing_ok=True)
        if branch_tip(repository, worktree.branch):
            git(repository, "branch", "--delete", "--force", "--", worktree.branch)
    return f"Removed the worktree and the branch {worktree.branch}."


def _why_not_land(worktree: Worktree, changes: Changes) -> str:
    if changes.uncommitted:
        return "Commit the task's changes first."
    return "" if changes.unmerged else f"The task has no commit that {worktree.base} lacks."


def _refuse(reason: str) -> None:
    if reason:
        raise Conflict(reason)


def _refuse_other_branch(worktree: Worktree) -> None:
    if worktree.exists() and (found := current_branch(worktree.top)) != worktree.branch:
        raise Conflict(
            f"The worktree is on {found or 'no branch'}, not on the task's {worktree.branch}. "
            f"Switch it back in {worktree.top}."
        )


def _merge_commit(repository: Path, branch: str, target: str) -> str:
    ours, theirs = (git(repository, "rev-parse", f"refs/heads/{name}") for name in (target, branch))
    if ask(repository, "merge-base", ours, theirs) == ours:
        return theirs
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    trial = run(repository, "git", "merge-tree", *options, ours, theirs)
    tree, *conflicted = trial.stdout.rstrip("\0").split("\0")
    if conflicted:
        raise Conflict(
            f"{branch} conflicts with {target} in {_some(conflicted)}. Nothing was changed. "
            f"You can ask the agent to merge {target} into its branch."
        )
    output(trial)
    message = f"Merge branch '{branch}' into {target}"
    return git(repository, "commit-tree", tree, "-p", ours, "-p", theirs, stdin=message)


def _checkout_of(repository: Path, branch: str) -> str | None:
    return (
        git(repository, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}") or None
    )


def _remote(worktree: Worktree) -> str | None:
    remotes = (ask(worktree.repository, "remote") or "").split()
    preferred = ask(worktree.repository, "config", "--get", "remote.pushDefault")
    return next((name for name in (preferred, "origin", *remotes) if name in remotes), None)


def _some(names: Sequence[str], limit: int = 10) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
