"""Match a file's lines with the edits that wrote them. No I/O.

git says in which commit each line came to be, whatever rebases and squashes have done to the
hashes. A line belongs to an edit that added the same text before that commit. Long runs of lines
are matched first, and each line of an edit is used once, so a person's copy of it stays theirs.
"""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from sessions_app.search.blame.git_blame import Commit

_EDITS_PER_LINE = 30  # the latest that added one text
# Weights are characters other than white space.
_DISTINCTIVE = 4  # a shorter line, such as a bracket, is matched only beside others
_CERTAIN, _PROBABLE = 40, 16  # for a part of an edit that is less than half of it
_FRAGMENT = 6
_REFORMATTED = re.compile("[,;\"']")  # what a formatter adds or swaps when it wraps lines


def squeezed(line: str) -> str:
    return "".join(line.split())


@dataclass(eq=False)
class RecordedEdit:
    """Its lines are `squeezed`."""

    session_row: int
    seq: int
    time: int
    path: str
    added: list[str]
    removed: list[str] = field(default_factory=list)
    replaces_file: bool = False
    guessed: bool = False  # it is not known that all of `added` was new, or was written at all
    is_command: bool = False
    is_unplaced: bool = False  # it may be of another repository, so only a long match counts
    used: set[int] = field(default_factory=set)  # positions in `added`
    removed_at: dict[int, int] = field(default_factory=dict)  # when a later edit took one out

    def offers(self, position: int, commit: Commit) -> bool:
        return (
            0 <= position < len(self.added)
            and position not in self.used
            and self.time <= commit.committed_at
            and commit.authored_at - 999 <= self.removed_at.get(position, math.inf)
        )


class Attribution(NamedTuple):
    edit: RecordedEdit
    guessed: bool


class _Run(NamedTuple):
    """Consecutive lines of one commit that equal consecutive lines of an edit."""

    lines: range
    offset: int  # from a line's index to its position in the edit
    edit: RecordedEdit
    commit: Commit
    weight: int


def attribute(
    lines: Sequence[str], commits: Sequence[Commit], edits: Sequence[RecordedEdit]
) -> list[Attribution | None]:
    """`edits` is oldest first."""
    texts = list(map(squeezed, lines))
    _replay(edits)
    found: list[Attribution | None] = [None] * len(texts)
    _assign_runs(texts, commits, edits, found)
    edits = [edit for edit in edits if edit.used or not edit.is_unplaced]
    _assign_rewrapped(texts, commits, edits, found)
    _assign_short_lines(texts, commits, found)
    _assign_fragments(texts, commits, edits, found)
    return found


def _replay(edits: Sequence[RecordedEdit]) -> None:
    """Note when lines were removed, and which lines of a rewritten file were there before."""
    present: dict[str, dict[str, list[tuple[RecordedEdit, int]]]] = defaultdict(dict)
    for edit in (each for each in edits if not each.is_command):
        by_text, removed = present[edit.path], edit.removed
        if edit.replaces_file:
            left = Counter({text: len(owners) for text, owners in by_text.items()})
            for position, text in enumerate(edit.added):
                if left[text] > 0:
                    left[text] -= 1
                    edit.used.add(position)
            removed = list(left.elements())
        for text in removed:
            owners = by_text.get(text, [])
            if len(owners) == 1:  # of several equal lines, it is not known which went
                earlier, position = owners.pop()
                earlier.removed_at[position] = edit.time
        for position, text in enumerate(edit.added):
            if position not in edit.used:
                by_text.setdefault(text, []).append((edit, position))


def _runs(
    texts: list[str], commits: Sequence[Commit], edits: Sequence[RecordedEdit]
) -> Iterator[_Run]:
    places: dict[str, list[tuple[RecordedEdit, int]]] = defaultdict(list)
    for edit in edits:
        is_slight = all(len(text) < _DISTINCTIVE for text in edit.added)
        for position, text in enumerate(edit.added):
            if len(text) >= _DISTINCTIVE or (text and is_slight):
                places[text].append((edit, position))
    ends: dict[tuple[RecordedEdit, int], int] = {}  # of the last run with each offset

    def fits(index: int, edit: RecordedEdit, offset: int, commit: Commit) -> bool:
        is_same = 0 <= index < len(texts) and commits[index] is commit
        return (
            is_same
            and edit.offers(index + offset, commit)
            and edit.added[index + offset] == texts[index]
        )

    for index, text in enumerate(texts):
        commit, candidates = commits[index], places.get(text, [])
        stop = bisect_left(candidates, commit.committed_at + 1, key=lambda place: place[0].time)
        for edit, position in candidates[max(stop - _EDITS_PER_LINE, 0) : stop]:
            offset, first, end = position - index, index, index
            if ends.get((edit, offset), 0) > index or not fits(index, edit, offset, commit):
                continue
            while fits(first - 1, edit, offset, commit):
                first -= 1
            while fits(end, edit, offset, commit):
                end += 1
            ends[edit, offset] = end
            yield _Run(range(first, end), offset, edit, commit, sum(map(len, texts[first:end])))


def _assign_runs(
    texts: list[str],
    commits: Sequence[Commit],
    edits: Sequence[RecordedEdit],
    found: list[Attribution | None],
) -> None:
    runs = sorted(
        _runs(texts, commits, edits),
        key=lambda run: (
            run.edit.is_command,
            -run.weight,
            run.edit.is_unplaced,
            run.commit.authored_at,
            -run.edit.time,
        ),
    )
    matched: dict[tuple[RecordedEdit, Commit], set[int]] = defaultdict(set)
    present = set(texts)
    checkouts: dict[range, set[str]] = defaultdict(set)
    for run in runs:
        matched[run.edit, run.commit].update(index + run.offset for index in run.lines)
        if not (run.edit.is_command or run.edit.is_unplaced):
            checkouts[run.lines].add(run.edit.path)
    for run in runs:
        edit = run.edit
        weight = sum(len(edit.added[position]) for position in matched[edit, run.commit])
        if edit.replaces_file and weight >= _PROBABLE:  # its other lines may be older
            weight = sum(len(text) for text in edit.added if text in present)
        is_certain = weight >= _CERTAIN or 2 * weight >= sum(map(len, edit.added))
        least = 2 * _DISTINCTIVE if edit.is_command else _PROBABLE
        if not (is_certain or weight >= least) or (edit.is_unplaced and weight < 2 * _PROBABLE):
            continue
        # The same lines, written in two worktrees: either may be the one that was merged.
        guessed = edit.guessed or not is_certain or len(checkouts[run.lines]) > 1
        free = [n for n in run.lines if not found[n] and n + run.offset not in edit.used]
        if len(free) == len(run.lines) or any(len(texts[n]) >= _DISTINCTIVE for n in free):
            for index in free:
                found[index] = Attribution(edit, guessed)
                edit.used.add(index + run.offset)


def _assign_rewrapped(
    texts: list[str],
    commits: Sequence[Commit],
    edits: Sequence[RecordedEdit],
    found: list[Attribution | None],
) -> None:
    """Lines that a formatter has split or joined: together they equal whole lines of an edit."""
    bare = [_REFORMATTED.sub("", text) for text in texts]
    starts: dict[str, list[tuple[RecordedEdit, int]]] = defaultdict(list)
    for edit in (each for each in edits if not each.is_command):
        for position, text in enumerate(edit.added):
            if position not in edit.used:
                starts[_REFORMATTED.sub("", text)[:_DISTINCTIVE]].append((edit, position))
    for index, text in enumerate(bare):
        if found[index] or len(text) < _DISTINCTIVE:
            continue
        for edit, position in reversed(
            starts.get(text[:_DISTINCTIVE], [])[-_EDITS_PER_LINE * 10 :]
        ):
            if not edit.offers(position, commits[index]):
                continue
            theirs = [_REFORMATTED.sub("", each) for each in edit.added[position : position + 40]]
            ours, positions = _same_text(bare[index : index + 40], theirs)
            lines = range(index, index + ours)
            is_as_written = (
                texts[index : index + ours] == edit.added[position : position + positions]
            )
            if ours and not is_as_written and not any(found[n] and bare[n] for n in lines[1:-1]):
                for each in lines:
                    found[each] = found[each] or Attribution(edit, guessed=True)
                edit.used.update(range(position, position + positions))
                break


def _same_text(ours: list[str], theirs: list[str]) -> tuple[int, int]:
    """The fewest leading lines of each that, joined, are equal; zeros if there are none."""
    if ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0]):
        joined = {text: count for count, text in reversed(list(enumerate(accumulate(theirs), 1)))}
        for count, text in enumerate(accumulate(ours), 1):
            if text in joined:
                return count, joined[text]
    return 0, 0


def _assign_short_lines(
    texts: list[str], commits: Sequence[Commit], found: list[Attribution | None]
) -> None:
    """A bracket or a blank line that was cut off from its run goes with its neighbour."""
    for indexes, step in ((range(1, len(texts)), -1), (range(len(texts) - 2, -1, -1), 1)):
        for index in indexes:
            beside = found[index + step]
            if found[index] or not beside or len(texts[index]) >= _DISTINCTIVE:
                continue
            edit, commit = beside.edit, commits[index]
            spare = (
                n
                for n, text in enumerate(edit.added)
                if text == texts[index] and edit.offers(n, commit)
            )
            if commit is commits[index + step] and (position := next(spare, None)) is not None:
                found[index] = beside
                edit.used.add(position)


def _assign_fragments(
    texts: list[str],
    commits: Sequence[Commit],
    edits: Sequence[RecordedEdit],
    found: list[Attribution | None],
) -> None:
    """Some agents record only the words that they replaced in the middle of a line."""
    for edit in reversed(edits):
        if len(edit.added) == len(edit.removed) == 1 and len(part := edit.added[0]) >= _FRAGMENT:
            holders = [n for n, text in enumerate(texts) if part in text[1:] and not found[n]]
            if len(holders) == 1 and edit.offers(0, commits[holders[0]]):
                found[holders[0]] = Attribution(edit, guessed=True)
