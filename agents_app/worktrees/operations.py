"""A merge, rebase, cherry-pick or revert that git has begun in a checkout and not finished."""

import re
from pathlib import Path

from msgspec import Struct

from sessions_app.core.git import git, list_paths

# What git keeps in its folder during each. A rebase comes first, since it may run the others.
_MARKER_FILES = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_CONFLICT_MARKER = re.compile(rb"^(<{7,}|>{7,}) ", re.MULTILINE)


class Operation(Struct, frozen=True):
    name: str  # the git command
    message: str  # the subject that git proposes for its commit


def unfinished_operation(checkout: Path) -> Operation | None:
    folder = Path(git(checkout, "rev-parse", "--absolute-git-dir"))
    name = next(
        (name for marker, name in _MARKER_FILES.items() if (folder / marker).exists()), None
    )
    if name is None:
        return None
    proposed = folder / "MERGE_MSG"
    message = proposed.read_text(errors="replace") if proposed.exists() else ""
    return Operation(name, message.partition("\n")[0])


def unresolved_conflicts(checkout: Path) -> list[str]:
    """Files that conflicted and that are not yet resolved.

    Agents often edit the markers away without `git add`, or add a file with the markers in it, so
    a text file is judged by its content. A binary or deleted file is resolved only by `git add`.
    """
    unmerged = _stages(checkout, "--unmerged")
    unresolved = []
    for name, stages in (_stages(checkout, "--resolve-undo") | unmerged).items():
        file = checkout / name
        content = file.read_bytes() if file.is_file() and not file.is_symlink() else None
        has_marker = content is not None and _CONFLICT_MARKER.search(content)
        both_edited_text = content is not None and b"\0" not in content and {"2", "3"} <= stages
        if has_marker or (name in unmerged and not both_edited_text):
            unresolved.append(name)
    return sorted(unresolved)


def _stages(checkout: Path, option: str) -> dict[str, set[str]]:
    stages: dict[str, set[str]] = {}
    for line in list_paths(checkout, "ls-files", option):
        details, _, name = line.partition("\t")
        stages.setdefault(name, set()).add(details[-1])
    return stages
