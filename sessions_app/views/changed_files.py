"""The files that a session and its subagents changed, and the edits to each."""

import hashlib
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app import transcript
from sessions_app.models import FileTouch, Session
from sessions_app.queries import find_session, subtree
from sessions_app.render.blocks import Block
from sessions_app.render.renderer import Renderer, joined, section_url
from sessions_app.render.windows import TranscriptPages
from sessions_app.views.parameters import Parameters, Position

_FILES_PER_PAGE = 200
_SHORT_LINES = 150  # up to here, a few files' diffs start open
_EDITS_PER_PAGE = 20


class FileEdits(Parameters):
    path: str
    offset: Position = 0


def file_anchor(path: str) -> str:
    """An element's id that stays the same while other files come and go."""
    return f"file-{hashlib.sha256(path.encode()).hexdigest()[:10]}"


def changed_files(sessions: Sequence[Session], offset: int) -> dict[str, Any]:
    by_path = _touches(sessions).values("path").order_by("path")
    counted = by_path.annotate(
        edits=Count("id"),
        plus=Sum("added"),
        minus=Sum("removed"),
        overwrites=Count("id", filter=Q(overwrote=True)),
    )
    stop, count = offset + _FILES_PER_PAGE, by_path.distinct().count()
    files: list[dict[str, Any]] = [
        {**file, "anchor": file_anchor(file["path"])} for file in counted[offset:stop]
    ]
    return {
        "files": files,
        "is_short": count <= 10 and sum(f["plus"] + f["minus"] for f in files) <= _SHORT_LINES,
        "file_count": count,
        "next_offset": stop if stop < count else None,
    }


@require_safe
def file_edits_part(request: HttpRequest, reference: str) -> HttpResponse:
    wanted = FileEdits.read(request.GET)
    sessions = subtree(find_session(reference))
    by_row = {session.row: session for session in sessions}
    touches = _touches(sessions).filter(path=wanted.path).order_by("time", "seq")
    stop = wanted.offset + _EDITS_PER_PAGE
    found = list(touches.values_list("session", "seq").distinct()[wanted.offset : stop + 1])
    edits = []
    for row, run in groupby(found[:_EDITS_PER_PAGE], lambda touch: touch[0]):
        calls = transcript.rows(by_row[row]).filter(seq__in=[seq for _, seq in run])
        blocks = TranscriptPages(by_row[row]).blocks(list(calls))
        edits += [(block, _diffs(block, wanted.path)) for block in blocks]
    context = {
        "session": sessions[0],
        "wanted": wanted,
        "edits": edits,
        "next_offset": stop if len(found) > _EDITS_PER_PAGE else None,
    }
    return render(request, "pages/session/file_edits.html", context)


def _touches(sessions: Sequence[Session]) -> QuerySet[FileTouch]:
    """Without the history that a fork copied."""
    edits = FileTouch.objects.filter(session__in=sessions, changed=True)
    return edits.filter(seq__gte=F("session__copied_count"))


def _diffs(block: Block, path: str) -> str:
    """One call may edit several files."""
    return joined(
        Renderer().section(section._replace(label=""), section_url(block, number))
        for number, section in enumerate(block.sections)
        if section.path == path
    )
