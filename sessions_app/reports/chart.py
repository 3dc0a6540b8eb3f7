"""Lay out stacked bars over time. Positions are percentages, so the chart fits any width."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import count

from sessions_app.reports.usage import Measure, UsageLine, ranked, totals_by

MOST_BARS = 126
MOST_SERIES = 6
COLOURS = 12  # the stylesheet has this many, and then grey for the rest
MOST_DATE_LABELS = 4  # as many as fit a phone; but each day of a week has its own
_BAR_FILL = 0.8


@dataclass
class Series:
    name: str | None  # None stands for all the small ones
    colour: int


@dataclass
class BarSegment:
    colour: int
    name: str | None
    value: float
    y: float
    height: float


@dataclass
class Bar:
    first: date
    last: date
    x: float
    width: float
    labelled: bool
    segments: list[BarSegment]

    @property
    def middle(self) -> float:
        return self.x + self.width / 2

    @property
    def value(self) -> float:
        return sum(segment.value for segment in self.segments)


@dataclass
class Gridline:
    value: float
    y: float


@dataclass
class Chart:
    days_per_bar: int
    series: list[Series]
    bars: list[Bar]
    gridlines: list[Gridline]

    @property
    def decimals(self) -> int:
        """How many an amount of money on the axis needs."""
        step = self.gridlines[1].value
        return 0 if step >= 1 else max(2, -math.floor(math.log10(step)))


def stacked_bars(
    lines: list[UsageLine],
    first: date,
    last: date,
    name: Callable[[UsageLine], str],
    measure: Measure,
    first_use_order: Mapping[str, int],
) -> Chart | None:
    """None if there is nothing to draw. `first_use_order` numbers the names, oldest first."""
    lines = [line for line in lines if measure(line.spend) > 0]
    names = [key for key, _ in ranked(totals_by(lines, name), measure)]
    if not names:
        return None
    series = [*_coloured(names[:MOST_SERIES], first_use_order), Series(None, COLOURS)][: len(names)]
    places = {key: min(place, MOST_SERIES) for place, key in enumerate(names)}

    step, starts = _bar_starts(first, last)
    stacks = [[0.0] * len(series) for _ in starts]
    for line in lines:
        stack = stacks[(line.day.toordinal() - starts[0]) // step]
        stack[places[name(line)]] += measure(line.spend)
    marks = _round_marks(max(map(sum, stacks)))

    slot = 100 / len(starts)
    label_every = 1 if len(starts) <= 7 else math.ceil(len(starts) / MOST_DATE_LABELS)
    bars = [
        Bar(
            first=date.fromordinal(max(start, first.toordinal())),
            last=date.fromordinal(min(start + step - 1, last.toordinal())),
            x=(place + (1 - _BAR_FILL) / 2) * slot,
            width=_BAR_FILL * slot,
            labelled=place % label_every == label_every // 2,
            segments=_segments(stacks[place], series, top=marks[-1]),
        )
        for place, start in enumerate(starts)
    ]
    gridlines = [Gridline(mark, 100 - 100 * mark / marks[-1]) for mark in marks]
    return Chart(step, series, bars, gridlines)


def _coloured(names: list[str], first_use_order: Mapping[str, int]) -> list[Series]:
    """A name keeps its colour in every chart, unless an older name in the same chart has it."""
    owners: dict[int, str] = {}
    for name in sorted(names, key=first_use_order.__getitem__):
        owners.setdefault(first_use_order[name] % COLOURS, name)
    colours = {name: colour for colour, name in owners.items()}
    free = (colour for colour in range(COLOURS) if colour not in owners)
    return [Series(name, colours[name] if name in colours else next(free)) for name in names]


def _bar_starts(first: date, last: date) -> tuple[int, range]:
    """The days in a bar, and each bar's first day as an ordinal. Too many days become weeks."""
    days = (last - first).days + 1
    if days <= MOST_BARS:
        return 1, range(first.toordinal(), last.toordinal() + 1)
    step = 7 * math.ceil(days / 7 / MOST_BARS)
    return step, range(first.toordinal() - first.weekday(), last.toordinal() + 1, step)


def _round_marks(highest: float) -> list[float]:
    """From zero to at least `highest`, in up to five steps of 1, 2 or 5 times a power of ten."""
    powers = count(math.floor(math.log10(highest / 5)))
    steps = (factor * 10.0**power for power in powers for factor in (1, 2, 5))
    step = next(step for step in steps if step * 5 >= highest)
    return [step * place for place in range(math.ceil(highest / step) + 1)]


def _segments(values: list[float], series: list[Series], top: float) -> list[BarSegment]:
    segments, y = [], 100.0
    for place, value in enumerate(values):
        if value:
            height = 100 * value / top
            y -= height
            segments.append(BarSegment(series[place].colour, series[place].name, value, y, height))
    return segments
