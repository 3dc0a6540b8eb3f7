"""The PATCH.diff that came with an imported task, for its page and for the next export."""

import re
from pathlib import Path

import msgspec

from sessions_app.bundle_format import layout
from sessions_app.core import paths
from sessions_app.core.errors import TooLarge
from sessions_app.models import Session

MAX_BYTES = 32 * 2**20  # twice what an export takes from git, since masking can lengthen it
_GIT_OPENING = b"diff --git "
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)


class _Receipt(msgspec.Struct):
    head_commit: str | None


def patch_path(session: Session) -> Path | None:
    """Only for git's diff of a worktree: a patch of the recorded edits repeats the transcript."""
    path = paths.imports() / session.id / layout.PATCH
    if session.held_in != "import" or not path.is_file():
        return None
    with path.open("rb") as file:
        return path if file.read(len(_GIT_OPENING)) == _GIT_OPENING else None


def read_patch(session: Session) -> str | None:
    path = patch_path(session)
    if path and path.stat().st_size > MAX_BYTES:
        raise TooLarge(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB.")
    return path.read_bytes().decode(errors="replace") if path else None


def head_commit(session: Session) -> str | None:
    receipt = paths.imports() / session.id / layout.RECEIPT
    if session.held_in != "import" or not receipt.exists():  # a trajectory has none
        return None
    return msgspec.json.decode(receipt.read_bytes(), type=_Receipt).head_commit


def split_by_file(patch: str) -> list[tuple[str, list[str]]]:
    """Each file's name and its hunks, or its header where it has none, as a binary file has."""
    files = []
    for section in filter(None, _FILE_START.split(patch)):
        heading, *lines = section.removesuffix("\n").split("\n")
        first_hunk = next((n for n, line in enumerate(lines) if line.startswith("@@")), 0)
        name = heading.replace('"', "").rpartition(" b/")[2]
        files.append((name, lines[first_hunk:]))
    return files
