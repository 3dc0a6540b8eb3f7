"""The working directory of a JSONL file without a header, which its folder's name cannot give."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sessions_app.core import records
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.readers.base import UnreadableSource
from sessions_app.readers.directories import directory_named
from sessions_app.readers.files import read_json

_HEADER_BYTES = 16_384
_ESCAPED = re.compile(r'[\s<>:"|?*]')


def find_workdir(folder: Path) -> str | None:
    """What the project folder's other files say, else the one directory that has its name."""
    return _find(folder, folder.stat().st_mtime_ns)


@lru_cache(maxsize=256)
def _find(folder: Path, modified: int) -> str | None:
    for workdir in _recorded(folder):
        if workdir and isinstance(workdir, str):
            return workdir
    return directory_named(folder.name, lambda part: _ESCAPED.sub("_", part))


def _recorded(folder: Path) -> Iterator[object]:
    with suppress(OSError, UnreadableSource, *SHAPE_ERRORS):
        for session in read_json(folder / "sessions-index.json")["sessions"].values():
            yield session.get("workdir")
    for path in filter(Path.is_file, sorted(folder.glob("*.jsonl"))):
        with suppress(OSError), path.open("rb") as file:
            yield (records.decode(file.readline(_HEADER_BYTES)) or {}).get("workdir")
