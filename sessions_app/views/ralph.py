"""The pages of Ralph runs, and their inspect.json."""

from django.core.paginator import Paginator
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from sessions_app.models import Session
from sessions_app.ralph import inspection, runs
from sessions_app.ralph.matching import link_sessions
from sessions_app.views.bundles import MaskingOptions

RUNS_IN_OVERVIEW = 5
RUNS_PER_PAGE = 50
ITERATIONS_PER_PAGE = 100


@require_safe
def all_lists(request: HttpRequest) -> HttpResponse:
    overviews = sorted(map(runs.overview, runs.known_lists()), key=lambda each: -each.ended_at)
    shown = [(each, each.runs[::-1][:RUNS_IN_OVERVIEW]) for each in overviews]
    return render(request, "ralph/lists.html", {"lists": shown})


@require_safe
def one_list(request: HttpRequest, list_id: str) -> HttpResponse:
    overview = runs.overview(runs.find_list(list_id))
    page = Paginator(overview.runs[::-1], RUNS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "ralph/list.html", {"overview": overview, "page": page})


@require_safe
def one_run(request: HttpRequest, list_id: str, number: int) -> HttpResponse:
    run = runs.find_run(list_id, number)
    sessions = {link.session for link in run.links if link.session}
    totals = Session.objects.filter(root__in=sessions, visible=True).aggregate(
        cost_usd=Sum("cost_usd"),
        unpriced_calls=Sum("unpriced_calls", default=0),
        tool_calls=Sum("tool_calls", default=0),
        added=Sum("lines_added", default=0),
        overwrites=Sum("overwrites", default=0),
        removed=Sum("lines_removed", default=0),
    )
    context = {
        "run": run,
        "totals": totals if sessions else None,
        "page": Paginator(run.links, ITERATIONS_PER_PAGE).get_page(request.GET.get("page")),
        "available": inspection.available_agents(),
    }
    return render(request, "ralph/run.html", context)


@require_safe
def download_inspection(
    request: HttpRequest, list_id: str, number: int | None = None
) -> HttpResponse:
    """It goes to the browser: a page never writes into the project."""
    if number is None:
        links = link_sessions(runs.find_list(list_id))
    else:
        links = runs.find_run(list_id, number).links
    options = MaskingOptions.read(request)
    return HttpResponse(
        inspection.inspect(links, options.privacy, options.words).content,
        content_type="application/json",
        headers={"Content-Disposition": f'attachment; filename="{inspection.FILE_NAME}"'},
    )
