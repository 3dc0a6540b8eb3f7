"""What a task has changed since it left its base. Looking leaves the repository as it was."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from agents_app.worktrees.planning import Worktree
from sessions_app.git import ask, branch_tip, commit_of, git

MAX_FILES = 500
MAX_FILE_LINES = 3000
MAX_DIFF_LINES = 10_000
MAX_PATCH_CHARACTERS = 300_000
_DIFF = ("--literal-pathspecs", "diff", "--no-renames", "--no-ext-diff", "--no-color")


class FileChange(Struct):
    path: str
    added: int = 0
    removed: int = 0
    binary: bool = False
    patch: str | None = None  # None: not asked for, binary, or too large to show


class Changes(Struct, kw_only=True):
    present: bool  # the worktree has not been removed
    files: list[FileChange] = []  # committed or not; at most MAX_FILES
    file_count: int = 0
    added: int = 0
    removed: int = 0
    uncommitted: list[str] = []
    unmerged: list[str] = []  # "HASH subject" of each commit that the base lacks
    pull_request: str | None = None


def review(worktree: Worktree, copied: Sequence[str] = (), *, patches: bool = False) -> Changes:
    """`copied` holds the patterns of the project's files that were copied in: they are no work."""
    changes = Changes(
        present=worktree.exists(),
        unmerged=unmerged_commits(worktree),
        pull_request=ask(worktree.repository, "config", "--get", pull_request_key(worktree)),
    )
    if not changes.present:
        return changes
    top = worktree.top
    fork = ask(top, "merge-base", base_tip(worktree), "HEAD") or worktree.base_commit
    with _index_with_new_files(top, copied) as index:
        names = git(top, *_DIFF, "--numstat", "-z", "HEAD", "--", variables=index)
        changes.uncommitted = [file.path for file in _parse_numstat(names)]
        files = _parse_numstat(git(top, *_DIFF, "--numstat", "-z", fork, "--", variables=index))
        changes.files, changes.file_count = files[:MAX_FILES], len(files)
        changes.added = sum(file.added for file in files)
        changes.removed = sum(file.removed for file in files)
        for file in _small_enough(changes.files) if patches else ():
            patch = git(top, *_DIFF, fork, "--", file.path, variables=index)
            file.patch = patch if len(patch) <= MAX_PATCH_CHARACTERS else None
    return changes


def local_base(worktree: Worktree) -> str | None:
    """The local branch that the task is merged into: for origin/main, that is main."""
    names = [worktree.base]
    if commit_of(worktree.repository, f"refs/remotes/{worktree.base}"):
        names.append(worktree.base.partition("/")[2])
    return next((name for name in names if branch_tip(worktree.repository, name)), None)


def base_tip(worktree: Worktree) -> str:
    """The base as it now stands, unless it has gone or fallen behind the task's start."""
    branch = local_base(worktree)
    tip = branch and branch_tip(worktree.repository, branch)
    start = worktree.base_commit
    return tip if tip and ask(worktree.repository, "merge-base", tip, start) != tip else start


def unmerged_commits(worktree: Worktree) -> list[str]:
    # An agent may have moved the worktree off the task's branch.
    tips = {branch_tip(worktree.repository, worktree.branch)}
    if worktree.exists():
        tips.add(commit_of(worktree.top, "HEAD"))
    if not (known := sorted(filter(None, tips))):
        return []
    log = ("log", "--no-show-signature", "--format=%h %s")
    listing = git(worktree.repository, *log, *known, f"^{base_tip(worktree)}", "--")
    return list(filter(None, listing.split("\n")))


def pull_request_key(worktree: Worktree) -> str:
    """A git setting, which goes when the branch goes."""
    return f"branch.{worktree.branch}.sessionyardPullRequest"


def add_new_files(
    top: Path, copied: Sequence[str], *options: str, variables: dict[str, str] | None = None
) -> None:
    """Stage untracked files, but no copied one: a .env must not be pushed for want of a rule."""
    excluded = [f"--exclude=/{pattern.removeprefix('./')}" for pattern in copied]
    names = git(top, "ls-files", "-z", "--others", "--exclude-standard", *excluded)
    if names:
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        add = ("--literal-pathspecs", "add", *options, *from_stdin)
        git(top, *add, stdin=names, variables=variables)


@contextmanager
def _index_with_new_files(top: Path, copied: Sequence[str]) -> Iterator[dict[str, str]]:
    """git diffs only files that its index names, and the real index is the agent's."""
    with tempfile.TemporaryDirectory() as folder:
        real = git(top, "rev-parse", "--path-format=absolute", "--git-path", "index")
        index = {"GIT_INDEX_FILE": str(shutil.copy2(real, folder))}
        add_new_files(top, copied, "--intent-to-add", variables=index)
        yield index


def _parse_numstat(listing: str) -> list[FileChange]:
    files = []
    for line in filter(None, listing.split("\0")):
        added, removed, path = line.split("\t", 2)
        if added == "-":
            files.append(FileChange(path, binary=True))
        else:
            files.append(FileChange(path, int(added), int(removed)))
    return files


def _small_enough(files: list[FileChange]) -> Iterator[FileChange]:
    room = MAX_DIFF_LINES
    for file in files:
        lines = file.added + file.removed
        if not file.binary and lines <= min(room, MAX_FILE_LINES):
            room -= lines
            yield file
