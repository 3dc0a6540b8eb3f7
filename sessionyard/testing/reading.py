"""Run a reader over a sample home as the indexer does, without an index."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from sessions_app.archive.frames import Frame
from sessions_app.core import records
from sessions_app.core.entries import Json
from sessions_app.indexing.parse.collector import Collector
from sessions_app.readers.base import Fetched, Problem, Reader, Source


def roots(reader: Reader[Any], home: Path) -> list[Path]:
    """A store that lies in projects is looked for in every folder of the home."""
    in_projects = (path for below in reader.registration.in_projects for path in home.rglob(below))
    return [root for root in (*reader.roots(home, {}), *in_projects) if root.exists()]


def discover(reader: Reader[Any], home: Path) -> Iterator[tuple[Path, Source | Problem]]:
    """Each source with its root. One that names no session is left out."""
    for root in roots(reader, home):
        for found in reader.discover(root):
            if isinstance(found, Problem):
                yield root, found
            elif key := found.key or reader.identify(found):
                yield root, msgspec.structs.replace(found, key=key)


def fetch_all(reader: Reader[Any], source: Source, budget: int = 2**21) -> tuple[list[Json], Json]:
    """The source's undamaged records, and the cursor after them."""
    log: list[Json] = []
    fetched = Fetched(more=True)
    while fetched.more:
        cursor = msgspec.json.decode(msgspec.json.encode(fetched.cursor))  # as it is stored
        fetched = reader.fetch(source, cursor, budget)
        assert not fetched.restart, f"{source.path} asks for a restart, but has not changed"
        log += filter(None, map(records.decode, fetched.lines))
    return log, fetched.cursor


def logs(reader: Reader[Any], home: Path) -> Iterator[tuple[str, list[Json]]]:
    """Each source's key and records."""
    for _, source in discover(reader, home):
        if isinstance(source, Source) and (log := fetch_all(reader, source)[0]):
            yield source.key, log


def collect(reader: Reader[Any], key: str, *parts: list[Json]) -> list[Collector]:
    """Read the parts one after another, with the state stored and loaded between them."""
    state, collectors = b"", []
    for part in parts:
        lines = [msgspec.json.encode(record) for record in part]
        collector = Collector(reader, key, state)
        collector.add_frame(Frame(0, lines), [records.decode(line) for line in lines])
        collector.finish()
        state = msgspec.msgpack.encode(collector.state)
        msgspec.msgpack.encode(list(collector.deltas.values()))
        collectors.append(collector)
    return collectors
