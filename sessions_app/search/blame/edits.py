"""The recorded edits of one file, in any checkout of its repository and under any of its names."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from django.db.models import F

from sessions_app import transcript
from sessions_app.core.entries import FileEdit, Kind
from sessions_app.indexing.parse.batch import file_name_key
from sessions_app.indexing.write.database import json_array
from sessions_app.indexing.write.projects import project_name, project_path
from sessions_app.models import EntryRow, FileTouch
from sessions_app.queries import checkout_of
from sessions_app.search import matching
from sessions_app.search.blame.attribution import RecordedEdit, squeezed
from sessions_app.search.blame.git_blame import BlamedFile
from sessions_app.search.query import phrase_query

MAX_EDITS = 2000  # the latest
_MAX_UNPLACED_EDITS = _MAX_COMMANDS = 200
_COMMAND_CHARACTERS = 200_000
_ENTRIES_OF_TOUCHES = (
    "SELECT e.* FROM file_touch t"
    " CROSS JOIN entry c ON c.session_id = t.session_id AND c.seq = t.seq"
    " CROSS JOIN entry e ON e.session_id = t.session_id AND e.seq IN (c.seq, c.pair)"
    " WHERE t.id IN (SELECT value FROM json_each(%s)) ORDER BY e.source_id, e.frame, e.start"
)


def recorded_edits(file: BlamedFile) -> list[RecordedEdit]:
    """Oldest first."""
    repository = project_path(str(file.top))
    own, unplaced = _touches(file, repository)
    found = [*_tool_edits(own), *_command_edits(file, repository)]
    found += (replace(edit, guessed=True, is_unplaced=True) for edit in _tool_edits(unplaced))
    return sorted(found, key=lambda edit: (edit.time, edit.seq))


def _touches(file: BlamedFile, repository: str) -> tuple[list[FileTouch], list[FileTouch]]:
    """Those of the file, and those of its path in a checkout whose repository is not known."""
    named = FileTouch.objects.filter(
        changed=True,
        name_key__in={file_name_key(name) for name in file.names},
        session__visible=True,
        seq__gte=F("session__copied_count"),
    )
    places = named.values_list("id", "path", "session__cwd", "session__project_path", "time")
    verdicts = {place: _is_file(*place, file, repository) for place in {row[1:4] for row in places}}

    def latest(verdict: bool | None, limit: int) -> list[FileTouch]:
        found = sorted((row[4] or 0, row[0]) for row in places if verdicts[row[1:4]] is verdict)
        touches = FileTouch.objects.filter(id__in=[touch_id for _, touch_id in found[-limit:]])
        return list(touches.annotate(started=F("session__started_at")))

    return latest(True, MAX_EDITS), latest(None, _MAX_UNPLACED_EDITS)


def _is_file(path: str, cwd: str, project: str, file: BlamedFile, repository: str) -> bool | None:
    """None for a checkout that is gone or on another machine, unless its name tells."""
    path, cwd = path.replace("\\", "/"), cwd.replace("\\", "/")
    verdict: bool | None = False
    for top in (path[: -len(name) - 1] for name in file.names if path.endswith(f"/{name}")):
        if os.path.isdir(top):  # noqa: PTH112 (Path.is_dir raises on some names)
            real = os.path.realpath(top)
            if project_path(real) == repository and os.path.lexists(f"{real}/.git"):
                return True
        elif top == checkout_of(cwd, project) or f"{cwd}/".startswith(f"{top}/"):
            is_elsewhere = not os.path.isdir(project)  # noqa: PTH112
            is_namesake = project_name(project) == project_name(repository)
            if project == repository or (is_elsewhere and is_namesake):
                return True
            if is_elsewhere or checkout_of(cwd, project) == project:  # it only lay inside that one
                verdict = None
    return verdict


def _tool_edits(touches: Sequence[FileTouch]) -> Iterator[RecordedEdit]:
    rows = EntryRow.objects.raw(_ENTRIES_OF_TOUCHES, [json_array(touch.pk for touch in touches)])
    loaded = {(each.row.session_id, each.row.seq): each for each in transcript.load(rows)}
    for touch in {(each.session_id, each.seq, each.path): each for each in touches}.values():
        if (call := loaded.get((touch.session_id, touch.seq))) is None:
            continue
        result = loaded.get((touch.session_id, call.row.pair or -1))
        changes = (result and result.entry.changes) or call.entry.changes
        time = touch.time or getattr(touch, "started")  # noqa: B009 (an annotation)
        edit = RecordedEdit(touch.session_id, touch.seq, time, touch.path, [])
        edit.replaces_file, edit.guessed = touch.whole, touch.overwrote
        for change in changes:
            if touch.path.endswith(os.path.normpath(change.path).lstrip("./")):
                _add_lines(edit, change)
        yield edit


def _add_lines(edit: RecordedEdit, change: FileEdit) -> None:
    """A line of which only the white space changed is neither added nor removed."""
    if change.action == "create" and not change.patch:
        edit.added += map(squeezed, change.new.removesuffix("\n").split("\n"))
        return
    lines = change.diff_lines()
    added, removed = ([squeezed(line[1:]) for line in lines if line[:1] == mark] for mark in "+-")
    kept = Counter(added) & Counter(removed)
    edit.removed += (Counter(removed) - kept).elements()
    for text in added:
        if kept[text] > 0 and len(text) > 1:
            kept[text] -= 1
            edit.used.add(len(edit.added))
        edit.added.append(text)


def _command_edits(file: BlamedFile, repository: str) -> Iterator[RecordedEdit]:
    """Commands that redirect into a file of this name. What they wrote is only a guess."""
    for name in {PurePosixPath(each).name for each in file.names}:
        query = phrase_query(name, (Kind.CALL,), project_path=repository)
        writes = re.compile(
            rf"(?:>|\btee\b|\bopen\(|\bPath\()[^\n;|&]{{0,300}}?(?<![\w.-]){re.escape(name)}\b"
        )
        rows = EntryRow.objects.filter(id__in=matching.latest_entries(query, _MAX_COMMANDS))
        for each in transcript.load(rows.order_by("source", "frame")):
            tool, row = each.entry.tool, each.row
            command = tool.subject[:_COMMAND_CHARACTERS] if tool and tool.kind == "command" else ""
            if row.time and not row.failed and writes.search(command):
                lines = list(map(squeezed, _written_lines(command)))
                yield RecordedEdit(
                    row.session_id, row.seq, row.time, "", lines, guessed=True, is_command=True
                )


def _written_lines(command: str) -> list[str]:
    """The lines of a here-document, or of the arguments of `echo` and `printf`."""
    if "<<" not in command:
        with suppress(ValueError):
            return re.split(r"\n|\\n", "\n".join(shlex.split(command)).replace("\\t", ""))
    return command.split("\n")
