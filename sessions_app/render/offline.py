"""The transcript for a page that opens from disk, with no script and no server."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from django.contrib.staticfiles import finders

from sessions_app.core.entries import Kind
from sessions_app.models import Session
from sessions_app.render.blocks import Block, children_of
from sessions_app.render.renderer import Renderer
from sessions_app.transcript import LoadedEntry

_STYLESHEETS = ("tokens", "components", "text", "transcript")
_MAX_HELD_BLOCKS = 200  # behind a call whose result is far off; that result then stands alone
_COPIED_FOLD = '<details class="fold"><summary>History copied from an earlier session</summary>'


def stylesheet() -> str:
    found = (Path(str(finders.find(f"css/{name}.css"))) for name in _STYLESHEETS)
    return "".join(path.read_text(encoding="utf-8") for path in found)


def render_entries(
    session: Session,
    loaded: Iterable[LoadedEntry],
    children: Sequence[Session] = (),
    prefix: str = "",
) -> Iterator[str]:
    """Reads only what it is given. A subagent's card links to the anchor `s-{id}`."""
    renderer = Renderer(offline=True, prefix=prefix)
    blocks = _paired(session, loaded, children)
    for copied, run in groupby(blocks, lambda block: block.row.seq < session.copied_count):
        yield _COPIED_FOLD if copied else "<div>"
        yield from renderer.blocks(run)
        yield "</details>" if copied else "</div>"


def _paired(
    session: Session, loaded: Iterable[LoadedEntry], children: Sequence[Session]
) -> Iterator[Block]:
    held: deque[Block] = deque()
    awaiting: dict[int, Block] = {}  # by the seq of the result
    for each in loaded:
        if call := awaiting.pop(each.row.seq, None):
            call.result = each
        else:
            held.append(Block(session, each, children=children_of(each, children)))
            if each.entry.kind is Kind.CALL and each.row.pair is not None:
                awaiting[each.row.pair] = held[-1]
        while held and (held[0].row.pair not in awaiting or len(held) > _MAX_HELD_BLOCKS):
            awaiting.pop(held[0].row.pair or -1, None)
            yield held.popleft()
    yield from held
