"""The Sources page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from sessions_app.http import allow
from sessions_app.indexing.service import indexer
from sessions_app.reports.stores import report_stores


@allow("GET")
def sources(request: HttpRequest) -> HttpResponse:
    return render(
        request, "sources/sources.html", {"survey": report_stores(), "progress": indexer.progress()}
    )
