"""Path patterns, by which a reader names its files below a store's root.

`*` is any part of a name and `**/` any number of folders. `{key}` is the session's id and
`{parent}` that of the root session above a subagent. "." is a root that is itself the file.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path

from sessions_app.readers.base import Problem
from sessions_app.readers.files import walk

ROOT = "."
_WILDCARDS = {
    "**/": "(?:[^/]+/)*",
    "*": "[^/]*?",
    "{key}": "(?P<key>[^/]+)",
    "{parent}": "(?P<parent>[^/]+)",
}
_WILDCARD = re.compile(f"({'|'.join(map(re.escape, _WILDCARDS))})")


@cache
def expression(pattern: str) -> re.Pattern[str]:
    """A placeholder that occurs again must have the same value."""
    pieces, seen = [], set()
    for piece in _WILDCARD.split(pattern):
        is_repeat = piece in seen and piece in ("{key}", "{parent}")
        pieces.append(
            f"(?P={piece[1:-1]})" if is_repeat else _WILDCARDS.get(piece, re.escape(piece))
        )
        seen.add(piece)
    return re.compile("".join(pieces))


def fits_end(patterns: Iterable[str], path: Path) -> bool:
    """Whether a path may have one of the patterns, where its root is not known."""
    tails = (pattern.rpartition("**/")[2] for pattern in patterns)
    return any(
        tail == ROOT or expression(tail).fullmatch("/".join(path.parts[-1 - tail.count("/") :]))
        for tail in tails
    )


def fixed_folder(root: Path, pattern: str) -> Path:
    """The deepest folder that holds everything with this pattern."""
    if pattern == ROOT:
        return root.parent
    folders = pattern.split("/")[:-1]
    return root.joinpath(*takewhile(lambda name: not _WILDCARD.search(name), folders))


def candidates(root: Path, patterns: Iterable[str]) -> Iterable[Path | Problem]:
    """The files that may have one of the patterns. No other folder is listed."""
    found: dict[Path | Problem, None] = {}
    # All that follows ** is one walk, however many patterns share it.
    for start in dict.fromkeys("".join(each.partition("**")[:2]) for each in patterns):
        found |= dict.fromkeys([root] if start == ROOT else _below(root, start.split("/")))
    return found


def _below(path: Path, names: list[str]) -> Iterator[Path | Problem]:
    if not names:
        yield path
    elif names[0] == "**":
        yield from walk(path)
    elif not _WILDCARD.search(names[0]):
        yield from _below(path / names[0], names[1:])
    else:
        try:
            children = os.listdir(path)  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            yield Problem.from_os_error(path, error)
            return
        for name in filter(expression(names[0]).fullmatch, children):
            if name.isprintable():
                yield from _below(path / name, names[1:])
            else:
                yield Problem(ascii(str(path / name)), "the name is not printable text")
