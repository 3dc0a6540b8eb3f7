"""What git knows of a file's lines. Nothing here writes to the repository."""

import math
from dataclasses import dataclass
from pathlib import Path

from sessions_app.core.errors import NotFound, TooLarge, UserError
from sessions_app.core.git import query
from sessions_app.core.programs import output, run

MAX_BYTES = 2 * 2**20
# -w and -M see through changes of white space, and lines that were moved.
_BLAME = ("blame", "--porcelain", "-w", "-M", "--no-textconv", "--no-ignore-revs-file")


@dataclass(eq=False)
class Commit:
    """Times are in milliseconds, at the end of git's second. A rebase keeps `authored_at`."""

    sha: str | None = None  # None stands for what is not committed
    authored_at: float = math.inf
    committed_at: float = math.inf
    author: str = ""
    subject: str = ""
    is_boundary: bool = False  # from before the range that was asked for


@dataclass
class BlamedFile:
    top: Path
    path: str
    names: set[str]  # every path that it has had
    lines: list[str]
    commits: list[Commit]  # one for each line


def blame_on_disk(given: Path) -> BlamedFile:
    try:
        file = given.expanduser().resolve(strict=True)
    except (OSError, ValueError, RuntimeError):
        raise NotFound(f"{given} does not exist.") from None
    if not file.is_file():
        raise UserError(f"{given} is not a file.")
    top = query(file.parent, "rev-parse", "--show-toplevel")
    if not top:
        raise UserError(f"{given} is not in a git repository.")
    if file.stat().st_size > MAX_BYTES:
        raise TooLarge(f"{given} is larger than the limit of {MAX_BYTES >> 20} MB.")
    data = file.read_bytes()
    if b"\0" in data[:8000]:
        raise UserError(f"{given} is a binary file.")
    path = file.relative_to(top).as_posix()
    is_tracked = query(top, "--literal-pathspecs", "ls-files", "--", path)
    if is_tracked and query(top, "rev-parse", "-q", "--verify", "HEAD"):
        return blame_in(Path(top), path)
    text, uncommitted = data.decode(errors="replace"), Commit()
    lines = [_shown(line) for line in text.removesuffix("\n").split("\n")] if text else []
    return BlamedFile(Path(top), path, {path}, lines, [uncommitted] * len(lines))


def blame_in(top: Path, path: str, *revisions: str) -> BlamedFile:
    listing = output(run(top, "git", "-c", "core.quotePath=off", *_BLAME, *revisions, "--", path))
    file = BlamedFile(top, path, {path}, [], [])
    commits: dict[str, Commit] = {}
    commit = None
    for row in listing.split("\n") if listing else ():
        name, _, value = row.partition(" ")
        if commit is None:
            commit = commits.setdefault(name, Commit(name if name.strip("0") else None))
        elif row.startswith("\t"):
            file.lines.append(_shown(row[1:]))
            file.commits.append(commit)
            commit = None
        elif name == "filename":
            file.names.add(value)
        elif name == "previous":
            file.names.add(value.partition(" ")[2])
        elif commit.sha:
            _describe(commit, name, value)
    return file


def _describe(commit: Commit, name: str, value: str) -> None:
    match name:
        case "author-time":
            commit.authored_at = int(value) * 1000 + 999
        case "committer-time":
            commit.committed_at = int(value) * 1000 + 999
        case "author":
            commit.author = value
        case "summary":
            commit.subject = value
        case "boundary":
            commit.is_boundary = True


def _shown(line: str) -> str:
    return line.removeprefix("\ufeff").removesuffix("\r")
