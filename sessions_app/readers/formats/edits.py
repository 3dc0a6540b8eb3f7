"""Edits as models and agents write them: SEARCH/REPLACE blocks, and unified diffs."""

import re
from collections.abc import Iterator

from sessions_app.core.entries import FileEdit

_SEARCH = re.compile(r"(?:<{3,9}|-{3,9}) SEARCH>?\s*")
_DIVIDER = re.compile(r"={3,9}\s*")
_REPLACE = re.compile(r"(?:>{3,9}|\+{3,9}) REPLACE>?\s*")
_LINE_HINTS = re.compile(r"\A(?::(?:start|end)_line: ?\d+\n)+(?:-------\n)?")
_HUNK = re.compile(r"^@@ -\d", re.MULTILINE)
_DIFF_START = ("@@ -", "--- ", "Index: ", "====", "diff --git ")


def replacements(path: str, text: str) -> list[FileEdit]:
    return [FileEdit(path, old, new) for _, _, old, new in blocks(text.split("\n"))]


def blocks(lines: list[str]) -> Iterator[tuple[int, int, str, str]]:
    """Each whole block: the numbers of its first and last lines, its old text and its new."""
    start = divider = -1
    for number, line in enumerate(lines):
        if _SEARCH.fullmatch(line):
            start, divider = number, -1
        elif start >= 0 > divider and _DIVIDER.fullmatch(line):
            divider = number
        elif divider >= 0 and _REPLACE.fullmatch(line):
            old = "".join(f"{each}\n" for each in lines[start + 1 : divider])
            new = "".join(f"{each}\n" for each in lines[divider + 1 : number])
            yield start, number, _LINE_HINTS.sub("", old), new
            start = divider = -1


def from_diff(path: str, text: str) -> list[FileEdit]:
    """A unified diff of one file, perhaps in a code fence. Empty if the text is no such diff."""
    if text.startswith("```"):
        text = text.partition("\n")[2].rstrip().rstrip("`")
    hunk = _HUNK.search(text) if text.lstrip().startswith(_DIFF_START) else None
    if not (hunk and path):
        return []
    patch = text[hunk.start() :].rstrip("\n")
    if patch.startswith("@@ -0,0 "):
        added = (f"{line[1:]}\n" for line in patch.split("\n") if line.startswith("+"))
        return [FileEdit(path, new="".join(added), action="create")]
    return [FileEdit(path, patch=patch)]
