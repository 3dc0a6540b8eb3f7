"""Append to a session as an agent does, and time each line's way to the open page."""

import json
import math
import random
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.server import Server
from benchmarks.store.calls import Json

_TIMEOUT_SECONDS = 60

Append = Callable[[str], None]


def transcript_appender(path: Path) -> Append:
    """Adds replies like the last one of a generated transcript."""
    record = json.loads(path.read_bytes().rstrip().rpartition(b"\n")[2])

    def append(text: str) -> None:
        record.update(
            parentUuid=record["uuid"],
            uuid=str(uuid.uuid4()),
            requestId=f"req_{text}",
            timestamp=datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        )
        record["message"].update(id=f"msg_{text}", content=[{"type": "text", "text": text}])
        with path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record, separators=(",", ":")) + "\n")

    return append


def paced_markers(session: Json, count: int) -> Iterator[str]:
    """Unique words, about one a second."""
    pauses = random.Random(session["id"])
    for _ in range(count):
        time.sleep(pauses.uniform(0.5, 1.5))
        yield uuid.uuid4().hex


def delays(server: Server, session: Json, append: Append, lines: int) -> list[float]:
    """Milliseconds for each line; infinite for one that never came."""
    written: dict[str, float] = {}
    shown: dict[str, float] = {}

    def watch(arrival: float, content: str) -> None:
        for marker, moment in list(written.items()):
            if moment < arrival and marker in content:
                shown.setdefault(marker, arrival)

    with server.following(session, watch):
        for marker in paced_markers(session, lines):
            written[marker] = time.monotonic()
            append(marker)
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while len(shown) < lines and time.monotonic() < deadline:
            time.sleep(0.05)
    return [(shown.get(marker, math.inf) - moment) * 1000 for marker, moment in written.items()]
