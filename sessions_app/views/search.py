"""The search page, and the results that drop down under the box on every other page."""

import re
from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from sessions_app.core.entries import Entry, Kind
from sessions_app.http import HtmxRequest
from sessions_app.indexing.service import indexer
from sessions_app.models import Session
from sessions_app.queries import find_session
from sessions_app.search import Hit, find
from sessions_app.views.parameters import Parameters, Position, requested_range

HITS_PER_PAGE = 30
HITS_IN_DROP_DOWN = 10
_SLICES_AT_A_TIME = 15
_PATH_LIKE = re.compile(r"[^\s:\"]*[/.][^\s:\"]+")


class ScanParameters(Parameters):
    """How far a search for a pattern has come."""

    cursor: str = ""
    found: Position = 0
    slices: Position = 0


@dataclass
class HitGroup:
    """The hits in one tree of sessions, each with a label such as "prompt" or the tool's name."""

    root: Session
    hits: list[tuple[Hit, str]]


@require_safe
@vary_on_headers("HX-Current-URL")
def search_page(request: HtmxRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    typed_on = request.htmx.current_url or request.path
    drop_down = urlsplit(typed_on).path != request.path
    window = requested_range(request, HITS_IN_DROP_DOWN if drop_down else HITS_PER_PAGE)
    within = find_session(request.GET["session"]) if request.GET.get("session") else None
    so_far = ScanParameters.read(request.GET)
    results = find(text, within, window.offset, window.size, so_far.cursor) if text else None
    groups = _by_root(results.hits) if results else []
    context = {
        "text": text,
        "is_path": not within and _PATH_LIKE.fullmatch(text),
        "within": within,
        "drop_down": drop_down,
        "window": window,
        "results": results,
        "groups": groups,
        "progress": indexer.progress(),
        "searched": 0 if groups else Session.objects.filter(visible=True).count(),
    }
    template = "reports/search_results.html" if drop_down else "reports/search.html"
    if results and results.scan:
        found, slices = so_far.found + len(results.hits), so_far.slices + 1
        is_page_full = found // HITS_PER_PAGE > so_far.found // HITS_PER_PAGE
        goes_on = bool(slices % _SLICES_AT_A_TIME) and not is_page_full
        context |= {"found": found, "slices": slices, "goes_on": goes_on, "had_hits": so_far.found}
        if so_far.cursor and request.htmx:
            template = "reports/scan.html"
    return render(request, template, context)


def _by_root(hits: list[Hit]) -> list[HitGroup]:
    """Trees come in the order of their best hits."""
    trees = defaultdict(list)
    for hit in hits:
        trees[hit.session.root_id].append((hit, _entry_label(hit.entry)))
    roots = Session.objects.listed().in_bulk(trees, field_name="id")
    return [HitGroup(roots.get(root, found[0][0].session), found) for root, found in trees.items()]


def _entry_label(entry: Entry) -> str:
    if entry.tool:
        return entry.tool.name
    return "output" if entry.kind is Kind.RESULT else entry.kind.name.lower()
