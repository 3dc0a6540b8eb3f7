"""Merge with `git merge`, so that the user's settings and hooks apply; undo it if it fails."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agents_app.worktrees.hooks import hook_options
from agents_app.worktrees.operations import unfinished_operation
from sessions_app.core import paths
from sessions_app.core.errors import Conflict
from sessions_app.core.git import PATHS_FROM_STDIN, git, list_paths, name_first_few, uncommitted
from sessions_app.core.programs import CommandFailed, output, run


def merge_into(repository: Path, source: str, target: str) -> None:
    """Merge a branch or commit into the local branch `target`. Needs the repository's lock."""
    changed = _trial_merge(repository, source, target)
    with _checkout_of(repository, target) as checkout:
        _require_clean(checkout, target, changed)
        hooks = hook_options(repository, checkout)
        before = git(checkout, "rev-parse", "HEAD")
        try:
            git(checkout, *hooks, "merge", "--quiet", "--no-edit", "--", source)
            if git(checkout, "rev-parse", "HEAD") == before:
                # The branch's mergeOptions hold --squash or --no-commit.
                git(checkout, *hooks, "commit", "--quiet", "--no-edit")
        except CommandFailed as failure:
            if git(checkout, "rev-parse", "HEAD") != before:
                raise Conflict(f"The merge was made, but then {failure}") from None
            _undo(checkout, changed)
            # git's closing advice is about the half-made merge that was just undone.
            reason = str(failure).partition("Not committing merge;")[0].strip()
            raise Conflict(f"{reason}\nNothing was changed.") from None


def _trial_merge(repository: Path, source: str, target: str) -> dict[str, str]:
    """Each file that the merge would change, with git's letter for how. It touches no checkout."""
    ours = f"refs/heads/{target}"
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    trial = run(repository, "git", "merge-tree", *options, ours, source)
    tree, *conflicted = trial.stdout.rstrip("\0").split("\0")
    if conflicted:
        raise Conflict(
            f"{source} conflicts with {target} in {name_first_few(conflicted)}. "
            "Nothing was changed. "
            f"You can ask the agent to merge {target} into its branch."
        )
    output(trial)
    fields = list_paths(repository, "diff-tree", "-r", "--name-status", ours, tree)
    return dict(zip(fields[1::2], fields[::2], strict=True))


@contextmanager
def _checkout_of(repository: Path, branch: str) -> Iterator[Path]:
    """Where the branch is checked out; if nowhere, a temporary worktree."""
    found = git(repository, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    if found:
        yield Path(found)
        return
    with tempfile.TemporaryDirectory(prefix=".merge-", dir=paths.worktrees()) as folder:
        git(repository, "worktree", "add", "--quiet", "--no-checkout", "--", folder, branch)
        try:
            git(folder, "reset", "--quiet", "--hard", "--no-recurse-submodules")
            yield Path(folder)
        finally:
            git(repository, "worktree", "remove", "--force", "--", folder)


def _require_clean(checkout: Path, target: str, changed: dict[str, str]) -> None:
    if operation := unfinished_operation(checkout):
        raise Conflict(
            f"{target} has an unfinished {operation.name} in {checkout}. "
            "Finish or abort it first. Nothing was changed."
        )
    if dirty := uncommitted(checkout, untracked=False):
        raise Conflict(
            f"{target} has uncommitted changes in {checkout}: {name_first_few(dirty)}. "
            "Commit or stash them first. Nothing was changed."
        )
    if in_the_way := _untracked_in_the_way(checkout, changed):
        raise Conflict(
            f"The merge would overwrite untracked or ignored files in {checkout}: "
            f"{name_first_few(in_the_way)}. Move them first. Nothing was changed."
        )


def _untracked_in_the_way(checkout: Path, changed: dict[str, str]) -> list[str]:
    """Unless it fast-forwards, git overwrites ignored files even with --no-overwrite-ignore."""
    found = set()
    for name in (name for name, letter in changed.items() if letter == "A"):
        file = checkout / name
        if file.is_dir() and not file.is_symlink():
            found.update(list_paths(checkout, "ls-files", "--others", "--", f":(literal){name}"))
        elif os.path.lexists(file):
            found.add(name)
        for parent in Path(name).parents[:-1]:
            blocks = (checkout / parent).is_symlink() or (checkout / parent).is_file()
            if blocks and str(parent) not in changed:
                found.add(str(parent))
    return sorted(found)


def _undo(checkout: Path, changed: dict[str, str]) -> None:
    """Put back the files that the merge wrote. `merge --abort` fails if a hook has edited one."""
    staged = list_paths(checkout, "diff-index", "--cached", "--name-only", "HEAD")
    if written := [name for name in staged if name in changed]:
        restore = ("restore", "--source=HEAD", "--staged", "--worktree", "--no-recurse-submodules")
        git(checkout, "--literal-pathspecs", *restore, *PATHS_FROM_STDIN, stdin="\0".join(written))
    git(checkout, "reset", "--quiet")  # also forgets the merge and its proposed message
