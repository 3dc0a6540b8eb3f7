"""Which call wrote a hunk, and which changes in a shared checkout may be someone else's."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from django.db.models import F

from agents_app.actions.review.subject import Subject
from sessions_app import transcript
from sessions_app.core.entries import Kind
from sessions_app.links import entry_url
from sessions_app.models import EntryRow, FileTouch, Session

_EDITS_TRIED = 100  # the latest of a file
_CALLS_TRIED = 400  # the latest of a session, for commands
_COMMAND_CHARACTERS = 20_000
_MIN_LINE_CHARACTERS = 4  # a bracket says nothing about who wrote it
_HUNK_AUTHORS = 3
_SLACK_MS = 60_000  # a command can outlast the session's last entry


class Author(NamedTuple):
    tool: str
    url: str
    time: int | None
    guessed: bool = False


class _Edit(NamedTuple):
    author: Author
    lines: set[str]  # each with its + or -


class FileAuthors:
    def __init__(self, subject: Subject, path: str) -> None:
        self._sessions = {session.row: session for session in subject.sessions}
        self._path = path
        self._names = [f"{top}/{path}" for top in _spellings_of_top(subject)]

    def of_hunk(self, removed: Sequence[str], added: Sequence[str]) -> list[Author]:
        """The edits that account for its lines, each line going to the latest that has it.

        Failing that, a guess: the command that names the file and holds most of the lines.
        """
        lines = _signed([*(f"+{line}" for line in added), *(f"-{line}" for line in removed)])
        wanted = {line for line in lines if len(line) > _MIN_LINE_CHARACTERS} or lines
        authors = []
        for edit in self._edits:
            if wanted & edit.lines:
                wanted = wanted - edit.lines
                authors.append(edit.author)
        if authors or not wanted:
            return authors[:_HUNK_AUTHORS]
        name = PurePosixPath(self._path).name
        scored = [
            (sum(line[1:] in command for line in list(wanted)[:50]), author.time or 0, author)
            for session in self._sessions.values()
            for author, command in _commands(
                session.row, session.id, session.epoch, session.revision
            )
            if name in command
        ]
        return [max(scored, key=lambda each: each[:2])[2]] if scored else []

    @cached_property
    def _edits(self) -> list[_Edit]:
        """Newest first."""
        touches = FileTouch.objects.filter(
            session__in=list(self._sessions), changed=True, path__in=self._names
        )
        found = []
        for row, seq in touches.order_by("-time", "-seq").values_list("session", "seq")[
            :_EDITS_TRIED
        ]:
            session = self._sessions[row]
            rows = transcript.rows(session)
            if (call_row := rows.filter(seq=seq).first()) is None:
                continue
            call, *result = transcript.load([call_row, *rows.filter(seq=call_row.pair or -1)])
            changes = (result and result[0].entry.changes) or call.entry.changes
            name = PurePosixPath(self._path).name
            own = [each for each in changes if PurePosixPath(each.path).name == name]
            tool = call.entry.tool.name if call.entry.tool else "a call"
            author = Author(tool, entry_url(session.id, seq), call_row.time)
            found.append(_Edit(author, _signed(line for each in own for line in each.diff_lines())))
        return found


def doubts(subject: Subject) -> dict[str, str]:
    """For each changed file that may not be the session's work alone, why not."""
    if subject.own_worktree:
        return {}
    started_at, own_rows = subject.lineage[0].started_at, {each.row for each in subject.sessions}
    ended_at = max(each.updated_at for each in subject.sessions)
    is_busy = any(each.is_busy for each in subject.sessions)
    writers: dict[str, set[int]] = defaultdict(set)
    since = Session.objects.filter(updated_at__gte=started_at, files_changed__gt=0)
    touches = FileTouch.objects.filter(
        session__in=since, changed=True, time__gte=started_at, seq__gte=F("session__copied_count")
    )
    for top in _spellings_of_top(subject):
        inside = touches.filter(path__startswith=f"{top}/")
        for path, row in inside.values_list("path", "session").distinct():
            writers[path[len(top) + 1 :]].add(row)
    others = {row for rows in writers.values() for row in rows} - own_rows
    titles = dict(Session.objects.filter(row__in=others).values_list("row", "title"))
    found = {}
    for path in subject.files:
        is_own, modified = bool(writers[path] & own_rows), _modified_at(subject.top / path)
        if other := min(writers[path] & titles.keys(), default=None):
            found[path] = (
                f"{'Also edited' if is_own else 'Edited'} by the session “{titles[other]}”."
            )
        elif modified and modified < started_at and not is_own:
            found[path] = "Last changed before this session began."
        elif modified and modified > ended_at + _SLACK_MS and not is_busy:
            found[path] = "Changed after this session's last entry."
        elif not is_own:
            found[path] = "No edit of this session names it. A command or someone else changed it."
    return found


def _modified_at(file: Path) -> int | None:
    with suppress(OSError):
        return file.lstat().st_mtime_ns // 1_000_000
    return None


def _spellings_of_top(subject: Subject) -> set[str]:
    """git resolves symbolic links, and an agent may not."""
    cwd = Path(subject.session.cwd)
    same = (each for each in (cwd, *cwd.parents) if Path(os.path.realpath(each)) == subject.top)
    return {str(subject.top), *map(str, same)}


def _signed(lines: Iterable[str]) -> set[str]:
    return {line[0] + line[1:].strip() for line in lines if line.startswith(("+", "-"))}


@lru_cache(maxsize=8)  # each file of a page asks
def _commands(row: int, session_id: str, *_version: int) -> list[tuple[Author, str]]:
    calls = EntryRow.objects.filter(session=row, kind=Kind.CALL).order_by("-seq")[:_CALLS_TRIED]
    return [
        (
            Author(tool.name, entry_url(session_id, each.row.seq), each.row.time, True),
            tool.subject[:_COMMAND_CHARACTERS],
        )
        for each in transcript.load(calls)
        if (tool := each.entry.tool) and tool.kind == "command"
    ]
