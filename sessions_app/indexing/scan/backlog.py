"""The queue of sources to read: those being written to now, then the rest, newest first."""

import heapq

from sessions_app.indexing.state import Progress

MAX_URGENT = 128  # more at once is a store being copied, not agents at work
_LEAST_WEIGHT = 20_000  # what opening a source costs, in bytes read


class Backlog:
    def __init__(self) -> None:
        self.urgent: dict[str, None] = {}
        self._waiting: list[tuple[int, str]] = []
        self._weights: dict[str, int] = {}  # of each source that is waiting or being read
        self._done = self._bytes_done = self.bytes_left = 0

    def __contains__(self, source_id: str) -> bool:
        return source_id in self.urgent or source_id in self._weights

    def __bool__(self) -> bool:
        return bool(self.urgent or self._weights)

    def add(self, source_id: str, modified: int, size: int) -> None:
        if source_id not in self._weights:
            self._weights[source_id] = size + _LEAST_WEIGHT
            self.bytes_left += size + _LEAST_WEIGHT
        heapq.heappush(self._waiting, (-modified, source_id))

    def take(self) -> str | None:
        while self._waiting:
            source_id = heapq.heappop(self._waiting)[1]
            if source_id in self._weights:
                return source_id
        return None

    def advance(self, source_id: str, bytes_read: int) -> None:
        if source_id in self._weights:
            step = min(bytes_read, self._weights[source_id])
            self._weights[source_id] -= step
            self._bytes_done += step
            self.bytes_left -= step

    def finish(self, source_id: str) -> None:
        if source_id not in self._weights:
            return
        self.advance(source_id, self._weights[source_id])
        del self._weights[source_id]
        self._done += 1
        if not self._weights:
            self._done = self._bytes_done = 0

    def progress(self) -> Progress:
        if not self._weights:
            return Progress()
        fraction = self._bytes_done / max(self._bytes_done + self.bytes_left, 1)
        return Progress(self._done, self._done + len(self._weights), fraction, busy=True)
