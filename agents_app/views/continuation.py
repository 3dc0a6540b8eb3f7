"""Continue with another agent, or resume when a limit resets."""

import os

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from agents_app.actions import brief, continuation, index_client, scheduled_resumes, service
from agents_app.actions.workspaces import workspace_of
from agents_app.profiles.registry import profiles
from agents_app.views.forms import ContinueForm, ScheduleForm
from agents_app.views.htmx import dialog, done, go_to
from sessions_app.core.entries import Json
from sessions_app.http import require_safe_or_post
from sessions_app.models import Session


@require_safe_or_post
async def continue_session(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    if request.method == "POST":
        wanted = ContinueForm.read(request).as_input()
        return go_to(await continuation.continue_session(session, wanted))
    session = await index_client.refreshed(session)
    context = await index_client.read_slowly(lambda: _dialog_context(session))
    return await dialog(request, "continue", **context)


def _dialog_context(session: Session) -> Json:
    """The brief fits every agent on offer, so that the one shown is the one sent."""
    agents = [each for each in profiles().values() if each.program()]
    size = min((brief.size_for(each.name) for each in agents), default=0)
    workspace = workspace_of(session)
    has_worktree = bool(workspace and workspace.worktree)
    # Unlike Path.is_dir, this takes any text that a transcript may hold.
    is_here = has_worktree or os.path.isdir(session.cwd)  # noqa: PTH112
    return {
        "session": session,
        "agents": sorted(agents, key=lambda each: each.name == session.agent),
        "brief": brief.build(session, size) if agents else "",
        "cwd": session.cwd if is_here else "",
        "has_worktree": has_worktree,
    }


@require_POST
async def schedule(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    await scheduled_resumes.schedule(session, ScheduleForm.read(request).as_input())
    return done()


@require_POST
async def unschedule(request: HttpRequest, reference: str) -> HttpResponse:
    await scheduled_resumes.cancel(await service.find(reference))
    return done()
