"""What a task has changed since it left its base. Nothing here modifies the repository."""

import filecmp
import hashlib
import os
import shutil
import tempfile
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from agents_app.worktrees.branches import TaskCommits, base_tip, find_commits
from agents_app.worktrees.operations import Operation, unfinished_operation, unresolved_conflicts
from agents_app.worktrees.planning import Worktree
from sessions_app.core.git import commit_of, current_branch, git, list_paths, query, uncommitted

MAX_FILES = 500
MAX_FILE_LINES = 3000
MAX_DIFF_LINES = 10_000
MAX_PATCH_CHARACTERS = 300_000
_DIFF = (
    *("--literal-pathspecs", "diff", "--no-renames", "--no-ext-diff", "--no-color"),
    "--ignore-submodules=dirty",  # edits inside a submodule are not the task's to commit
)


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
            edits = _Diff(top, head, index=index).files()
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

    def files(self) -> list[FileChange]:
        return _parse_numstat(self._run("--numstat", "-z"))

    def patch(self, path: str) -> str:
        return self._run(paths=[path])

    def _run(self, *options: str, paths: Sequence[str] = ()) -> str:
        commits = filter(None, (self.start, self.end))
        return git(self.directory, *_DIFF, *options, *commits, "--", *paths, variables=self.index)


def _add_files(changes: Changes, diff: _Diff, patches: bool, excluded: Container[str] = ()) -> None:
    files = [file for file in diff.files() if file.path not in excluded]
    changes.files, changes.file_count = files[:MAX_FILES], len(files)
    changes.added = sum(file.added for file in files)
    changes.removed = sum(file.removed for file in files)
    for file in _small_enough(changes.files) if patches else ():
        patch = diff.patch(file.path)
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
    with tempfile.TemporaryDirectory() as folder:
        real = git(top, "rev-parse", "--path-format=absolute", "--git-path", "index")
        yield {"GIT_INDEX_FILE": str(shutil.copy2(real, folder))}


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
    remaining = MAX_DIFF_LINES
    for file in files:
        lines = file.added + file.removed
        if not file.binary and lines <= min(remaining, MAX_FILE_LINES):
            remaining -= lines
            yield file
