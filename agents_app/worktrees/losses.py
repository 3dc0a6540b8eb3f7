"""What removing a task's worktree and branch would destroy: all that exists nowhere else."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from agents_app.worktrees.branches import find_squash
from agents_app.worktrees.changes import is_copy, stat_signature
from agents_app.worktrees.planning import Worktree
from sessions_app.core.git import branch_tip, git, list_commits, list_paths, query

MAX_FILES_NAMED_IN_FOLDER = 50  # a folder with more is named once, with their number
_SUBMODULE_MODE = "160000"
_CACHE_NAMES = {
    *("node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit"),
    *(".turbo", ".parcel-cache", ".angular", ".eslintcache", ".nyc_output", ".gradle"),
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    *(".coverage", "htmlcov", ".dart_tool", ".zig-cache", ".DS_Store"),
}
_CACHE_SUFFIXES = {".pyc", ".egg-info", ".tsbuildinfo", ".o", ".class"}
_CACHE_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt")
# Common words, which count as build output only beside a file that builds them.
_BUILT_BY = {
    "dist": ("package.json", "pyproject.toml", "setup.py"),
    "build": ("package.json", "pyproject.toml", "setup.py", "build.gradle", "build.gradle.kts"),
    "coverage": ("package.json",),
    "target": ("Cargo.toml", "pom.xml", "build.sbt"),
    "vendor": ("composer.json", "go.mod"),
    "_build": ("mix.exs", "dune-project", "conf.py"),
    "Pods": ("Podfile",),
}


class Losses:
    """Finds the files and commits that only a worktree, its submodules or its branch hold.

    A file is safe if it is committed, if the main checkout has the same bytes at the same path, or
    if git ignores it and a tool can make it again. A commit is safe if a ref that stays reaches it,
    or if it was squashed onto the base. Nested repositories are searched by the same rules.
    """

    def __init__(self, worktree: Worktree) -> None:
        self.files: list[str] = []  # uncommitted
        self.ignored: list[str] = []
        self.commits: list[str] = []
        self.nested_commits: list[str] = []  # "FOLDER: HASH subject"
        self._worktree, self._states = worktree, hashlib.sha256()
        self._git_folder = _git_folder_of(worktree)
        self._searched: set[Path] = set()
        self._add_task_commits()
        if worktree.exists():
            self._add_checkout(worktree.top)
        if self._git_folder:
            self._add_submodule_commits(self._git_folder / "modules")

    def __bool__(self) -> bool:
        return bool(self.by_kind)

    @property
    def by_kind(self) -> dict[str, list[str]]:
        kinds = {
            "uncommitted files": self.files,
            "ignored files": self.ignored,
            "commits that no other branch has": self.commits,
            "unpushed commits of submodules and nested repositories": self.nested_commits,
        }
        return {kind: names for kind, names in kinds.items() if names}

    @property
    def confirmation(self) -> str:
        """A hash of exactly these losses, so that confirming them does not cover later work."""
        state = repr((self.by_kind, self._states.hexdigest()))
        return hashlib.sha256(state.encode()).hexdigest()[:16]

    def _add_task_commits(self) -> None:
        worktree, repository = self._worktree, self._worktree.repository
        tips = {branch_tip(repository, worktree.branch)}
        if self._git_folder:
            own = f"--git-dir={self._git_folder}"
            tips.add(query(repository, own, "rev-parse", "-q", "--verify", "HEAD"))
            own_refs = ("for-each-ref", "--format=%(objectname)", "refs/worktree")
            tips.update(git(repository, own, *own_refs).split())
        if not (known := sorted(filter(None, tips))):
            return
        squashed = [found[0] for tip in known if (found := find_squash(worktree, tip))]
        # A pushed copy of the branch does not count: it goes when its pull request is closed.
        branches = (f"--exclude={worktree.branch}", "--branches")
        kept = (*squashed, *branches, "--tags", f"--exclude=*/{worktree.branch}", "--remotes")
        self.commits = list_commits(repository, *known, "--not", *kept)

    def _add_checkout(self, checkout: Path) -> None:
        status = ("status", "--porcelain", "--no-renames", "--ignore-submodules=dirty")
        for line in list_paths(checkout, *status, "--untracked-files=all", "--ignored=matching"):
            letters, path = line[:2], checkout / line[3:]
            if letters == "!!":
                self._add_untracked(path, self.ignored)
            elif letters == "??":
                self._add_untracked(path, self.files)
            elif " " not in letters or not self._is_copy(path):  # "MM": the index has its own
                self._add_file(path, self.files)
        for line in list_paths(checkout, "ls-files", "--stage", "-v"):
            details, _, name = line.partition("\t")
            tag, mode, blob, _ = details.split()
            path = checkout / name
            # skip-worktree and assume-unchanged hide an edit from `git status`.
            is_hidden = (tag == "S" or tag.islower()) and path.is_file()
            is_edited = is_hidden and query(checkout, "hash-object", "--", name) != blob
            if is_edited or (mode == _SUBMODULE_MODE and path.is_dir()):
                self._add_untracked(path, self.files)

    def _add_untracked(self, path: Path, names: list[str]) -> None:
        lost = list(self._unique_files(path, skip_caches=names is self.ignored))
        if len(lost) > MAX_FILES_NAMED_IN_FOLDER:
            names.append(f"{self._name(path)}/ ({len(lost):,} files)")
            self._states.update(repr([(file, stat_signature(file)) for file in lost]).encode())
        else:
            for file in lost:
                self._add_file(file, names)

    def _add_file(self, file: Path, names: list[str]) -> None:
        names.append(self._name(file))
        self._states.update(repr(stat_signature(file)).encode())

    def _unique_files(self, path: Path, skip_caches: bool) -> Iterator[Path]:
        pending = [path]
        while pending:
            path = pending.pop()
            if skip_caches and _is_rebuildable(path):
                continue
            if path.is_symlink() or not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
                if not self._is_copy(path):
                    yield path
            elif git_dir := _repository_at(path):
                self._add_nested_commits(path, git_dir)
                self._add_checkout(path)
            else:
                pending += sorted(path.iterdir(), reverse=True)

    def _add_nested_commits(self, folder: Path, git_dir: Path) -> None:
        removed = filter(None, (self._worktree.top, self._git_folder))
        if any(git_dir.is_relative_to(each) for each in removed):
            self._add_git_dir_commits(git_dir, self._name(folder), self._original(folder))
        else:  # a linked worktree, whose branches are kept elsewhere
            kept = ("--branches", "--tags", "--remotes")
            commits = list_commits(folder, "--ignore-missing", "HEAD", "--not", *kept)
            self.nested_commits += [f"{self._name(folder)}: {commit}" for commit in commits]

    def _add_submodule_commits(self, modules: Path) -> None:
        """A submodule's commits are kept in the worktree's git folder, even once it is removed."""
        for folder, children, files in os.walk(modules):
            if "HEAD" in files and "objects" in children:
                children[:] = {"modules"} & set(children)
                name = Path(folder).relative_to(modules)
                self._add_git_dir_commits(Path(folder), str(name), self._worktree.repository / name)

    def _add_git_dir_commits(self, git_dir: Path, name: str, original: Path) -> None:
        """Add a git folder's commits that neither a remote nor the main checkout's copy has."""
        if git_dir in self._searched:
            return
        self._searched.add(git_dir)
        # Its own core.worktree may name a folder that is gone.
        place = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(git_dir)}
        kept = ["--remotes"]
        if (other := _repository_at(original)) and other != git_dir:
            place["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(other / "objects")
            kept += git(original, "rev-list", "--no-walk", "--all").split()
        commits = list_commits(git_dir, "--all", "--not", *kept, variables=place)
        self.nested_commits += [f"{name}: {commit}" for commit in commits]

    def _is_copy(self, path: Path) -> bool:
        return is_copy(path, self._original(path))

    def _original(self, path: Path) -> Path:
        return self._worktree.repository / path.relative_to(self._worktree.top)

    def _name(self, path: Path) -> str:
        return os.fsencode(path.relative_to(self._worktree.top)).decode(errors="replace")


def _is_rebuildable(path: Path) -> bool:
    return (
        path.name in _CACHE_NAMES
        or path.suffix in _CACHE_SUFFIXES
        or any(os.path.lexists(path / marker) for marker in _CACHE_MARKERS)
        or any(path.with_name(name).exists() for name in _BUILT_BY.get(path.name, ()))
    )


def _repository_at(folder: Path) -> Path | None:
    """The git folder with the objects of the checkout whose top is `folder`, if it is one."""
    if not os.path.lexists(folder / ".git"):
        return None
    places = ("--path-format=absolute", "--show-toplevel", "--git-common-dir")
    top, _, git_dir = (query(folder, "rev-parse", *places) or "").partition("\n")
    return Path(git_dir) if Path(top) == folder else None


def _git_folder_of(worktree: Worktree) -> Path | None:
    """Where git keeps the worktree's HEAD and submodules. It outlives a deleted worktree."""
    place = ("rev-parse", "--path-format=absolute", "--git-path", "worktrees")
    for pointer in Path(git(worktree.repository, *place)).glob("*/gitdir"):
        if (pointer.parent / pointer.read_text().strip()).resolve().parent == worktree.top:
            return pointer.parent
    return None
