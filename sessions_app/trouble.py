"""Early warnings about live sessions, each with its evidence."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Literal, NamedTuple

from sessions_app import transcript
from sessions_app.core import clock
from sessions_app.core.entries import Kind, Tool
from sessions_app.core.git import name_first_few
from sessions_app.core.silence import CALL_SILENCE_MS, MODEL_SILENCE_MS
from sessions_app.core.status import Activity, Status
from sessions_app.core.text import one_line
from sessions_app.links import entry_url, session_url
from sessions_app.models import EntryRow, FileTouch, Session
from sessions_app.transcript import LoadedEntry

FAILURES_UNCHANGED = 3  # of one call, with nothing done in between that could have helped
FAILURES_DESPITE_CHANGES = 5  # fewer are an ordinary round of edit and test
_RECENT_ENTRIES = 80
_CALLS_TO_MOVE_ON = 4  # after this many other calls, a failure is in the past
_EDITS_WITHIN_MS = 30 * 60_000
_EDITS_WITHIN_ENTRIES = 1000
_NAMED_FILES = 3
# Each update of each open page loads these for every active session.
_NEEDED_FIELDS = (
    *("id", "parent", "depth", "title", "store_label", "activity", "updated_at", "answered_at"),
    *("files_changed", "entry_count", "copied_count", "epoch", "revision"),
)


class Trouble(NamedTuple):
    kind: Literal["repeated_failure", "silence", "shared_file", "conflict"]
    text: str
    url: str  # of the evidence
    since: int | None = None  # when a silence began


class Edit(NamedTuple):
    seq: int
    time: int


@dataclass(frozen=True)
class RecentWork:
    """What a session's latest entries say."""

    repeated_failure: Trouble | None
    has_open_call: bool
    edits: dict[str, Edit]  # the last of each path


def troubles_of(sessions: Sequence[Session]) -> dict[str, list[Trouble]]:
    """By session id. Only an active session or an unmerged task can have any."""
    found: dict[str, list[Trouble]] = defaultdict(list)
    wanted = {session.id for session in sessions if session.is_active}
    running = Session.objects.filter(status=Status.ACTIVE, visible=True).only(*_NEEDED_FIELDS)
    active = list(running) if wanted else []
    busy_parents = {session.parent_id for session in active if session.is_busy}
    for session in active:
        if session.id in wanted and session.is_mid_turn:
            work = _recent_work(session)
            silence = None if session.id in busy_parents else _silence(session, work)
            found[session.id] += filter(None, (work.repeated_failure, silence))
    for session, trouble in _shared_files(active, wanted):
        found[session.id].append(trouble)
    for session in sessions:
        found[session.id] += _conflicts(session)
    return found


def repeated_failure(session_id: str, entries: Sequence[LoadedEntry]) -> Trouble | None:
    """The call that keeps failing at the end of these calls, if there is one.

    A call's failures count from its last success. An edit, or a command that works, may have
    removed the cause, so failures with those in between count only from a higher number.
    """
    failures: dict[str, int] = {}
    unchanged: dict[str, int] = {}
    latest: dict[str, tuple[int, LoadedEntry]] = {}
    calls = [each for each in entries if each.entry.tool and each.row.pair is not None]
    for position, call in enumerate(calls):
        tool = call.entry.tool
        assert tool
        key = _identity(tool)
        if call.row.failed:
            failures[key], unchanged[key] = failures.get(key, 0) + 1, unchanged.get(key, 0) + 1
            latest[key] = position, call
        else:
            for table in (failures, unchanged, latest):
                table.pop(key, None)
            if tool.kind in ("edit", "command", "subagent"):
                unchanged.clear()
    for key, (position, call) in latest.items():
        is_stuck = unchanged.get(key, 0) >= FAILURES_UNCHANGED
        is_current = len(calls) - position <= _CALLS_TO_MOVE_ON
        if is_current and (is_stuck or failures[key] >= FAILURES_DESPITE_CHANGES):
            assert call.entry.tool
            what = one_line(f"{call.entry.tool.name} {call.entry.tool.subject}")
            text = f"The same call has failed {failures[key]} times: {what}"
            return Trouble("repeated_failure", text, entry_url(session_id, call.row.seq))
    return None


def _identity(tool: Tool) -> str:
    """A model rewords a command's description from one try to the next."""
    return repr((tool.name, tool.subject, None if tool.kind == "command" else tool.input))


def _silence(session: Session, work: RecentWork) -> Trouble | None:
    limit = CALL_SILENCE_MS if work.has_open_call else MODEL_SILENCE_MS
    if session.activity != Activity.WORKING or clock.now() < session.silent_since + limit:
        return None
    awaited = "its last call" if work.has_open_call else "the model"
    text = f"Silent for over {limit // 60_000} min, waiting for {awaited}"
    url = entry_url(session.id, max(session.entry_count - 1, 0))
    return Trouble("silence", text, url, session.silent_since)


def _shared_files(active: list[Session], wanted: set[str]) -> Iterator[tuple[Session, Trouble]]:
    """Paths are absolute, so two worktrees never share one."""
    editors = [each for each in active if each.files_changed and not each.store_label]
    parents = {each.id: each.parent_id for each in active}
    for pair in combinations(editors, 2):
        is_wanted = pair[0].id in wanted or pair[1].id in wanted
        if (
            is_wanted
            and any(each.is_mid_turn for each in pair)
            and not _in_one_line(*pair, parents)
        ):
            shared = _edited_together(*pair)
            for session, other in (pair, pair[::-1]) if shared else ():
                names = name_first_few([posixpath.basename(p) for p in shared], _NAMED_FILES)
                text = f"“{other.title}” is also editing {names} in this checkout"
                url = entry_url(other.id, _recent_work(other).edits[shared[0]].seq)
                yield session, Trouble("shared_file", text, url)


def _in_one_line(one: Session, other: Session, parents: dict[str, str | None]) -> bool:
    """A session hands its files to its own subagents on purpose."""
    upper, lower = sorted((one, other), key=lambda session: session.depth)
    above: str | None = lower.id
    for _ in range(lower.depth - upper.depth):
        above = parents.get(above or "")
    return above == upper.id


def _edited_together(one: Session, other: Session) -> list[str]:
    """Files that both changed lately. One that had finished before the other's edit is no rival."""
    ours, theirs = _recent_work(one).edits, _recent_work(other).edits
    shared = []
    for path in sorted(ours.keys() & theirs.keys()):
        first, second = sorted((ours[path].time, theirs[path].time))
        earlier = one if ours[path].time == first else other
        overlap = earlier.is_mid_turn or earlier.updated_at >= second
        if overlap and max(one.updated_at, other.updated_at) - first <= _EDITS_WITHIN_MS:
            shared.append(path)
    return shared


def _conflicts(session: Session) -> Iterator[Trouble]:
    for conflict in session.conflicts or ():
        other_id, files = conflict["session_id"], name_first_few(conflict["files"], _NAMED_FILES)
        name = f"“{conflict['name']}”" if other_id else conflict["name"]
        url = session_url(other_id or session.id)
        yield Trouble("conflict", f"Would conflict with {name} in {files}", url)


def _recent_work(session: Session) -> RecentWork:
    return _read_recent_work(session, (session.id, session.epoch, session.revision))


@lru_cache(maxsize=128)
def _read_recent_work(session: Session, version: object) -> RecentWork:
    """`version` is only part of the cache's key: open pages ask several times a second."""
    start = max(session.copied_count, session.entry_count - _RECENT_ENTRIES)
    turn: list[EntryRow] = []
    for row in transcript.rows(session).filter(seq__gte=start, abandoned=False):
        if row.kind == Kind.PROMPT:
            turn = []
        elif row.kind == Kind.CALL:
            turn.append(row)
    may_repeat = sum(row.failed for row in turn) >= FAILURES_UNCHANGED
    touches = FileTouch.objects.filter(
        session=session,
        changed=True,
        seq__gte=max(session.copied_count, session.entry_count - _EDITS_WITHIN_ENTRIES),
    )
    edits = touches.order_by("seq").values_list("path", "seq", "time")
    return RecentWork(
        repeated_failure(session.id, transcript.load(turn)) if may_repeat else None,
        any(row.pair is None for row in turn),
        {path: Edit(seq, time) for path, seq, time in edits if time and path.startswith("/")},
    )
