"""The edits in a reply. Aider's models make no calls: they write blocks, diffs or whole files."""

import re
from itertools import pairwise

from sessions_app.core import tool_calls
from sessions_app.core.entries import FileEdit
from sessions_app.readers.formats import edits

_FENCE = re.compile(r"`{3,}[\w+#.-]*\s*|</?(?:source|code|pre|codeblock|sourcecode)>")
_DIFF = re.compile(r"^--- .*\n\+\+\+ (.+)\n((?:(?:@@|[-+ ]|$)(?!-- \S).*\n)+)", re.MULTILINE)


def edits_to(path: str, reply: str) -> list[FileEdit]:
    lines = reply.split("\n")
    return (
        _blocks(path, lines)
        or [each for each in tool_calls.patch_changes(reply) if _is_named(path, each.path)]
        or [
            FileEdit(path, patch=hunks.rstrip("\n"))
            for name, hunks in _DIFF.findall(reply)
            if _is_named(path, name)
        ]
        or _whole_file(path, lines)
    )


def _is_named(path: str, line: str) -> bool:
    name, path = (each.replace("\\", "/") for each in (line.strip("#*`: \t"), path))
    return name == path or name.endswith(f"/{path}") or path.endswith(f"/{name}")


def _blocks(path: str, lines: list[str]) -> list[FileEdit]:
    """A block's file is named just above it, or else is that of the block before."""
    found, last_end, is_wanted = [], -1, False
    for start, end, old, new in edits.blocks(lines):
        above = [each for each in lines[max(start - 3, last_end + 1) : start] if each.strip()]
        names = [each for each in above if not _FENCE.fullmatch(each)]
        if any(_is_named(path, name) for name in names):
            is_wanted = True
        elif names and " " not in names[-1].strip("#*`: \t"):
            is_wanted = False
        if is_wanted:
            found.append(FileEdit(path, old, new, action="edit" if old.strip() else "create"))
        last_end = end
    return found


def _whole_file(path: str, lines: list[str]) -> list[FileEdit]:
    fences = [number for number, line in enumerate(lines) if _FENCE.fullmatch(line)]
    for start, end in reversed(list(pairwise(fences))):
        if start and _is_named(path, lines[start - 1]):
            content = "".join(f"{line}\n" for line in lines[start + 1 : end])
            return [FileEdit(path, new=content, action="create")]
    return []
