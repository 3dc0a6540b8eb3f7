"""What a task has changed since it left its base. Nothing here modifies the repository."""

import filecmp
import hashlib
import os
import re
import shutil
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from agents_app.worktrees.branches import TaskCommits, base_tip, find_commits
from agents_app.worktrees.operations import Operation, unfinished_operation, unresolved_conflicts
from agents_app.worktrees.planning import Worktree
from sessions_app.core.git import (
    commit_of,
    current_branch,
    git,
    list_paths,
    query,
    scratch_storage,
    uncommitted,
)

MAX_FILES = 3000
MAX_FILE_LINES = 3000
MAX_DIFF_LINES = 10_000
MAX_PATCH_CHARACTERS = 300_000
_DIFF = (
    *("--literal-pathspecs", "diff", "--no-ext-diff", "--no-color", "--submodule=short"),
    "--ignore-submodules=dirty",  # edits inside a submodule are not the task's to commit
)


class FileChange(Struct):
    path: str
    added: int = 0
    removed: int = 0
    binary: bool = False
    patch: str | None = None  # None: not asked for, binary, or too large to show
    old_path: str | None = None  # if it was renamed
    is_new: bool = False


class Changes(Struct, kw_only=True):
    present: bool  # the worktree has not been removed
    files: list[FileChange] = []  # committed or not; at most MAX_FILES
    start: str | None = None  # the commit that the diff starts from
    end: str | None = None  # the one that it ends at; None for the files on disk
    file_count: int = 0
    added: int = 0
    removed: int = 0
    uncommitted: list[str] = []
    checked_out: str | None = None  # the worktree's branch, which an agent may have switched
    source: str | None = None  # the branch, or detached commit, that a merge or a push takes
    source_tip: str | None = None
    unmerged: list[str] = []  # "HASH subject" of each of its commits that the base lacks
    other_branches: list[str] = []  # further branches of the task that have unmerged commits
    squashed_into: str | None = None  # the base that has its earlier commits under other hashes
    operation: Operation | None = None
    conflicts: list[str] = []
    nested_repositories: list[str] = []  # untracked ones, which a commit leaves out
    pull_request: str | None = None
    confirmation: str = ""  # changes with any of the above, and with the files' content


def review(worktree: Worktree, copied: Sequence[str] = (), *, patches: bool = False) -> Changes:
    """Collect a task's commits, uncommitted files and diff.

    `copied` holds the project's `copy_files` patterns, whose files do not count as changes. The
    diff normally runs from the base to the files on disk. If the worktree is gone, or is clean and
    has left the branch with the task's work, it runs to that branch's tip instead.
    """
    repository, top, base = worktree.repository, worktree.top, base_tip(worktree)
    changes = Changes(
        present=worktree.exists(),
        pull_request=query(repository, "config", "--get", pull_request_key(worktree)),
    )
    changes.checked_out = current_branch(top) if changes.present else None
    if not (found := find_commits(worktree, base)):
        return changes
    commits, *others = found
    changes.source, changes.source_tip = commits.branch or commits.tip, commits.tip
    changes.unmerged, changes.squashed_into = commits.unmerged, commits.squashed_into
    changes.other_branches = [each.branch for each in others if each.branch and each.unmerged]

    head = commit_of(top, "HEAD") if changes.present else None
    committed = _Diff(repository, _diff_start(worktree, base, commits), commits.tip)
    if head is None:
        _add_files(changes, committed, patches)
    else:
        changes.operation = unfinished_operation(top)
        changes.conflicts = unresolved_conflicts(top)
        excluded = copied_changes(worktree, copied)
        with _temporary_index(top) as index:
            changes.nested_repositories = add_new_files(top, copied, "-N", variables=index)
            edits = _Diff(top, head, index=index).files(renames=False)
            changes.uncommitted = [file.path for file in edits if file.path not in excluded]
            if head == commits.tip:
                diff = _Diff(top, committed.start, index=index)
            elif changes.uncommitted:
                diff = _Diff(top, query(top, "merge-base", base, head) or head, index=index)
            else:
                diff = committed
            _add_files(changes, diff, patches, excluded)

    state = (
        (
            head,
            changes.checked_out,
            changes.operation,
            changes.source,
            commits.tip,
            changes.unmerged,
        ),
        [(name, stat_signature(top / name)) for name in changes.uncommitted],
    )
    changes.confirmation = hashlib.sha256(repr(state).encode()).hexdigest()[:16]
    return changes


def review_checkout(top: Path, start: str | None, *, patches: bool = False) -> Changes:
    """The diff of the user's own checkout, from a commit (or from nothing) to the files on disk."""
    changes = Changes(present=True, checked_out=current_branch(top))
    empty_tree = git(top, "hash-object", "-t", "tree", "--stdin")
    with _temporary_index(top) as index:
        changes.nested_repositories = add_new_files(top, (), "-N", variables=index)
        edits = _Diff(top, commit_of(top, "HEAD") or empty_tree, index=index).files(renames=False)
        changes.uncommitted = [file.path for file in edits]
        _add_files(changes, _Diff(top, start or empty_tree, index=index), patches)
    return changes


def head_at(top: Path, time: int) -> str | None:
    """The last commit of HEAD's history that the checkout had at that moment, as far as known."""
    moment = f"{time // 1000} +0000"
    then = commit_of(top, f"HEAD@{{{moment}}}") or query(
        top, "rev-list", "-1", "--first-parent", f"--before={moment}", "HEAD"
    )
    return (then and query(top, "merge-base", then, "HEAD")) or commit_of(top, "HEAD")


def pull_request_key(worktree: Worktree) -> str:
    """A git setting, which goes when the branch goes."""
    return f"branch.{worktree.branch}.sessionyardPullRequest"


def add_new_files(
    top: Path, copied: Sequence[str], *options: str, variables: dict[str, str] | None = None
) -> list[str]:
    """Stage untracked files, but no copied one: an unignored .env must not be pushed.

    Returns the nested repositories, which are left out too: git would record only a pointer to a
    commit that nobody else can fetch.
    """
    untracked = ("ls-files", "--others", "--exclude-standard", *_as_excludes(copied))
    # Quoted names pass through unharmed even if they are not UTF-8.
    names = git(top, "-c", "core.quotePath", *untracked).splitlines()
    files = [name for name in names if not name.endswith(("/", '/"'))]
    if files:
        add = ("--literal-pathspecs", "add", *options, "--pathspec-from-file=-")
        git(top, *add, stdin="\n".join(files), variables=variables)
    if len(files) == len(names):
        return []
    return [name for name in list_paths(top, *untracked) if name.endswith("/")]


def copied_changes(worktree: Worktree, copied: Sequence[str]) -> set[str]:
    """Copied files that git tracks or the agent staged, and that must stay out of a commit.

    A committed file is among them only if it holds the main checkout's version or local edits.
    """
    if not copied:
        return set()
    top, repository = worktree.top, worktree.repository
    matching = set(list_paths(top, "ls-files", "--cached", "--ignored", *_as_excludes(copied)))
    if not matching:
        return set()
    fields = list_paths(top, "diff", "--name-status", "--no-renames", "HEAD", "--")
    edited_by_user = uncommitted(repository, untracked=False)
    return {
        name
        for letter, name in zip(fields[::2], fields[1::2], strict=True)
        if name in matching
        and (letter == "A" or name in edited_by_user or is_copy(top / name, repository / name))
    }


def is_copy(file: Path, original: Path) -> bool:
    """Whether `original` holds the same, and would still do so once `file` is deleted."""
    with suppress(OSError):
        if file.is_symlink():
            return file.readlink() == original.readlink()
        return original.resolve() != file and filecmp.cmp(file, original, shallow=False)
    return False


def stat_signature(file: Path) -> tuple[int, int, int] | None:
    """Differs after any write to the file; None if it is missing."""
    try:
        status = os.lstat(file)
    except OSError:
        return None
    return status.st_mode, status.st_size, status.st_mtime_ns


class _Diff(Struct):
    """From a commit to another, or else to the files on disk that `index` names."""

    directory: Path
    start: str
    end: str | None = None
    index: dict[str, str] | None = None

    def files(self, renames: bool = True) -> list[FileChange]:
        return _parse_listing(
            self._run("-M" if renames else "--no-renames", "--raw", "--numstat", "-z")
        )

    def patches(self, files: Sequence[FileChange]) -> list[str]:
        """The patch of each file. One command gives them all, in the order of `files()`."""
        paths = [name for file in files for name in (file.path, file.old_path) if name]
        whole = self._run("-M", paths=paths) if files else ""
        parts = filter(None, re.split(r"(?:\A|\n)(?=diff --git )", whole))
        # A file that became a link has two parts, under the same first line.
        found = [
            "\n".join(each) for _, each in groupby(parts, lambda part: part.partition("\n")[0])
        ]
        if len(found) == len(files):
            return found
        return [whole] if len(files) == 1 else [self.patches([file])[0] for file in files]

    def _run(self, *options: str, paths: Sequence[str] = ()) -> str:
        commits = filter(None, (self.start, self.end))
        return git(self.directory, *_DIFF, *options, *commits, "--", *paths, variables=self.index)


def _add_files(changes: Changes, diff: _Diff, patches: bool, excluded: Container[str] = ()) -> None:
    files = [file for file in diff.files() if file.path not in excluded]
    changes.files, changes.file_count = files[:MAX_FILES], len(files)
    changes.start, changes.end = diff.start, diff.end
    changes.added = sum(file.added for file in files)
    changes.removed = sum(file.removed for file in files)
    shown = list(_small_enough(changes.files)) if patches else []
    for file, patch in zip(shown, diff.patches(shown), strict=True):
        file.patch = patch if len(patch) <= MAX_PATCH_CHARACTERS else None


def _diff_start(worktree: Worktree, base: str, commits: TaskCommits) -> str:
    """The commit that the diff starts from: the last one whose changes the base has too."""
    repository = worktree.repository
    # What an unfinished merge brings from the base is not the task's work either.
    merging = commit_of(worktree.top, "MERGE_HEAD") if worktree.exists() else None
    fork = query(repository, "merge-base", base, *filter(None, (commits.tip, merging)))
    squashed = commits.squashed
    if fork and squashed and query(repository, "merge-base", fork, squashed) == fork:
        return squashed
    return fork or worktree.base_commit


def _as_excludes(patterns: Sequence[str]) -> list[str]:
    """A pattern may name a folder, and `ls-files --cached` matches only files."""
    anchored = [f"/{pattern.removeprefix('./').rstrip('/')}" for pattern in patterns]
    return [f"--exclude={pattern}{below}" for pattern in anchored for below in ("", "/**")]


@contextmanager
def _temporary_index(top: Path) -> Iterator[dict[str, str]]:
    """git diffs only files that its index names, and the real index is the agent's."""
    with scratch_storage(top) as variables:
        real = git(top, "rev-parse", "--path-format=absolute", "--git-path", "index")
        with suppress(FileNotFoundError):  # a new repository has none
            shutil.copy2(real, variables["GIT_INDEX_FILE"])
        yield variables


def _parse_listing(listing: str) -> list[FileChange]:
    """The output of `--raw --numstat -z`: every file's status, and then every file's counts."""
    fields, files, new = filter(None, listing.split("\0")), [], set()
    for field in fields:
        if field.startswith(":"):
            letter, path = field.split()[-1][0], next(fields)
            if letter == "A":
                new.add(path)
            elif letter == "R":
                next(fields)
            continue
        added, removed, path = field.split("\t", 2)
        old_path = None if path else next(fields)
        file = FileChange(path or next(fields), old_path=old_path, is_new=path in new)
        if added == "-":
            file.binary = True
        else:
            file.added, file.removed = int(added), int(removed)
        files.append(file)
    return files


def _small_enough(files: list[FileChange]) -> Iterator[FileChange]:
    remaining = MAX_DIFF_LINES
    for file in files:
        lines = file.added + file.removed
        if not file.binary and lines <= min(remaining, MAX_FILE_LINES):
            remaining -= lines
            yield file
