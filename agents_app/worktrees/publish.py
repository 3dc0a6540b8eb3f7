"""The actions of the Changes page: commit, abort, merge, pull request and clean up.

Each returns a sentence that says what was done, or raises Conflict. `confirmation` is that
of the Changes or Losses that the user saw; an action refuses if they have changed since.
"""

import re
import shutil
from collections.abc import Sequence

from agents_app.worktrees import remotes
from agents_app.worktrees.branches import local_base
from agents_app.worktrees.changes import (
    Changes,
    add_new_files,
    copied_changes,
    pull_request_key,
    review,
    stat_signature,
)
from agents_app.worktrees.hooks import hook_options
from agents_app.worktrees.losses import Losses
from agents_app.worktrees.merging import merge_into
from agents_app.worktrees.planning import Worktree
from sessions_app.core.errors import Conflict
from sessions_app.core.git import (
    PATHS_FROM_STDIN,
    branch_tip,
    git,
    list_paths,
    name_first_few,
    repository_lock,
)
from sessions_app.core.programs import output, run

MAX_BODY_CHARACTERS = 65_000  # GitHub refuses more than 65,536
_REMOVED = "The worktree was removed. Resume the session to recreate it."
_STALE = "The task has changed since this was shown, so nothing was done. Review it again."


def why_not_commit(worktree: Worktree, changes: Changes) -> str:
    if not changes.present:
        return _REMOVED
    if changes.conflicts:
        return f"Conflicts are unresolved in {name_first_few(changes.conflicts)}."
    if changes.operation and changes.operation.name == "rebase":
        return "A rebase is unfinished. Ask the agent to finish it, or abort it."
    if not (changes.uncommitted or changes.operation):
        return "There is nothing to commit."
    if changes.checked_out and changes.checked_out == local_base(worktree):
        return f"The worktree is on {changes.checked_out}, the task's base. Switch it back first."
    return ""


def why_not_abort(changes: Changes) -> str:
    return "" if changes.operation else "No merge or rebase is unfinished."


def why_not_merge(worktree: Worktree, changes: Changes) -> str:
    if local_base(worktree) is None:
        return f"The task began at {worktree.base}, which is no local branch."
    return _why_not_ready(worktree, changes)


def why_not_publish(worktree: Worktree, changes: Changes) -> str:
    if not changes.present:
        return _REMOVED
    if remotes.push_remote(worktree) is None:
        return "The repository has no remote to push to."
    if not shutil.which("gh"):
        return "gh is not installed. Install the GitHub CLI, and run `gh auth login`."
    return _why_not_ready(worktree, changes)


def commit(
    worktree: Worktree, message: str, copied: Sequence[str] = (), confirmation: str = ""
) -> str:
    """Commit all uncommitted work, which also concludes an unfinished merge."""
    top, changes = worktree.top, _review_unchanged(worktree, copied, confirmation)
    _raise_if(why_not_commit(worktree, changes))
    branch = changes.checked_out or "no branch"
    if branch != worktree.branch and not confirmation:
        raise Conflict(
            f"The worktree is on {branch}, not on the task's {worktree.branch}. "
            f"To commit there, confirm with {changes.confirmation}."
        )
    states = [stat_signature(top / name) for name in changes.uncommitted]
    _stage(worktree, copied, changes)
    # The agent may still be writing.
    staged = list_paths(top, "diff-index", "--cached", "--name-only", "HEAD")
    unseen = set(staged) - set(changes.uncommitted) - copied_changes(worktree, copied)
    if unseen or states != [stat_signature(top / name) for name in changes.uncommitted]:
        raise Conflict(_STALE)
    hooks = hook_options(worktree.repository, top)
    git(top, *hooks, "commit", "--quiet", "--file=-", stdin=message)
    return f"Committed {git(top, 'rev-parse', '--short', 'HEAD')} to {branch}."


def abort(worktree: Worktree, copied: Sequence[str] = (), confirmation: str = "") -> str:
    """Give up an unfinished merge or rebase, with the conflict resolutions made so far."""
    changes = _review_unchanged(worktree, copied, confirmation)
    _raise_if(why_not_abort(changes))
    assert changes.operation
    name = changes.operation.name
    if changes.uncommitted and not confirmation:
        raise Conflict(
            f"Aborting the {name} may undo changes to {', '.join(changes.uncommitted)}. "
            f"To continue, confirm with {changes.confirmation}."
        )
    git(worktree.top, name, "--abort")
    return f"Aborted the {name}."


def merge(worktree: Worktree, copied: Sequence[str] = (), confirmation: str = "") -> str:
    with repository_lock(worktree.repository):
        changes = _review_unchanged(worktree, copied, confirmation)
        _raise_if(why_not_merge(worktree, changes))
        target = local_base(worktree)
        assert target and changes.source
        merge_into(worktree.repository, changes.source, target)
    return f"Merged {changes.source} into {target}."


def publish(
    worktree: Worktree, title: str, body: str, copied: Sequence[str] = (), confirmation: str = ""
) -> str:
    """Push the work under the task's branch name, and open a pull request unless it has one."""
    changes = _review_unchanged(worktree, copied, confirmation)
    _raise_if(why_not_publish(worktree, changes))
    remote = remotes.push_remote(worktree)
    assert remote and changes.source_tip
    if not confirmation and (
        extra := remotes.unpushed_base_commits(worktree, changes.source_tip, ask_remote=remote)
    ):
        raise Conflict(
            f"This would also push commits of {worktree.base} that no remote has: "
            f"{', '.join(extra)}. Nothing was pushed. "
            f"To continue, confirm with {changes.confirmation}."
        )
    ref = f"refs/heads/{worktree.branch}"
    source = ref if changes.source == worktree.branch else changes.source_tip
    hooks = hook_options(worktree.repository, worktree.top)
    git(worktree.top, *hooks, "push", "--quiet", "--set-upstream", "--", remote, f"{source}:{ref}")
    try:
        return f"Pushed {worktree.branch} and {_open_pull_request(worktree, remote, title, body)}"
    except Conflict as error:
        raise Conflict(f"Pushed {worktree.branch} to {remote}, but {error}") from None


def clean_up(worktree: Worktree, confirmation: str = "") -> str:
    """Remove the worktree and its branch. Work is lost only with its Losses.confirmation."""
    repository = worktree.repository
    with repository_lock(repository):
        lost = Losses(worktree)
        if lost and confirmation != lost.confirmation:
            listing = "; ".join(f"{kind}: {', '.join(each)}" for kind, each in lost.by_kind.items())
            raise Conflict(
                f"Cleaning up would lose {listing}. Nothing was removed. "
                f"To continue, confirm with {lost.confirmation}."
            )
        if worktree.exists():
            git(repository, "worktree", "remove", "--force", "--", str(worktree.top))
        else:
            worktree.forget()
        worktree.setup_marker.unlink(missing_ok=True)
        if branch_tip(repository, worktree.branch):
            git(repository, "branch", "--delete", "--force", "--", worktree.branch)
    return f"Removed the worktree and the branch {worktree.branch}."


def require_unchanged(changes: Changes, confirmation: str) -> None:
    if confirmation and confirmation != changes.confirmation:
        raise Conflict(_STALE)


def _review_unchanged(worktree: Worktree, copied: Sequence[str], confirmation: str) -> Changes:
    changes = review(worktree, copied)
    require_unchanged(changes, confirmation)
    return changes


def _stage(worktree: Worktree, copied: Sequence[str], changes: Changes) -> None:
    """Stage everything but the copied files, and unstage those that the agent staged."""
    top, held_back = worktree.top, copied_changes(worktree, copied)
    pathspecs = [".", *(f":(exclude,literal){name}" for name in held_back)]
    git(top, "add", "--update", *PATHS_FROM_STDIN, stdin="\0".join(pathspecs))
    add_new_files(top, copied)
    if held_back and changes.operation and changes.operation.name == "merge":
        held_back -= set(list_paths(top, "ls-tree", "-r", "--name-only", "MERGE_HEAD"))
    if held_back:
        reset = ("--literal-pathspecs", "reset", "--quiet", *PATHS_FROM_STDIN)
        git(top, *reset, stdin="\0".join(held_back))


def _open_pull_request(worktree: Worktree, remote: str, title: str, body: str) -> str:
    head = remotes.pull_request_head(worktree, remote)
    options = [f"--head={head}", f"--title={title}", "--body-file=-"]
    if base := remotes.pull_request_base(worktree):
        options.append(f"--base={base}")
    created = run(worktree.top, "gh", "pr", "create", *options, stdin=body[:MAX_BODY_CHARACTERS])
    existed = "already exists" in created.stderr
    url = re.search(r"https?://\S+", created.stderr if existed else output(created))
    if url:
        with repository_lock(worktree.repository):
            git(worktree.top, "config", pull_request_key(worktree), url[0])
    return f"{'updated' if existed else 'opened'} {url[0] if url else 'its pull request'}"


def _why_not_ready(worktree: Worktree, changes: Changes) -> str:
    if changes.operation:
        return (
            f"A {changes.operation.name} is unfinished in the worktree. Finish or abort it first."
        )
    if changes.uncommitted:
        return "Commit the task's changes first."
    if changes.unmerged:
        return ""
    if changes.squashed_into:
        return f"The task was squashed or rebased into {changes.squashed_into} already."
    return f"The task has no commit that {worktree.base} lacks."


def _raise_if(reason: str) -> None:
    if reason:
        raise Conflict(reason)
