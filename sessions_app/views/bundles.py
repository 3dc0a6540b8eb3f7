"""The export dialog, an imported patch, and the import page.

The exporter and the importer are loaded on first use, which keeps an idle server small.
"""

from collections.abc import Generator
from typing import TYPE_CHECKING

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe
from pydantic import BaseModel, Field, field_validator

from sessions_app.bundle_format import layout
from sessions_app.bundles.imports.patch import read_patch, split_by_file
from sessions_app.core.errors import NotFound, UserError
from sessions_app.http import require_safe_or_post
from sessions_app.indexing.service import indexer
from sessions_app.links import session_url
from sessions_app.models import Session
from sessions_app.queries import find_session
from sessions_app.redaction.privacy import DEFAULT_PRIVACY, PRIVACY_LEVELS, Privacy
from sessions_app.render.diff import render_diff
from sessions_app.views.downloads import iterate_in_thread
from sessions_app.views.forms import ImportForm

if TYPE_CHECKING:
    from sessions_app.bundles.export.exporter import Export

_PATCH_CHARS = 2 * 2**20
_PATCH_LINES = 20_000
_SHOWN_NOTES = 5
_NOTE_CHARS = 200
_PRIVACY_CHOICES = (
    ("redacted", "Redacted", "Keys, tokens and passwords are masked, and images left out."),
    ("full", "Full", "As recorded, with any secrets."),
    ("hashes", "Hashes", "For publishing: no conversation, parameters, output or paths."),
)


class MaskingOptions(BaseModel):
    """What a download leaves out."""

    privacy: Privacy = DEFAULT_PRIVACY
    mask: list[str] = Field(default=[], description="More words to mask, one on each line")

    @field_validator("privacy", mode="before")
    @classmethod
    def _known_level(cls, given: str) -> str:
        if given not in PRIVACY_LEVELS:
            raise UserError(f"privacy must be one of {', '.join(PRIVACY_LEVELS)}.")
        return given

    @classmethod
    def read(cls, request: HttpRequest) -> "MaskingOptions":
        return cls.model_validate(request.GET.dict() | {"mask": request.GET.getlist("mask")})

    @property
    def words(self) -> list[str]:
        return [word for given in self.mask for word in given.splitlines()]


@require_safe
def patch_page(request: HttpRequest, reference: str) -> HttpResponse:
    session, patch = _imported_patch(reference)
    start = "\n".join(patch[:_PATCH_CHARS].split("\n")[:_PATCH_LINES])
    files = [(name, render_diff(lines)) for name, lines in split_by_file(start)]
    context = {"session": session, "files": files, "shortened": len(start) < len(patch)}
    return render(request, "bundles/patch.html", context)


@require_safe
def patch_file(request: HttpRequest, reference: str) -> HttpResponse:
    headers = {"Content-Disposition": str(content_disposition_header(True, layout.PATCH))}
    return HttpResponse(_imported_patch(reference)[1], "text/plain; charset=utf-8", headers=headers)


@require_safe
def export_menu(request: HttpRequest, reference: str) -> HttpResponse:
    context = {"session": find_session(reference), "choices": _PRIVACY_CHOICES}
    return render(request, "bundles/export_menu.html", context)


@require_safe
async def export_preview(request: HttpRequest, reference: str) -> HttpResponse:
    """Leaving the dialog stops the work."""
    export = await sync_to_async(load_export)(reference, MaskingOptions.read(request))
    size = 0
    async for piece in iterate_in_thread(export.preview()):
        size += len(piece)
    redactions = sorted(export.masker.redactions.values(), key=lambda each: each.kind)
    outline = [(each.depth - export.tree[0].depth, each) for each in export.tree]
    context = {"export": export, "outline": outline, "size": size, "redactions": redactions}
    return await sync_to_async(render)(request, "bundles/export_preview.html", context)


@require_safe_or_post
def import_page(request: HttpRequest) -> HttpResponse:
    context = {"upload_limit": layout.MAX_UPLOAD_BYTES, "size_limit": layout.MAX_UNPACKED_BYTES}
    if request.method != "POST":
        return render(request, "bundles/import.html", context)
    try:
        return redirect(session_url(_import_upload(request)))
    except UserError as refusal:
        refused = {**context, "problem": str(refusal)}
        return render(request, "bundles/import.html", refused, status=refusal.status)


def _import_upload(request: HttpRequest) -> str:
    """The id of the session to show."""
    from sessions_app.bundles.imports.importer import import_package, import_trajectory
    from sessions_app.bundles.imports.package import zip_package

    upload = ImportForm.read(request).cleaned_data["bundle"]
    if str(upload.name).lower().endswith(".json"):
        imported = import_trajectory(upload.file, str(upload.name))
    else:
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


def load_export(reference: str, options: MaskingOptions) -> "Export":
    from sessions_app.bundles.export.exporter import Export

    return Export(find_session(reference), options.privacy, options.words)


def zip_chunks(export: "Export") -> Generator[bytes, None, None]:
    from sessions_app.bundles.export import packing

    return packing.zip_chunks(export.files())
