"""One file's diff as the rows of a table: unified or split, with gaps that can be opened."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple

from django.utils.safestring import SafeString, mark_safe

from sessions_app.core.diffs import Replacement
from sessions_app.render.code_lines import CodeLines, Span, changed_words

Side = Literal["old", "new"]
Place = tuple[Side, int]

CONTEXT_LINES = 3
STEP_LINES = 20  # how many more one click shows


class Line(NamedTuple):
    """Its number in each version; None in the version that lacks it."""

    old: int | None
    new: int | None

    @property
    def place(self) -> Place:
        return ("new", self.new) if self.new else ("old", self.old or 0)

    @property
    def is_changed(self) -> bool:
        return not (self.old and self.new)


class Gap(NamedTuple):
    """Unchanged lines that are not shown, by their new numbers."""

    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    @property
    def is_long(self) -> bool:
        return self.size > STEP_LINES

    @property
    def top(self) -> str:
        return f"{self.first}-{self.first + STEP_LINES - 1}"

    @property
    def bottom(self) -> str:
        return f"{self.last - STEP_LINES + 1}-{self.last}"


class Row(NamedTuple):
    cells: SafeString
    places: list[Place]


@dataclass
class Hunk:
    gap_before: Gap | None
    rows: list[Row] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


class FileDiff:
    def __init__(
        self, path: str, old: Sequence[str], new: Sequence[str], changes: Sequence[Replacement]
    ) -> None:
        self._old, self._new, self._changes = old, new, changes
        self._code = {"old": CodeLines(path, old), "new": CodeLines(path, new)}
        self._marks: dict[Place, list[Span]] = {}
        for change in changes:
            for before, after in zip(change.old, change.new, strict=False):
                removed, added = changed_words(old[before - 1], new[after - 1])
                self._marks["old", before], self._marks["new", after] = removed, added

    def hunks(self, opened: Collection[Place], split: bool) -> list[Hunk]:
        """Show the changes, their context and the `opened` lines. The last hunk may be empty."""
        lines = list(self._aligned())
        shown = {
            n for n, line in enumerate(lines) if line.place in opened or ("old", line.old) in opened
        }
        for index in (n for n, line in enumerate(lines) if line.is_changed):
            shown.update(range(index - CONTEXT_LINES, index + CONTEXT_LINES + 1))
        hunks, gap = [], None
        for is_shown, group in groupby(enumerate(lines), lambda each: each[0] in shown):
            run = [line for _, line in group]
            if is_shown:
                hunks.append(self._hunk(gap, run, split))
            gap = None if is_shown else Gap(run[0].new or 0, run[-1].new or 0)
        return [*hunks, Hunk(gap)] if gap else hunks

    def _aligned(self) -> Iterator[Line]:
        old = new = 1
        for change in self._changes:
            yield from map(Line, range(old, change.old.start), range(new, change.new.start))
            yield from (Line(number, None) for number in change.old)
            yield from (Line(None, number) for number in change.new)
            old, new = change.old.stop, change.new.stop
        yield from map(Line, range(old, len(self._old) + 1), range(new, len(self._new) + 1))

    def _hunk(self, gap: Gap | None, lines: list[Line], split: bool) -> Hunk:
        removed = [line.old for line in lines if line.old and not line.new]
        kept = [line.new for line in lines if line.new]
        for side, numbers in (("old", removed), ("new", kept)):
            if numbers:
                self._code[side].prepare(numbers[0], numbers[-1])
        return Hunk(
            gap,
            list(self._split_rows(lines) if split else map(self._unified_row, lines)),
            [self._old[number - 1] for number in removed],
            [self._new[line.new - 1] for line in lines if line.new and not line.old],
        )

    def _unified_row(self, line: Line) -> Row:
        numbers = _number(line, line.old, is_button=not line.new) + _number(line, line.new)
        return Row(mark_safe(numbers + self._text(line)), _places(line))

    def _split_rows(self, lines: list[Line]) -> Iterator[Row]:
        for is_changed, group in groupby(lines, lambda line: line.is_changed):
            run = list(group)
            lefts, rights = ([e for e in run if e.old], [e for e in run if e.new])
            for left, right in zip_longest(lefts, rights):
                cells = [
                    _number(line, number) + self._text(line) if line else _NO_LINE
                    for line, number in ((left, left and left.old), (right, right and right.new))
                ]
                present = filter(None, (left, right) if is_changed else (left,))
                yield Row(mark_safe("".join(cells)), [p for each in present for p in _places(each)])

    def _text(self, line: Line) -> str:
        side, number = line.place
        html = self._code[side].html(number, self._marks.get(line.place, ()))
        tag = {"added": "ins", "removed": "del", "same": "span"}[_kind(line)]
        return (
            f'<td class="code {_kind(line)}-line" data-place="{side}:{number}">'
            f"<{tag}>{html}</{tag}></td>"
        )


_NO_LINE = '<td class="no-line"></td><td class="no-line"></td>'


def _kind(line: Line) -> str:
    return "same" if not line.is_changed else "added" if line.new else "removed"


def _places(line: Line) -> list[Place]:
    return [line.place] if line.is_changed else [line.place, ("old", line.old or 0)]


def _number(line: Line, number: int | None, is_button: bool = True) -> str:
    content = str(number or "")
    if number and is_button:
        side, own = line.place
        label = f"Comment on {'removed ' if side == 'old' else ''}line {own}"
        content = (
            f'<button type="button" data-comment-on="{side}:{own}" aria-label="{label}">'
            f"{number}</button>"
        )
    return f'<td class="line-number {_kind(line)}-line">{content}</td>'
