"""Line diffs at a bounded cost."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from rapidfuzz.distance import Indel, LCSseq, Levenshtein, Opcode

_CONTEXT_LINES = 3
# In pairs of lines compared. The first bounds memory (a bit for each), the second time.
_MINIMAL_PAIRS = 4 * 10**8
_BANDED_PAIRS = 4 * 10**9


class Replacement(NamedTuple):
    """Old lines that give way to new ones, by their numbers from 1. Either may be empty."""

    old: range
    new: range


def unified_diff(old: list[str], new: list[str]) -> list[str]:
    """Hunk headers and their lines, without a file header."""
    lines = []
    for hunk in _hunks(_changes(old, new)):
        first, last = hunk[0], hunk[-1]
        before = min(_CONTEXT_LINES, first.src_start)
        after = min(_CONTEXT_LINES, len(old) - last.src_end)
        position = first.src_start - before
        old_range = _range(position, last.src_end + after)
        lines.append(
            f"@@ -{old_range} +{_range(first.dest_start - before, last.dest_end + after)} @@"
        )
        for change in hunk:
            lines += (f" {line}" for line in old[position : change.src_start])
            lines += (f"-{line}" for line in old[change.src_start : change.src_end])
            lines += (f"+{line}" for line in new[change.dest_start : change.dest_end])
            position = change.src_end
        lines += (f" {line}" for line in old[position : position + after])
    return lines


def changed_line_counts(old: list[str], new: list[str]) -> tuple[int, int]:
    """The lines that `unified_diff` adds and removes, without building it."""
    if len(old) * len(new) <= _MINIMAL_PAIRS:
        kept = LCSseq.similarity(*_numbered(old, new))
    else:
        steps = _opcodes(old, new)
        kept = sum(step.src_end - step.src_start for step in steps if step.tag == "equal")
    return len(new) - kept, len(old) - kept


def _numbered(old: list[str], new: list[str]) -> tuple[list[int], list[int]]:
    """Equal lines get equal numbers."""
    number_of = dict(zip(old + new, count())).__getitem__
    return list(map(number_of, old)), list(map(number_of, new))


def _changes(old: list[str], new: list[str]) -> list[Opcode]:
    """The runs of lines that differ, each with its removals and additions together."""
    changes: list[Opcode] = []
    for step in _opcodes(old, new):
        if step.tag == "equal":
            continue
        if changes and changes[-1].src_end == step.src_start:
            changes[-1].src_end, changes[-1].dest_end = step.src_end, step.dest_end
        else:
            changes.append(step)
    return changes


def _opcodes(old: list[str], new: list[str]) -> list[Opcode]:
    """The best diff that the limits allow.

    That is a minimal one for up to 20,000 lines a side. Longer texts get a nearly minimal one if
    few of their lines differ; otherwise all of the old text is shown as replaced.
    """
    source, target = _numbered(old, new)
    if len(old) * len(new) <= _MINIMAL_PAIRS:
        return list(Indel.opcodes(source, target))
    most = _BANDED_PAIRS // max(len(old), len(new))
    distance = Levenshtein.distance(source, target, score_cutoff=most)
    if distance <= most:
        return list(Levenshtein.opcodes(source, target, score_hint=distance))
    return [Opcode("replace", 0, len(old), 0, len(new))]


def _hunks(changes: list[Opcode]) -> Iterator[list[Opcode]]:
    hunk: list[Opcode] = []
    for change in changes:
        if hunk and change.src_start - hunk[-1].src_end > 2 * _CONTEXT_LINES:
            yield hunk
            hunk = []
        hunk.append(change)
    if hunk:
        yield hunk


def _range(start: int, stop: int) -> str:
    length = stop - start
    return str(start + 1) if length == 1 else f"{start + bool(length)},{length}"
