"""Mutate records with a seeded generator, and run them through a reader."""

import copy

import msgspec

from sessions_app.archive.frames import Frame
from sessions_app.core import records
from sessions_app.indexing.parse.collector import Collector
from sessions_app.readers.base import Source

ODD_VALUES = [
    *(
        None,
        True,
        False,
        0,
        -1,
        1.5,
        1e308,
        2**63,
        -(2**70),
        "",
        " ",
        "x",
        "../..",
        "\0",
        "é" * 300,
    ),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z", "*** Add File: ", "<system-reminder>"),
    *([], [[]], [None], ["x"], [{}], [1, 2], {}, {"": {}}, {"type": []}, {"text": 1}),
]


def logs(reader, home):
    """Each source's key and records."""
    for root in reader.roots(home, {}):
        for source in reader.discover(root):
            if isinstance(source, Source):
                source = msgspec.structs.replace(source, key=source.key or reader.identify(source))
                lines = reader.fetch(source, {}, 2**17).lines
                if log := [record for record in map(records.decode, lines) if record]:
                    yield source.key, log


def mutated(log, rng):
    """A copy of the records in which fields are odd, missing or misplaced, and lines disordered."""
    log = list(log)
    for _ in range(rng.randint(1, 8)):
        place = rng.randrange(len(log))
        log[place] = record = copy.deepcopy(log[place])
        if not (slots := list(_slots(record))):
            continue
        holder, name = rng.choice(slots)
        action = rng.random()
        if action < 0.65:
            holder[name] = copy.deepcopy(rng.choice(ODD_VALUES))
        elif action < 0.8:
            del holder[name]
        elif action < 0.9:
            other, other_name = rng.choice(list(_slots(rng.choice(log))) or slots)
            holder[name] = copy.deepcopy(other[other_name])
        else:
            log.insert(rng.randrange(len(log)), record)
    return log


def _slots(value):
    if isinstance(value, dict | list):
        for name in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, name
            yield from _slots(value[name])


def collect(reader, key, log, stop_at):
    """Read the records as the indexer does, with the state stored and loaded once on the way."""
    lines = [msgspec.json.encode(record) for record in log]
    state, counted = b"", 0
    for part in (lines[:stop_at], lines[stop_at:]):
        collector = Collector(reader, key, state)
        collector.add_frame(Frame(0, part), [records.decode(line) for line in part])
        collector.finish()
        state = msgspec.msgpack.encode(collector.state)
        msgspec.msgpack.encode(list(collector.deltas.values()))
        counted += collector.record_count + collector.skipped_lines
    msgspec.json.encode(reader.export(filter(None, map(records.decode, lines))))
    return counted
