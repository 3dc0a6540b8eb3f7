"""Which parts of a long text to show at first: its head, its tail, and the matches sought."""

from collections.abc import Iterable
from typing import NamedTuple

MAX_CHUNK_CHARS = 200_000  # of what one click on "show more" adds

_CHARS_A_LINE = 120
_AROUND_MATCH_LINES = 5
_SMALLEST_OMISSION = 400  # characters; less is not worth a click


class Span(NamedTuple):
    start: int
    stop: int
    shown: bool


def excerpt(text: str, head_lines: int, tail_lines: int, matches: Iterable[int] = ()) -> list[Span]:
    """Spans that cover the text. `matches` are offsets that have to be shown."""
    wanted = [(0, _forward(text, 0, head_lines)), (_back(text, len(text), tail_lines), len(text))]
    for match in matches:
        lines = _AROUND_MATCH_LINES
        wanted.append((_back(text, match, lines), _forward(text, match, lines + 1)))
    spans = [Span(0, 0, True)]
    for start, stop in sorted(wanted):
        last = spans[-1]
        if start - last.stop < _SMALLEST_OMISSION and text.count("\n", last.stop, start) < 8:
            spans[-1] = last._replace(stop=max(stop, last.stop))
        else:
            spans += [Span(last.stop, start, False), Span(start, stop, True)]
    return [span for span in spans if span.stop > span.start]


def next_chunk(text: str, start: int, stop: int) -> list[Span]:
    """The first part of an omitted span, and what is then still omitted."""
    stop = min(stop, len(text))
    if stop - start <= MAX_CHUNK_CHARS:
        return [Span(start, stop, True)]
    limit = start + MAX_CHUNK_CHARS
    cut = text.rfind("\n", limit - MAX_CHUNK_CHARS // 2, limit) + 1 or limit
    return [Span(start, cut, True), Span(cut, stop, False)]


def _forward(text: str, position: int, lines: int) -> int:
    limit = min(len(text), position + lines * _CHARS_A_LINE)
    for _ in range(lines):
        position = text.find("\n", position, limit) + 1 or limit
    return position


def _back(text: str, position: int, lines: int) -> int:
    limit = max(0, position - lines * _CHARS_A_LINE)
    for _ in range(lines):
        position = text.rfind("\n", limit, max(limit, position - 1)) + 1 or limit
    return position
