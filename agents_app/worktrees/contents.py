"""The content of a changed file, in a commit or on disk, and the lines in which two differ."""

import hashlib
import os
import re
import stat
import tempfile
from functools import cached_property, lru_cache
from pathlib import Path

from sessions_app.core.diffs import Replacement
from sessions_app.core.git import list_paths, query
from sessions_app.core.programs import output, run

MAX_BYTES = 2 * 2**20
MAX_LINE_CHARACTERS = 5000
ABSENT = "absent"  # the version of a file that does not exist
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# Control characters, and the marks that make code read in another order than it runs.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class Content:
    """`data` is None for a file that is too large, and empty for one that does not exist."""

    def __init__(self, data: bytes | None) -> None:
        self.data = data

    @property
    def is_binary(self) -> bool:
        return b"\0" in (self.data or b"")[:8000]

    @cached_property
    def text(self) -> str:
        return (self.data or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")

    @cached_property
    def lines(self) -> list[str]:
        """As they are shown and quoted."""
        visible = _INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", self.text)
        return [
            line if len(line) <= MAX_LINE_CHARACTERS else f"{line[:MAX_LINE_CHARACTERS]} […]"
            for line in (visible.removesuffix("\n").split("\n") if visible else ())
        ]

    @property
    def line_ending(self) -> str:
        return "CRLF" if b"\r\n" in (self.data or b"") else "LF"


def on_disk(top: Path, path: str) -> Content:
    """A symbolic link is its target's name, as in git. No link is followed."""
    file = top / path
    try:
        status = file.lstat()
        if file.parent.resolve() != top.resolve() / Path(path).parent:
            return Content(b"")
        if stat.S_ISLNK(status.st_mode):
            return Content(os.fsencode(file.readlink()))
        if not stat.S_ISREG(status.st_mode):
            return Content(b"")
        return Content(file.read_bytes() if status.st_size <= MAX_BYTES else None)
    except OSError:
        return Content(b"")


def in_commit(repository: Path, commit: str, path: str) -> Content:
    size = query(repository, "cat-file", "-s", f"{commit}:{path}")
    if size is None or int(size) > MAX_BYTES:
        return Content(b"" if size is None else None)
    return Content(run(repository, "git", "cat-file", "blob", f"{commit}:{path}").stdout.encode())


def version_on_disk(top: Path, path: str) -> str:
    """Changes with the content. For a small file it is git's id, as in `versions_in_commit`."""
    try:
        status = os.lstat(f"{top}/{path}")
    except OSError:
        return ABSENT
    return _version(top, path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _version(top: Path, path: str, *signature: int) -> str:
    data = on_disk(top, path).data
    return blob_id(repr(signature).encode() if data is None else data)


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def versions_in_commit(repository: Path, commit: str) -> dict[str, str]:
    entries = (line.split("\t", 1) for line in list_paths(repository, "ls-tree", "-r", commit))
    return {name: details.split()[2] for details, name in entries}


def replacements(old: Content, new: Content) -> list[Replacement]:
    """git chooses where a change begins and ends, so that the page agrees with `git diff`."""
    if not (old.text and new.text):
        whole = Replacement(range(1, len(old.lines) + 1), range(1, len(new.lines) + 1))
        return [whole] if old.text or new.text else []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "old").write_bytes(old.text.encode())
        Path(folder, "new").write_bytes(new.text.encode())
        options = ("--no-index", "--no-ext-diff", "--no-color", "--text", "--inter-hunk-context=0")
        done = run(folder, "git", "diff", *options, "-U0", "old", "new")
    patch = done.stdout if done.returncode == 1 else output(done)  # 1: they differ
    return [Replacement(_lines(*found[:2]), _lines(*found[2:])) for found in _HUNK.findall(patch)]


def _lines(start: str, count: str) -> range:
    """An empty range in a hunk's header names the line before it."""
    first = int(start) + (count == "0")
    return range(first, first + int(count or 1))
