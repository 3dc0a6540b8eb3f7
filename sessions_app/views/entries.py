"""What a transcript loads on demand: more entries, the rest of a text, images, raw records."""

import base64
import binascii
from contextlib import suppress

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app import transcript
from sessions_app.archive.frames import ArchiveDamaged
from sessions_app.core.errors import NotFound
from sessions_app.models import EntryRow, Session
from sessions_app.queries import find_session
from sessions_app.render import trees
from sessions_app.render.blocks import Block
from sessions_app.render.excerpts import next_chunk
from sessions_app.render.renderer import Renderer, joined
from sessions_app.render.windows import TranscriptPages
from sessions_app.views.parameters import Parameters, Position
from sessions_app.views.session import SessionParameters, windows


class RangeParameters(Parameters):
    start: Position
    stop: Position
    from_end: bool = False


@require_safe
def entries_part(request: HttpRequest, reference: str) -> HttpResponse:
    """The whole transcript element again, for a page whose entries were renumbered."""
    session, reading = find_session(reference), SessionParameters.read(request.GET)
    entries = windows(trees.locate(session), reading).opening()
    return render(
        request, "pages/transcript/entries.html", {"session": session, "entries": entries}
    )


@require_safe
def gap_part(request: HttpRequest, reference: str) -> HttpResponse:
    gap, reading = RangeParameters.read(request.GET), SessionParameters.read(request.GET)
    node = trees.build_trees([find_session(reference)])[0]
    return HttpResponse(windows(node, reading).page(gap.start, gap.stop, gap.from_end))


@require_safe
def section_part(request: HttpRequest, reference: str, seq: int, number: int) -> HttpResponse:
    omitted, sections = RangeParameters.read(request.GET), _block(reference, seq).sections
    if number >= len(sections):
        raise NotFound("That text is no longer there; reload the page.")
    section = sections[number]
    spans = next_chunk(section.text, omitted.start, omitted.stop)
    return HttpResponse(joined(Renderer().span(section, span, request.path) for span in spans))


@require_safe
def image(request: HttpRequest, reference: str, seq: int, number: int) -> HttpResponse:
    images = _block(reference, seq).images
    if number >= len(images):
        raise NotFound(f"Entry {seq} has no such image.")
    try:
        data = base64.b64decode(images[number].data.encode())
    except binascii.Error:
        raise NotFound("The transcript holds only a damaged copy of this image.") from None
    return HttpResponse(data, content_type=images[number].media_type)


@require_safe
def raw_record(request: HttpRequest, reference: str, seq: int) -> HttpResponse:
    """The store's own record, indented."""
    try:
        record = transcript.raw_record(_row(find_session(reference), seq))
    except ArchiveDamaged as error:
        raise NotFound(f"This entry cannot be read: {error}") from None
    with suppress(msgspec.DecodeError, RecursionError):  # a damaged line is shown as it is
        record = msgspec.json.format(record)
    return HttpResponse(record, content_type="text/plain; charset=utf-8")


def _row(session: Session, seq: int) -> EntryRow:
    row = transcript.rows(session).filter(seq=seq).first()
    if row is None:
        raise NotFound(f"This session has no entry {seq}.")
    return row


def _block(reference: str, seq: int) -> Block:
    session = find_session(reference)
    return TranscriptPages(session).blocks([_row(session, seq)])[0]
