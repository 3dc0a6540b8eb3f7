"""The Sources page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app.indexing.service import indexer
from sessions_app.reports.stores import report_stores


@require_safe
def sources(request: HttpRequest) -> HttpResponse:
    return render(
        request, "sources/sources.html", {"survey": report_stores(), "progress": indexer.progress()}
    )
