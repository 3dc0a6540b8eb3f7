"""When each session of a tree was busy. SQLite sums the entries up in slots of time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.db.models import F, Max, Min, Q

from sessions_app.core.entries import Kind
from sessions_app.models import EntryRow, Session
from sessions_app.render.trees import Node

_SLOTS = 3000
_COLUMNS = 120  # a click is this exact
_WAIT_MS = 60_000  # a silence from this length on is marked
_BREAK_MS = 10 * 60_000  # a silence of the whole tree from this length on is drawn short
_BREAK_SHARE = 0.04  # of the busy time, for each break
_MARKED = {
    "prompt": Q(kind=Kind.PROMPT),
    "compaction": Q(kind=Kind.COMPACTION),
    # A failed call and its result are one failure.
    "error": Q(failed=True) & ~Q(kind=Kind.RESULT, pair__isnull=False) | Q(kind=Kind.ERROR),
}


class Slot(NamedTuple):
    start: int
    end: int
    first: int
    last: int
    marks: dict[str, int]  # the first seq of each marked kind


class Shape(NamedTuple):
    kind: str  # "busy", "wait", "turn" (a wait for the next prompt) or a marked kind
    seq: int
    left: float  # per cent
    width: float = 0
    milliseconds: int = 0


class Lane(NamedTuple):
    session: Session
    shapes: list[Shape]


class Timeline(NamedTuple):
    lanes: list[Lane]
    start: int
    end: int


class Axis:
    """Time to per cent. A session that is resumed after days would else be two slivers."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self.stretches: list[list[int]] = []
        for slot in sorted(slots, key=lambda slot: slot.start):
            if self.stretches and slot.start - self.stretches[-1][1] < _BREAK_MS:
                self.stretches[-1][1] = max(self.stretches[-1][1], slot.end)
            else:
                self.stretches.append([slot.start, slot.end])
        busy = sum(end - start for start, end in self.stretches) or 1
        pause = busy * min(_BREAK_SHARE, 0.4 / len(self.stretches))
        self.offsets = [0.0]
        for start, end in self.stretches:
            self.offsets.append(self.offsets[-1] + end - start + pause)
        self.length = self.offsets[-1] - pause or 1

    def place(self, time: int) -> float:
        index = bisect_right(self.stretches, time, key=lambda stretch: stretch[0]) - 1
        return 100 * (self.offsets[index] + time - self.stretches[index][0]) / self.length


def timeline(nodes: Sequence[Node]) -> Timeline | None:
    """None where no entry has a time."""
    slots = _slots([node.session for node in nodes])
    if not slots:
        return None
    for node in nodes:
        if node.ended_at > node.session.updated_at and (lane := slots[node.session.row]):
            lane.append(Slot(node.ended_at, node.ended_at, lane[-1].last, lane[-1].last, {}))
    axis = Axis([slot for lane in slots.values() for slot in lane])
    lanes = [Lane(node.session, list(_shapes(slots[node.session.row], axis))) for node in nodes]
    return Timeline(lanes, axis.stretches[0][0], axis.stretches[-1][1])


def _slots(sessions: Sequence[Session]) -> dict[int, list[Slot]]:
    span = max(s.updated_at for s in sessions) - min(s.started_at for s in sessions)
    rows = EntryRow.objects.filter(session__in=sessions, time__isnull=False)
    for session in sessions:
        if session.copied_count:
            rows = rows.exclude(session=session, seq__lt=session.copied_count)
    slot_ms = max(1, min(span // _SLOTS, _WAIT_MS))
    grouped = rows.annotate(slot=F("time") / slot_ms).values("session", "slot")
    summed = grouped.annotate(
        start=Min("time"),
        end=Max("time"),
        first=Min("seq"),
        last=Max("seq"),
        **{kind: Min("seq", filter=marked) for kind, marked in _MARKED.items()},
    )
    slots = defaultdict(list)
    columns = ("session", "start", "end", "first", "last", *_MARKED)
    for row, start, end, first, last, *seqs in summed.order_by("session", "slot").values_list(
        *columns
    ):
        marks = {kind: seq for kind, seq in zip(_MARKED, seqs, strict=True) if seq is not None}
        slots[row].append(Slot(start, end, first, last, marks))
    return slots


def _shapes(slots: Sequence[Slot], axis: Axis) -> Iterator[Shape]:
    """At most one shape of each kind in a column, and marks on top."""
    shapes: dict[tuple[str, int], Shape] = {}

    def add(kind: str, seq: int, start: int, end: int) -> None:
        left, right = axis.place(start), axis.place(end)
        key = kind, int(left * _COLUMNS / 100)
        first = shapes.get(key, Shape(kind, seq, left))
        longest = max(first.milliseconds, end - start)
        shapes[key] = first._replace(width=right - first.left, milliseconds=longest)

    for slot, following in zip(slots, [*slots[1:], *slots[-1:]], strict=True):
        is_waiting = following.start - slot.end >= _WAIT_MS
        add("busy", slot.first, slot.start, max(slot.end, 0 if is_waiting else following.start))
        if is_waiting and "prompt" in following.marks:
            add("turn", following.marks["prompt"], slot.end, following.start)
        elif is_waiting:
            add("wait", slot.last, slot.end, following.start)
        for kind, seq in slot.marks.items():
            add(kind, seq, slot.start, slot.start)
    for kind in ("turn", "wait", "busy", *_MARKED):
        yield from (shape for shape in shapes.values() if shape.kind == kind)
