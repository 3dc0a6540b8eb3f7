"""Downloads, their preview, and the upload page. The exporter is loaded on first use."""

from typing import TYPE_CHECKING

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from sessions_app.bundle_format import layout
from sessions_app.bundles.imports.patch import read_patch, split_by_file
from sessions_app.core.errors import NotFound, TooLarge, UserError
from sessions_app.http import allow
from sessions_app.indexing.service import indexer
from sessions_app.models import Session
from sessions_app.queries import find_session
from sessions_app.redaction.privacy import DEFAULT_PRIVACY, PRIVACY_LEVELS, Privacy
from sessions_app.render.diff import render_diff
from sessions_app.views.downloads import off_loop, prepared_download

if TYPE_CHECKING:
    from sessions_app.bundles.export.exporter import Export

_NAME_CHARS = 40
_PATCH_CHARS = 2 * 2**20
_PATCH_LINES = 20_000
_SHOWN_NOTES = 5
_NOTE_CHARS = 200
_PRIVACY_CHOICES = (
    ("redacted", "Redacted", "Keys, tokens and passwords are masked, and images left out."),
    ("full", "Full", "As recorded, with any secrets."),
    ("hashes", "Hashes", "For publishing: no conversation, parameters, output or paths."),
)


@allow("GET")
async def bundle_zip(request: HttpRequest, reference: str) -> HttpResponseBase:
    export = await sync_to_async(_export)(request, reference)
    from sessions_app.bundles.export.packing import zip_chunks

    response = await prepared_download(zip_chunks(export.files()), "application/zip")
    return _named(response, export, "zip")


@allow("GET")
async def transcript_markdown(request: HttpRequest, reference: str) -> HttpResponseBase:
    export = await sync_to_async(_export)(request, reference)
    response = await prepared_download(export.markdown(), "text/markdown; charset=utf-8")
    return _named(response, export, "md")


@allow("GET")
async def transcript_page(request: HttpRequest, reference: str) -> HttpResponseBase:
    export = await sync_to_async(_export)(request, reference)
    response = await prepared_download(export.html(), "text/html; charset=utf-8")
    return _named(response, export, "html")


@allow("GET")
def patch_page(request: HttpRequest, reference: str) -> HttpResponse:
    session, patch = _imported_patch(reference)
    start = "\n".join(patch[:_PATCH_CHARS].split("\n")[:_PATCH_LINES])
    files = [(name, render_diff(lines)) for name, lines in split_by_file(start)]
    context = {"session": session, "files": files, "shortened": len(start) < len(patch)}
    return render(request, "bundles/patch.html", context)


@allow("GET")
def patch_file(request: HttpRequest, reference: str) -> HttpResponse:
    headers = {"Content-Disposition": str(content_disposition_header(True, layout.PATCH))}
    return HttpResponse(_imported_patch(reference)[1], "text/plain; charset=utf-8", headers=headers)


@allow("GET")
def export_menu(request: HttpRequest, reference: str) -> HttpResponse:
    context = {"session": find_session(reference), "choices": _PRIVACY_CHOICES}
    return render(request, "bundles/export_menu.html", context)


@allow("GET")
async def export_preview(request: HttpRequest, reference: str) -> HttpResponse:
    """Makes the whole bundle and drops it, so its figures are exact. Leaving stops it."""
    export = await sync_to_async(_export)(request, reference)
    from sessions_app.bundles.export.packing import zip_chunks

    size = 0
    async for piece in off_loop(zip_chunks(export.files())):
        size += len(piece)
    redactions = sorted(export.masker.redactions.values(), key=lambda each: each.kind)
    outline = [(each.depth - export.tree[0].depth, each) for each in export.tree]
    context = {"export": export, "outline": outline, "size": size, "redactions": redactions}
    return await sync_to_async(render)(request, "bundles/export_preview.html", context)


@allow("GET", "POST")
def import_page(request: HttpRequest) -> HttpResponse:
    context = {"upload_limit": layout.MAX_UPLOAD_BYTES, "size_limit": layout.MAX_UNPACKED_BYTES}
    if request.method != "POST":
        return render(request, "bundles/import.html", context)
    try:
        return redirect(f"/sessions/{_import_upload(request)}/")
    except UserError as refusal:
        refused = {**context, "problem": str(refusal)}
        return render(request, "bundles/import.html", refused, status=refusal.status)


def _import_upload(request: HttpRequest) -> str:
    """The id of the session to show."""
    from sessions_app.bundles.imports.importer import import_package
    from sessions_app.bundles.imports.package import zip_package

    upload = request.FILES.get("bundle")
    if upload is None or upload.file is None:
        raise UserError("Choose a bundle's zip file; the form's field for it is `bundle`.")
    if (upload.size or 0) > layout.MAX_UPLOAD_BYTES:
        raise TooLarge(f"The file is larger than the limit of {layout.MAX_UPLOAD_BYTES >> 30} GB.")
    imported = import_package(zip_package(upload.file, str(upload.name)))
    indexer.rescan().result()
    shown = Session.objects.filter(id__in=imported.top_ids).values_list("id", "held_in")
    notes = [*imported.describe(), *imported.all_warnings(shown)][:_SHOWN_NOTES]
    messages.info(request, "\n".join(note[:_NOTE_CHARS] for note in notes))
    return imported.top_ids[0]


def _imported_patch(reference: str) -> tuple[Session, str]:
    session = find_session(reference)
    patch = read_patch(session)
    if patch is None:
        raise NotFound("This session was not imported with the patch of a worktree.")
    return session, patch


def _export(request: HttpRequest, reference: str) -> "Export":
    from sessions_app.bundles.export.exporter import Export

    return Export(find_session(reference), *masking_options(request))


def masking_options(request: HttpRequest) -> tuple[Privacy, list[str]]:
    """The privacy level and the words to mask that a download asks for."""
    privacy = request.GET.get("privacy", DEFAULT_PRIVACY)
    if privacy not in PRIVACY_LEVELS:
        raise UserError(f"privacy must be one of {', '.join(PRIVACY_LEVELS)}.")
    return privacy, [word for given in request.GET.getlist("mask") for word in given.splitlines()]


def _named(response: HttpResponseBase, export: "Export", suffix: str) -> HttpResponseBase:
    top = export.accounts[export.tree[0].id]  # its title is masked, or withheld
    words = slugify(top.description.title or "")[:_NAME_CHARS].rstrip("-_") or "session"
    name = f"{words}-{top.session_id}.{suffix}"
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    return response
