"""The dialog that changes an existing session's permissions."""

from pathlib import Path

from django.http import HttpRequest, HttpResponse

from agents_app.actions import driven_state, service
from agents_app.profiles import capabilities
from agents_app.profiles.registry import profile
from agents_app.runtime import trust
from agents_app.views.forms import PermissionsForm
from agents_app.views.htmx import dialog, done
from sessions_app.core.errors import Conflict
from sessions_app.http import require_safe_or_post


@require_safe_or_post
async def change(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    if request.method == "POST":
        await service.change_permissions(session, PermissionsForm.read(request).as_input())
        return done("Saved. It applies from the next turn.", configured=True)
    state = driven_state.state_of(session)
    if state is None:
        raise Conflict("Sessionyard does not run this session, so it has no permissions here.")
    agent = profile(session.agent)
    modes = capabilities.latest(agent.name).modes or {mode.id: mode.label for mode in agent.modes}
    if state.settings.mode:
        modes.setdefault(state.settings.mode, state.settings.mode)
    return await dialog(
        request,
        "permissions",
        session=session,
        settings=state.settings,
        profile=agent,
        modes=list(modes.items()),
        trust_answered=trust.has_answer(Path(session.project_path)),
    )
