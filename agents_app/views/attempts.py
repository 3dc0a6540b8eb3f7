"""The page that sets several attempts at one task side by side."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agents_app.actions import index_client
from agents_app.actions.review import attempts
from agents_app.actions.review.task import TaskReview
from agents_app.views.diffs import DiffParameters, Listing, fingerprint
from agents_app.views.htmx import dialog, done
from sessions_app.core.entries import Json
from sessions_app.http import require_safe_or_post
from sessions_app.render import trees
from sessions_app.transcript import last_reply


@require_safe
def compare(request: HttpRequest, group: str) -> HttpResponse:
    tasks = attempts.attempts_in(group)
    listings = [Listing(task, DiffParameters()) for task in tasks]
    version = fingerprint(
        [listing.version for listing in listings],
        [(t.check and t.check.version, t.session.revision, t.notes.kept, t.why_not) for t in tasks],
    )
    if DiffParameters.read(request.GET).version == version:
        return HttpResponse(status=204)
    context = {
        "group": group,
        "columns": list(map(_column, tasks, listings)),
        "title": tasks[0].session.title,
        "version": version,
        "is_decided": any(task.notes.kept for task in tasks),
        "left_over": attempts.left_over(tasks),
    }
    return render(request, "agents/attempts.html", context)


def _column(task: TaskReview, listing: Listing) -> Json:
    [node] = trees.build_trees([task.session])
    return {"task": task, "listing": listing, "node": node, "reply": last_reply(task.session)}


@require_safe_or_post
async def clean_up(request: HttpRequest, group: str) -> HttpResponse:
    if request.method == "POST":
        confirmations = {name: str(value) for name, value in request.POST.items()}
        return done(await attempts.clean_up(group, confirmations), published=True)
    tasks = await index_client.read_slowly(lambda: attempts.left_over(attempts.attempts_in(group)))
    return await dialog(request, "clean-up-attempts", tasks=tasks)
