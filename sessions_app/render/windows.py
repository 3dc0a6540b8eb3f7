"""Paginate a transcript. A page holds ranges of entries, and loads the gaps on demand."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from operator import attrgetter

from django.db.models import QuerySet
from django.template.loader import get_template
from django.utils.safestring import SafeString

from sessions_app import transcript
from sessions_app.core.entries import Kind
from sessions_app.models import EntryRow, Session
from sessions_app.render.blocks import Block, children_of
from sessions_app.render.renderer import Renderer, joined

# In blocks, of which a call with its result is one.
PAGE = 60
WHOLE = 150  # a session of up to this many is shown whole
_END = 30  # at each end of a longer one

_TALK = (Kind.PROMPT, Kind.REPLY, Kind.COMPACTION, Kind.INTERRUPTION, Kind.ERROR)


@dataclass(frozen=True)
class TranscriptPages:
    session: Session
    children: Sequence[Session] = ()
    talk_only: bool = False  # prompts and answers, without tools and thinking
    renderer: Renderer = field(default_factory=Renderer)

    def opening(self) -> SafeString:
        """The first and last entries, and those around the entry that the URL links to."""
        start, stop = self.session.copied_count, self.session.entry_count
        return joined((self._copied_history(), self._ends(start, stop)))

    def page(self, start: int, stop: int, from_end: bool) -> SafeString:
        """One page of a gap, with a smaller gap for the rest."""
        rows = self._take(start, stop, PAGE + 1, from_end)
        if len(rows) <= PAGE:
            return self._render([rows])
        if from_end:
            return self._render([range(start, rows[1].seq), rows[1:]])
        return self._render([rows[:-1], range(rows[-1].seq, stop)])

    def changed(self, rows: Sequence[EntryRow]) -> list[Block]:
        """The blocks that hold these rows."""
        heads = {row.seq: row for row in rows if _block_seq(row) == row.seq}
        if missing := {_block_seq(row) for row in rows} - heads.keys():
            heads |= {row.seq: row for row in self._rows().filter(seq__in=missing)}
        shown = (row for row in heads.values() if row.kind in _TALK or not self.talk_only)
        return self.blocks(sorted(shown, key=attrgetter("seq")))

    def blocks(self, rows: Sequence[EntryRow]) -> list[Block]:
        answers = [row.pair for row in rows if row.kind == Kind.CALL and row.pair is not None]
        results = transcript.rows(self.session).filter(seq__in=answers) if answers else ()
        by_seq = {each.row.seq: each for each in transcript.load([*rows, *results])}
        return [
            Block(
                self.session,
                by_seq[row.seq],
                by_seq.get(row.pair) if row.kind == Kind.CALL and row.pair is not None else None,
                children_of(by_seq[row.seq], self.children),
                self.children_after.get(row.seq, ()),
            )
            for row in rows
        ]

    @cached_property
    def children_after(self) -> dict[int, list[Session]]:
        """The children that no known call started, by the last block before each one's start."""
        children = [child for child in self.children if child.parent_call is None]
        blocks = list(self._rows().values_list("seq", "time")) if children else []
        times = list(accumulate((time or 0 for _, time in blocks), max))
        placed = defaultdict(list)
        for child in children if blocks else ():
            seq, _ = blocks[max(bisect_right(times, child.started_at) - 1, 0)]
            placed[seq].append(child)
        return placed

    def _copied_history(self) -> str:
        count, at = self.session.copied_count, self.renderer.at
        if not count:
            return ""
        is_open = at is not None and at < count
        content = self._ends(0, count) if is_open else self._render([range(count)])
        context = {"count": count, "open": is_open, "content": content}
        return get_template("pages/transcript/copied.html").render(context)

    def _ends(self, start: int, stop: int) -> SafeString:
        head = self._take(start, stop, WHOLE + 1)
        if len(head) <= WHOLE:
            return self._render([head])
        runs = [head[:_END], self._take(start, stop, _END, from_end=True)]
        if self.renderer.at is not None and start <= self.renderer.at < stop:
            target = transcript.rows(self.session).filter(seq=self.renderer.at).first()
            at = _block_seq(target) if target else self.renderer.at
            before = self._take(start, at, _END // 2, from_end=True)
            runs.append(before + self._take(at, stop, _END))
        return self._render(_with_gaps(runs))

    def _rows(self) -> QuerySet[EntryRow]:
        rows = transcript.rows(self.session)
        if self.talk_only:
            return rows.filter(kind__in=_TALK)
        return rows.exclude(kind=Kind.RESULT, pair__isnull=False)

    def _take(self, start: int, stop: int, count: int, from_end: bool = False) -> list[EntryRow]:
        rows = self._rows().filter(seq__gte=start, seq__lt=stop)
        return list(rows.reverse()[:count])[::-1] if from_end else list(rows[:count])

    def _render(self, pieces: Sequence[list[EntryRow] | range]) -> SafeString:
        rows = [row for piece in pieces if isinstance(piece, list) for row in piece]
        blocks = {block.row.seq: block for block in self.blocks(rows)}
        rendered: list[str] = []
        for piece in pieces:
            if isinstance(piece, range):
                context = {"gap": piece, "session": self.session, "talk_only": self.talk_only}
                rendered.append(get_template("pages/transcript/gap.html").render(context))
            else:
                rendered += self.renderer.blocks(blocks[row.seq] for row in piece)
        return joined(rendered)


def _block_seq(row: EntryRow) -> int:
    """A result is shown with its call."""
    return row.pair if row.kind == Kind.RESULT and row.pair is not None else row.seq


def _with_gaps(runs: Iterable[list[EntryRow]]) -> list[list[EntryRow] | range]:
    """The runs, which may overlap, in order and with each row once."""
    pieces: list[list[EntryRow] | range] = []
    reached = None
    for run in sorted(filter(None, runs), key=lambda run: run[0].seq):
        if reached is not None and run[0].seq > reached:
            pieces.append(range(reached, run[0].seq))
        pieces.append([row for row in run if reached is None or row.seq >= reached])
        reached = max(reached or 0, run[-1].seq + 1)
    return pieces
