"""Downloads, their preview, and the upload page. The exporter is loaded on first use."""

from typing import TYPE_CHECKING

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from sessions_app.bundles import layout
from sessions_app.bundles.offloop import off_loop
from sessions_app.errors import Refusal, TooLarge
from sessions_app.http import allow
from sessions_app.indexing.service import indexer
from sessions_app.lookup import find_session

if TYPE_CHECKING:
    from sessions_app.bundles.export import Export

_NAME_CHARS = 40
_PRIVACY_CHOICES = (
    ("redacted", "Redacted", "Keys, tokens and passwords are masked, and images left out."),
    ("full", "Full", "As recorded, with any secrets."),
    ("hashes", "Hashes", "For publishing: no conversation, parameters, output or paths."),
)


@allow("GET")
def bundle_zip(request: HttpRequest, reference: str) -> HttpResponseBase:
    from sessions_app.bundles.packing import zip_chunks

    export = _export(request, reference)
    chunks = off_loop(zip_chunks(export.files()))
    return StreamingHttpResponse(chunks, "application/zip", headers=_attachment(export, "zip"))


@allow("GET")
def transcript_markdown(request: HttpRequest, reference: str) -> HttpResponseBase:
    export = _export(request, reference)
    chunks, content_type = off_loop(export.markdown()), "text/markdown; charset=utf-8"
    return StreamingHttpResponse(chunks, content_type, headers=_attachment(export, "md"))


@allow("GET")
def transcript_page(request: HttpRequest, reference: str) -> HttpResponseBase:
    export = _export(request, reference)
    chunks, content_type = off_loop(export.html()), "text/html; charset=utf-8"
    return StreamingHttpResponse(chunks, content_type, headers=_attachment(export, "html"))


@allow("GET")
def export_menu(request: HttpRequest, reference: str) -> HttpResponse:
    context = {"session": find_session(reference), "choices": _PRIVACY_CHOICES}
    return render(request, "bundles/export_menu.html", context)


@allow("GET")
async def export_preview(request: HttpRequest, reference: str) -> HttpResponse:
    """Makes the whole bundle and drops it, so its figures are exact. Leaving stops it."""
    export = await sync_to_async(_export)(request, reference)
    from sessions_app.bundles.packing import zip_chunks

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
    except Refusal as refusal:
        refused = {**context, "problem": str(refusal)}
        return render(request, "bundles/import.html", refused, status=refusal.status)


def _import_upload(request: HttpRequest) -> str:
    """The id of the session to show."""
    from sessions_app.bundles.importing import import_package
    from sessions_app.bundles.package import zip_package

    upload = request.FILES.get("bundle")
    if upload is None or upload.file is None:
        raise Refusal("Choose a bundle's zip file; the form's field for it is `bundle`.")
    if (upload.size or 0) > layout.MAX_UPLOAD_BYTES:
        raise TooLarge(f"The file is larger than the limit of {layout.MAX_UPLOAD_BYTES >> 30} GB.")
    imported = import_package(zip_package(upload.file, str(upload.name)))
    indexer.rescan().result()
    return imported.top_ids[0]


def _export(request: HttpRequest, reference: str) -> "Export":
    from sessions_app.bundles.export import Export

    privacy = request.GET.get("privacy", layout.DEFAULT_PRIVACY)
    if privacy not in layout.PRIVACY_LEVELS:
        raise Refusal(f"privacy must be one of {', '.join(layout.PRIVACY_LEVELS)}.")
    words = [word for given in request.GET.getlist("mask") for word in given.splitlines()]
    return Export(find_session(reference), privacy, words)


def _attachment(export: "Export", suffix: str) -> dict[str, str]:
    top = export.accounts[export.tree[0].id]  # its title is masked, or withheld
    words = slugify(top.description.title or "")[:_NAME_CHARS].rstrip("-_") or "session"
    name = f"{words}-{top.session_id}.{suffix}"
    return {"Content-Disposition": str(content_disposition_header(True, name))}
