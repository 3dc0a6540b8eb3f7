"""The Changes page, its git actions, and the side panel of a driven session."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agents_app.actions import pull_requests
from agents_app.actions.review import checks, looks
from agents_app.actions.review.task import ACTIONS, TaskReview, subject_of
from agents_app.views.control_state import ControlState
from agents_app.views.diffs import DiffParameters, Listing, fingerprint
from agents_app.views.forms import AttachForm, ChangesForm
from agents_app.views.htmx import done
from sessions_app.core.errors import UserError
from sessions_app.http import require_safe_or_post
from sessions_app.queries import find_session


@require_safe
def page(request: HttpRequest, reference: str) -> HttpResponse:
    """An open page asks again with the `version` that it has, and mostly gets a 204."""
    subject, shown = subject_of(find_session(reference)), DiffParameters.read(request.GET)
    task = subject if isinstance(subject, TaskReview) else None
    listing, check = Listing(subject, shown), task.check if task else checks.state_of(subject)
    last_look = listing.look or looks.last(subject)
    version = fingerprint(
        listing.version,
        check and check.version,
        task and task.why_not,
        last_look and last_look.time,
    )
    if shown.version == version:
        return HttpResponse(status=204)
    context = {
        "subject": subject,
        "task": task,
        "session": subject.session,
        "changes": subject.changes,
        "listing": listing,
        "version": version,
        "check": check,
        "why_not_check": checks.why_not_run(subject),
        "last_look": last_look,
        "changed_since": len(looks.changed_since(subject, last_look)) if last_look else 0,
    }
    return render(request, "agents/changes.html", context)


@require_safe
def panel(request: HttpRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    context: dict[str, object] = {"session": session}
    if ControlState(session).has_worktree:
        try:
            task = TaskReview(session)
            context |= {"changes": task.changes, "check": task.check}
        except UserError as failure:
            context["problem"] = str(failure)
    return render(request, "agents/panel_sections.html", context)


@require_safe_or_post
def attach(request: HttpRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    if request.method == "POST":
        form = AttachForm.read(request).cleaned_data
        return done(f"Posted {pull_requests.attach(session, form['target'], form['confirm'])}")
    text, target = pull_requests.comment_text(session), pull_requests.likely_target(session)
    context = {"text": text, "shown": pull_requests.fingerprint(text), "target": target}
    return render(request, "agents/dialogs/attach.html", context)


@require_safe_or_post
def act(request: HttpRequest, reference: str, action: str) -> HttpResponse:
    task = TaskReview(find_session(reference))
    if request.method == "POST":
        return done(ACTIONS[action](task, ChangesForm.read(request).as_input()), published=True)
    return render(request, f"agents/dialogs/{action}.html", {"task": task})
