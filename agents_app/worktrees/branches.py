"""A task's commits: the branch that holds them, and which of them its base already has."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from agents_app.worktrees.planning import Worktree
from sessions_app.core.git import (
    branch_tip,
    commit_of,
    current_branch,
    git,
    list_commits,
    query,
    scratch_storage,
)

# How many of the task's commits, and of the base's, are tried when looking for a squash merge.
_MAX_SQUASH_TRIALS = 20


class TaskCommits(Struct, frozen=True, kw_only=True):
    """One line of commits that was made for a task."""

    branch: str | None  # None for a detached HEAD
    tip: str
    unmerged: list[str]  # "HASH subject" of each commit that the base lacks, newest first
    squashed: str | None = None  # the newest commit whose changes the base has under other hashes
    squashed_into: str | None = None


def local_base(worktree: Worktree) -> str | None:
    """The local branch that the task is merged into: for origin/main, that is main."""
    names = [worktree.base]
    if commit_of(worktree.repository, f"refs/remotes/{worktree.base}"):
        names.append(worktree.base.partition("/")[2])
    return next((name for name in names if branch_tip(worktree.repository, name)), None)


def base_tip(worktree: Worktree) -> str:
    """The base's current commit; the task's start if the base is gone or has fallen behind it."""
    branch = local_base(worktree)
    tip = branch and branch_tip(worktree.repository, branch)
    start = worktree.base_commit
    return tip if tip and query(worktree.repository, "merge-base", tip, start) != tip else start


def find_commits(worktree: Worktree, base: str) -> list[TaskCommits]:
    """The worktree's HEAD, the task's branch, and branches that the agent committed to and left.

    Those with unmerged commits come first. One that is part of an earlier one is left out.
    """
    repository = worktree.repository
    found: list[TaskCommits] = []
    for branch, tip in _branch_tips(worktree):
        if not any(tip == each.tip or _is_ancestor(repository, tip, each.tip) for each in found):
            found.append(_compare(worktree, branch, tip, base))
    return sorted(found, key=lambda commits: not commits.unmerged)


def find_squash(worktree: Worktree, tip: str) -> tuple[str, str] | None:
    """The newest commit up to `tip` that was squashed or rebased onto the base, and that base.

    The base's upstream counts too, since a pull request is merged there first.
    """
    repository, local = worktree.repository, local_base(worktree)
    upstream = local and query(repository, "rev-parse", "--abbrev-ref", f"{local}@{{upstream}}")
    for name in dict.fromkeys(filter(None, [local, upstream, worktree.base])):
        base = commit_of(repository, name)
        if base and (commit := _newest_squashed(repository, tip, base)):
            return commit, name
    return None


def _branch_tips(worktree: Worktree) -> Iterator[tuple[str | None, str]]:
    if worktree.exists() and (head := commit_of(worktree.top, "HEAD")):
        yield current_branch(worktree.top), head
    if tip := branch_tip(worktree.repository, worktree.branch):
        yield worktree.branch, tip
    if not worktree.exists():
        return
    reflog = query(
        worktree.top, "log", "-g", "--no-show-signature", "--format=%H %gs", "HEAD", "--"
    )
    entries = [line.split() for line in (reflog or "").split("\n") if " " in line.strip()]
    made_here = {words[0] for words in entries if words[1].startswith("commit")}
    for name in dict.fromkeys(words[-1] for words in entries if words[1] == "checkout:"):
        if (tip := branch_tip(worktree.repository, name)) and tip in made_here:
            yield name, tip


def _compare(worktree: Worktree, branch: str | None, tip: str, base: str) -> TaskCommits:
    unmerged = list_commits(worktree.repository, tip, f"^{base}")
    squash = find_squash(worktree, tip) if unmerged else None
    if squash is None:
        return TaskCommits(branch=branch, tip=tip, unmerged=unmerged)
    squashed, name = squash
    unmerged = list_commits(worktree.repository, tip, f"^{base}", f"^{squashed}")
    return TaskCommits(
        branch=branch, tip=tip, unmerged=unmerged, squashed=squashed, squashed_into=name
    )


def _is_ancestor(repository: Path, older: str, newer: str) -> bool:
    return query(repository, "merge-base", "--is-ancestor", older, newer) is not None


@lru_cache(maxsize=256)  # commits never change, and an open page asks every few seconds
def _newest_squashed(repository: Path, tip: str, base: str) -> str | None:
    """A commit counts as squashed if it changes something, yet merging it would change nothing.

    The base may have edited the same lines again since, so `tip` is also tried against the first
    commits of the base that touch one of its files.
    """
    fork = query(repository, "merge-base", tip, base)
    if fork is None or fork in (tip, base):
        return None
    limit = f"--max-count={_MAX_SQUASH_TRIALS}"
    for commit in git(repository, "rev-list", "--first-parent", limit, tip, f"^{base}").split():
        names = git(repository, "diff", "--name-only", "--no-renames", "-z", f"{base}...{commit}")
        if not names:
            continue
        touching = ("rev-list", "--reverse", base, f"^{fork}", "--", names.split("\0")[0])
        earlier = git(repository, "--literal-pathspecs", *touching).split()
        if not earlier:
            continue
        trials = [base, *earlier[:_MAX_SQUASH_TRIALS]] if commit == tip else [base]
        if any(_adds_nothing(repository, commit, each) for each in dict.fromkeys(trials)):
            return commit
    return None


def _adds_nothing(repository: Path, commit: str, base: str) -> bool:
    with scratch_storage(repository) as elsewhere:
        merged = query(repository, "merge-tree", "--write-tree", base, commit, variables=elsewhere)
    return merged == git(repository, "rev-parse", f"{base}^{{tree}}")
