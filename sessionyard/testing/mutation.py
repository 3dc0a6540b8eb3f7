"""Mutate records with a seeded generator."""

import copy
from collections.abc import Iterator
from random import Random
from typing import Any

from sessions_app.core.entries import Json

ODD_VALUES: list[Any] = [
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


def mutated(log: list[Json], rng: Random) -> list[Json]:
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


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for name in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, name
            yield from _slots(value[name])
