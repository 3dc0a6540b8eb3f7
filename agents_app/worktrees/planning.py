"""Deciding where a session will run. Nothing here changes a repository."""

import re
import unicodedata
from pathlib import Path

from msgspec import Struct

from sessions_app.core import paths
from sessions_app.core.errors import UserError
from sessions_app.core.git import branch_tip, commit_of, current_branch, git, query

BRANCH_FOLDER = "sessionyard"
SLUG_WORDS = 4
SLUG_LENGTH = 32


class Worktree(Struct, frozen=True):
    repository: Path
    top: Path
    branch: str
    base: str
    base_commit: str

    def exists(self) -> bool:
        return (self.top / ".git").exists()

    def forget(self) -> None:
        """Drop git's record of it, after its folder was deleted.

        `prune` would also drop those of the user's own worktrees on unmounted disks.
        """
        query(self.repository, "worktree", "remove", "--", str(self.top))

    @property
    def setup_marker(self) -> Path:
        """An empty file that exists until the set-up has succeeded."""
        return self.top.with_name(f"{self.top.name}.unfinished")


class Workspace(Struct, frozen=True, kw_only=True):
    cwd: str
    project_path: str  # the repository's main checkout; the directory itself if it is in none
    worktree: str | None = None  # its top; None for a session that runs in place
    branch: str | None = None
    base: str | None = None  # the branch, tag or commit that the worktree starts from
    base_commit: str | None = None
    note: str = ""  # why a task that wanted a worktree has none

    def own_worktree(self) -> Worktree | None:
        if not (self.worktree and self.branch and self.base and self.base_commit):
            return None
        places = Path(self.project_path), Path(self.worktree)
        return Worktree(*places, self.branch, self.base, self.base_commit)


class Checkout(Struct, frozen=True):
    top: Path
    repository: Path  # differs from top in a linked worktree


def existing_directory(name: str) -> Path:
    try:
        directory = Path(name).expanduser()
        if not directory.is_absolute():
            raise UserError(f"The directory needs its full path, such as ~/code/shop, not {name!r}")
        if not directory.is_dir():
            raise UserError(f"There is no directory {name}")
    except (OSError, RuntimeError) as error:
        raise UserError(f"Cannot use the directory {name[:200]!r}: {error}") from None
    return directory.resolve()


def find_checkout(directory: Path) -> Checkout | None:
    places = ("--show-toplevel", "--git-dir", "--git-common-dir")
    answer = query(directory, "rev-parse", "--path-format=absolute", *places)
    if answer is None:
        return None
    top, own, common = map(Path, answer.split("\n"))
    if own == common:
        return Checkout(top, top)
    return Checkout(top, common.parent if common.name == ".git" else common)


def base_choices(directory: Path) -> list[str]:
    """Branches that a task can start from: the current one, then the most recently changed."""
    listing = git(
        directory,
        "for-each-ref",
        "--sort=-committerdate",
        "--format=%(if)%(symref)%(then)%(else)%(refname:lstrip=2)%(end)",
        "refs/heads",
        "refs/remotes",
    )
    current = current_branch(directory)
    return sorted(
        filter(None, listing.split("\n")),
        key=lambda name: (name != current, BRANCH_FOLDER in name),
    )


def plan(
    cwd: str, session_id: str, title: str, *, worktree: bool, base: str | None = None
) -> Workspace:
    """Where the session will run, with a branch and worktree of its own if it can have them."""
    directory = existing_directory(cwd)
    checkout = find_checkout(directory)
    if worktree and checkout is None and (directory / ".git" / "HEAD").exists():
        git(directory, "rev-parse")  # says why git will not use it, such as for its owner
    head = commit_of(directory, "HEAD") if checkout else None
    if checkout is None or not head or not worktree:
        lack = "is not a git repository" if checkout is None else "has no commit yet"
        if worktree and base:
            raise UserError(f"A task cannot start from {base!r}: {directory} {lack}")
        return Workspace(
            cwd=str(directory),
            project_path=str(checkout.repository if checkout else directory),
            branch=current_branch(directory) if checkout else None,
            base_commit=head,
            note=f"{directory} {lack}, so this task runs in place." if worktree else "",
        )

    base = base or current_branch(directory) or head
    base_commit = branch_tip(directory, base) or commit_of(directory, base)
    if base_commit is None or base.startswith("-"):
        choices = ", ".join(base_choices(directory)[:20])
        raise UserError(f"{checkout.repository} has no branch {base!r}; the choices are {choices}")
    top = paths.worktrees().resolve() / f"{_slug(checkout.repository.name)}-{session_id}"
    # A ref cannot be both a branch and a folder of branches.
    separator = "-" if branch_tip(directory, BRANCH_FOLDER) else "/"
    return Workspace(
        cwd=str(top / directory.relative_to(checkout.top)),
        project_path=str(checkout.repository),
        worktree=str(top),
        branch=f"{BRANCH_FOLDER}{separator}{_slug(public_title(title))}-{session_id[-8:]}",
        base=base,
        base_commit=base_commit,
    )


def public_title(title: str) -> str:
    """The title with secrets masked. It is often a prompt, and branch names may be pushed."""
    from sessions_app.redaction.masker import Masker  # its patterns are slow to compile

    masker = Masker("redacted")
    masker.learn(title)
    return masker.title(title)


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", plain.lower())
    return "-".join(words[:SLUG_WORDS])[:SLUG_LENGTH].rstrip("-") or "task"
