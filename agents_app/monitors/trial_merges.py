"""Find out which files two tasks would conflict in. Nothing here modifies the repository."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agents_app.worktrees.planning import Worktree
from sessions_app.core.git import git, list_paths, scratch_storage
from sessions_app.core.programs import run

_IDENTITY = {
    f"GIT_{role}_{field}": "Sessionyard"
    for role in ("AUTHOR", "COMMITTER")
    for field in ("NAME", "EMAIL")
}


class Work(NamedTuple):
    """A line of commits, and the uncommitted files on top of it."""

    directory: Path
    tip: str
    files: frozenset[str]  # all that it changes
    uncommitted: frozenset[str] = frozenset()


def base_work(worktree: Worktree, base: str, tip: str) -> Work:
    """What the base has gained since the task's `tip` left it."""
    options = ("--name-only", "--no-renames", f"{tip}...{base}", "--")
    return Work(
        worktree.repository, base, frozenset(list_paths(worktree.repository, "diff", *options))
    )


def conflicting_files(repository: Path, one: Work, other: Work) -> list[str]:
    shared = one.files & other.files
    if not shared:
        return []
    with scratch_storage(repository) as elsewhere:
        variables = _IDENTITY | elsewhere
        commits = [_commit(work, shared & work.uncommitted, variables) for work in (one, other)]
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        trial = run(repository, "git", "merge-tree", *options, *commits, variables=variables)
    return sorted(shared.intersection(trial.stdout.split("\0")[1:]))


def _commit(work: Work, paths: Iterable[str], variables: dict[str, str]) -> str:
    """A throwaway commit of these files as they are on disk."""
    names = "\0".join(paths)
    if not names:
        return work.tip

    def plumbing(*arguments: str, stdin: str = "") -> str:
        no_side_effects = ("-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false")
        return git(work.directory, *no_side_effects, *arguments, stdin=stdin, variables=variables)

    plumbing("read-tree", work.tip)
    plumbing("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names + "\0")
    tree = plumbing("write-tree")
    return plumbing("commit-tree", "--no-gpg-sign", "-p", work.tip, "-m", "Trial", tree)
