"""The indexer's state. Most of it is stored in the index, so any process can read it."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from sessions_app.models import IndexSetting
from sessions_app.readers.base import Problem

# Names of IndexSetting rows.
STORE_LOCATIONS = "store_locations"
WATCH_MODE = "watch_mode"
ERASING = "erasing"  # the steps that are left of write.erasing


class StoreLocation(NamedTuple):
    reader: str
    root: Path
    label: str
    exists: bool
    problems: list[Problem]
    unidentified: list[str]  # files that name no session


class Progress(NamedTuple):
    done: int = 0  # sources, in the current backlog
    total: int = 0
    fraction: float = 1.0  # by bytes
    busy: bool = False
    error: str = ""
    config_problem: str = ""
    output_only: bool = False  # every source is read, and only search shards are left to build


def store_locations() -> list[StoreLocation]:
    return msgspec.convert(
        _setting(STORE_LOCATIONS) or [], list[StoreLocation], dec_hook=lambda _, at: Path(at)
    )


def watch_mode() -> str:
    """How a running server learns of changes; empty if none has run."""
    return str(_setting(WATCH_MODE) or "")


def is_erasing() -> bool:
    """Whether the index file may still hold words of deleted sessions."""
    return bool(_setting(ERASING))


def _setting(name: str) -> object:
    found = IndexSetting.objects.filter(name=name).first()
    return found and found.value["value"]
