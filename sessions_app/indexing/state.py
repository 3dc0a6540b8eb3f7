"""What the writer last saw of the stores. It is kept in the index, so any process can ask."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from sessions_app.models import IndexSetting
from sessions_app.readers.base import Problem


class StoreLocation(NamedTuple):
    reader: str
    root: Path
    label: str
    exists: bool
    problems: list[Problem]
    unidentified: list[str]  # files that name no session


class Progress(NamedTuple):
    done: int = 0  # sources of the present backlog
    total: int = 0
    fraction: float = 1.0  # by bytes
    busy: bool = False
    error: str = ""
    config_problem: str = ""


def store_locations() -> list[StoreLocation]:
    return msgspec.convert(
        _setting("places") or [], list[StoreLocation], dec_hook=lambda _, at: Path(at)
    )


def watch_mode() -> str:
    """How a running server learns of changes; empty if none has run."""
    return str(_setting("watch_mode") or "")


def compaction_due() -> bool:
    """Whether deleted sessions' words may still lie in the index file, for want of free space."""
    return bool(_setting("compaction_due"))


def _setting(name: str) -> object:
    found = IndexSetting.objects.filter(name=name).first()
    return found and found.value["value"]
