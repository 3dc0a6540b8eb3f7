"""A session and its subagents as a download."""

from typing import TYPE_CHECKING

from asgiref.sync import sync_to_async
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from ninja import Query, Router

from sessions_app.core.entries import Json
from sessions_app.views.bundles import MaskingOptions, load_export, zip_chunks
from sessions_app.views.downloads import prepared_download

if TYPE_CHECKING:
    from sessions_app.bundles.export.exporter import Export

router = Router(tags=["exports"])

_NAME_CHARS = 40


def _produces(media_type: str) -> Json:
    return {"responses": {200: {"description": "The file", "content": {media_type: {}}}}}


@router.get("/sessions/{reference}/bundle.zip", openapi_extra=_produces("application/zip"))
async def bundle_zip(
    request: HttpRequest, reference: str, options: Query[MaskingOptions]
) -> HttpResponseBase:
    export = await sync_to_async(load_export)(reference, options)
    response = await prepared_download(zip_chunks(export), "application/zip")
    return _as_attachment(response, export, "zip")


@router.get("/sessions/{reference}/transcript.md", openapi_extra=_produces("text/markdown"))
async def transcript_markdown(
    request: HttpRequest, reference: str, options: Query[MaskingOptions]
) -> HttpResponseBase:
    export = await sync_to_async(load_export)(reference, options)
    response = await prepared_download(export.markdown(), "text/markdown; charset=utf-8")
    return _as_attachment(response, export, "md")


@router.get("/sessions/{reference}/transcript.html", openapi_extra=_produces("text/html"))
async def transcript_html(
    request: HttpRequest, reference: str, options: Query[MaskingOptions]
) -> HttpResponseBase:
    export = await sync_to_async(load_export)(reference, options)
    response = await prepared_download(export.html(), "text/html; charset=utf-8")
    return _as_attachment(response, export, "html")


def _as_attachment(response: HttpResponseBase, export: "Export", suffix: str) -> HttpResponseBase:
    top = export.totals[export.tree[0].id]  # its title is masked, or withheld
    words = slugify(top.description.title or "")[:_NAME_CHARS].rstrip("-_") or "session"
    name = f"{words}-{top.session_id}.{suffix}"
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    return response
