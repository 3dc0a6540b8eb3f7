"""index.html: the tree as one page that opens from disk, drawn by the dashboard's own renderer."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import mark_safe
from msgspec.structs import replace

from sessions_app.bundle_format import events
from sessions_app.bundles.export.spool import Spool
from sessions_app.bundles.export.summary import command_of, result_of, title_of
from sessions_app.bundles.export.totals import SessionTotals
from sessions_app.core.records import milliseconds
from sessions_app.core.status import Activity
from sessions_app.core.text import one_line
from sessions_app.indexing.parse.batch import hashed
from sessions_app.models import EntryRow, Session
from sessions_app.render.offline import render_entries, stylesheet
from sessions_app.transcript import LoadedEntry

# Limits that keep the page small enough for a browser. The replay holds what is left out.
MAX_ENTRIES = 10_000
MAX_TEXT_CHARS = 200_000


def page(tree: Sequence[SessionTotals], spool: Spool) -> Iterator[str]:
    sessions = {totals.session_id: _unsaved_session(totals) for totals in tree}
    for session in sessions.values():
        parent = sessions.get(session.parent_id or "")
        session.depth = parent.depth + 1 if parent else 0
    style = stylesheet() + Path(str(finders.find("bundles/page.css"))).read_text(encoding="utf-8")
    context = {
        "top": tree[0],
        "title": title_of(tree[0]),
        "sessions": list(sessions.values()),
        "cost": sum(totals.cost_usd or 0 for totals in tree),
        "unpriced": any(totals.unpriced_calls for totals in tree),
        "style": mark_safe(style),
        "style_hash": base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    }
    yield render_to_string("bundles/page/opening.html", context)
    for totals in tree:
        yield from _section(totals, sessions, spool)
    yield "</main></div></body></html>\n"


def _unsaved_session(totals: SessionTotals) -> Session:
    """An unsaved Session with only the exported values, for the dashboard's templates."""
    described, tokens = totals.description, totals.tokens
    return Session(
        id=totals.session_id,
        parent_id=described.parent_id,
        parent_call=hashed(described.parent_call_id or ""),
        parent_guessed=described.parent_guessed,
        agent=described.agent,
        title=title_of(totals),
        subagent_type=described.subagent_type or "",
        cwd=described.cwd or "",
        branch=described.branch,
        started_at=milliseconds(described.started_at) or 0,
        updated_at=milliseconds(described.updated_at) or 0,
        status=described.status,
        reason=described.reason,
        activity=Activity.IDLE if described.activity == Activity.IDLE else None,
        tool_calls=len(totals.tool_calls),
        input_tokens=tokens.input,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        output_tokens=tokens.output,
        cost_usd=totals.cost_usd,
        unpriced_calls=totals.unpriced_calls,
        entry_count=totals.entry_count,
        copied_count=totals.copied_count,
    )


def _section(totals: SessionTotals, sessions: dict[str, Session], spool: Spool) -> Iterator[str]:
    session = sessions[totals.session_id]
    children = [each for each in sessions.values() if each.parent_id == session.id]
    context = {
        "totals": totals,
        "session": session,
        "parent": sessions.get(session.parent_id or ""),
        "files": [] if totals.privacy == "hashes" else sorted(totals.files.items()),
        "checks": [
            (check, one_line(command_of(check, totals)), result_of(check))
            for check in totals.checks
        ],
        "models": sorted(totals.models),
    }
    yield render_to_string("bundles/page/session.html", context)
    prefix = f"s-{session.id}-"
    rest = slice(None)
    if (left_out := totals.entry_count - MAX_ENTRIES) > 0:
        opening = _loaded(session.id, slice(MAX_ENTRIES // 2), spool)
        yield from render_entries(session, opening, children, prefix)
        notice = '<p class="notice warn">{} entries are left out here. REPLAY.jsonl holds them.</p>'
        yield format_html(notice, f"{left_out:,}")
        rest = slice(MAX_ENTRIES // 2 + left_out, None)
    yield from render_entries(session, _loaded(session.id, rest, spool), children, prefix)
    yield "</div></section>\n"


def _loaded(session_id: str, part: slice, spool: Spool) -> Iterator[LoadedEntry]:
    """Each result comes directly after its call, however long it took."""
    for event in spool.entries(session_id, part):
        if isinstance(event, events.ToolCallEvent) and (answer := spool.answer(session_id, event)):
            yield _row_and_entry(event, answer.seq)
            yield _row_and_entry(answer, event.seq)
        elif not (isinstance(event, events.ToolOutput) and event.id):
            yield _row_and_entry(event, None)


def _row_and_entry(event: events.EntryEvent, pair: int | None) -> LoadedEntry:
    entry = event.entry()
    row = EntryRow(
        seq=event.seq,
        kind=entry.kind,
        time=entry.time,
        call=hashed(event.pairing_id),
        pair=pair,
        failed=event.failed,
        abandoned=event.abandoned,
    )
    is_withheld = isinstance(event, events.ToolOutput) and event.output is None
    text = "" if is_withheld else _shortened(entry.text)  # else it would count as one line
    if event.images_omitted:
        text += f"\n\n(Images left out: {event.images_omitted})"
    return LoadedEntry(row, replace(entry, text=text))


def _shortened(text: str) -> str:
    if len(text) <= MAX_TEXT_CHARS:
        return text
    half, left_out = MAX_TEXT_CHARS // 2, len(text) - MAX_TEXT_CHARS
    return f"{text[:half]}\n… {left_out:,} more characters are in REPLAY.jsonl …\n{text[-half:]}"
