"""The stand-in for a reader that is broken or no longer installed."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Item
from sessions_app.readers.base import Fetched, Problem, Reader, Source, UnreadableSource


class UnavailableReader(Reader[Any]):
    """It reads nothing, and says why.

    No real reader has its version. So the agent's sessions leave the index, and are read again from
    their archives once the reader is back.
    """

    version = -1

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def watched_trees(self, root: Path) -> list[Path]:
        return []

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        return [Problem(str(root), self.reason)]

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        return []

    def fetch(self, source: Source, cursor: Json, budget: int) -> Fetched:
        raise UnreadableSource(self.reason)

    def start(self, key: str) -> Any:
        raise UnreadableSource(self.reason)

    def entries(self, record: Json) -> list[Entry]:
        raise ValueError(self.reason)

    def digest(self, state: Any, record: Json, entries: list[Entry]) -> Iterable[Item]:
        raise ValueError(self.reason)
