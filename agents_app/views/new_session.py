"""The New session form, and the Delegate dialog."""

import os
import shlex
import shutil
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from agents_app.actions import service
from agents_app.config import load_agents_config
from agents_app.inputs import AttemptsInput
from agents_app.profiles import adapters, capabilities
from agents_app.profiles.registry import Profile, profile, profiles
from agents_app.views.forms import DelegateForm, NewSessionForm
from agents_app.views.htmx import dialog, done, go_to
from agents_app.worktrees.preview import preview
from sessions_app.core import paths
from sessions_app.core.config import in_demo
from sessions_app.core.errors import UserError
from sessions_app.http import require_safe_or_post
from sessions_app.models import Session

RECENT_DIRECTORIES = 12
_RECENT_SESSIONS = 500
_TYPE_FIELDS = set(DelegateForm.base_fields) - {"description"}  # what choosing a type fills in


@require_safe
def new_session(request: HttpRequest) -> HttpResponse:
    known = _available_profiles()
    recent = _recent_directories()
    cwd = request.GET.get("cwd") or next(iter(recent), "")
    chosen = known.get(request.GET.get("agent", "")) or _default_agent(known)
    context = {
        "agents": [(each, _why_not_ready(each)) for each in known.values()],
        "ready": [each for each in known.values() if each.program()],
        "recent": [(directory, Path(directory).name) for directory in recent],
        "cwd": cwd,
        "kind": request.GET.get("kind", "task"),
    }
    return render(request, "agents/new.html", context | _agent_context(chosen))


@require_POST
async def start(request: HttpRequest) -> HttpResponse:
    wanted = NewSessionForm.read(request).as_input()
    if isinstance(wanted, AttemptsInput):
        first, *_ = await service.start_each(wanted)
        return HttpResponseClientRedirect(reverse("agents:compare", args=[first.attempt_group]))
    return go_to(await service.start_session(wanted))


@require_safe
def agent_options(request: HttpRequest) -> HttpResponse:
    context = _agent_context(profile(request.GET.get("agent")))
    return render(request, "agents/new/agent.html", context)


@require_safe
def directory_options(request: HttpRequest) -> HttpResponse:
    context: dict[str, object] = {}
    if cwd := request.GET.get("cwd", ""):
        try:
            context["preview"] = preview(cwd, load_agents_config().projects)
        except UserError as refusal:
            context["problem"] = str(refusal)
    return render(request, "agents/new/directory.html", context)


@require_safe_or_post
def install_adapter(request: HttpRequest, agent: str) -> HttpResponse:
    chosen = profile(agent)
    if request.method == "POST":
        adapters.install(chosen)
        return done(f"Installed {chosen.adapter}", installed=chosen.name)
    command = shlex.join(adapters.install_command(chosen))
    context = {"profile": chosen, "command": command, "folder": paths.adapters()}
    return render(request, "agents/dialogs/install.html", context)


@require_safe_or_post
async def delegate(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    if request.method == "GET":
        agents = [(each, _why_not_ready(each)) for each in _available_profiles().values()]
        types = [
            (name, each.description, each.model_dump_json(include=_TYPE_FIELDS, exclude_none=True))
            for name, each in load_agents_config().subagent_types.items()
        ]
        return await dialog(request, "delegate", session=session, agents=agents, types=types)
    child = await service.start_session(DelegateForm.read(request).as_input(session.id))
    return done(f"Delegated “{child.title}”")


def _available_profiles() -> dict[str, Profile]:
    """The demo hides the user's agents, so it cannot tell whether they are installed."""
    return {name: each for name, each in profiles().items() if not in_demo() or each.program()}


def _why_not_ready(agent: Profile) -> str:
    """Empty for an agent that can be started."""
    if agent.program():
        return ""
    return "needs adapter" if agent.adapter and shutil.which(agent.cli) else "not installed"


def _default_agent(known: dict[str, Profile]) -> Profile:
    """The one last used, among those that are nearest to ready."""
    roots = Session.objects.listed().filter(depth=0)
    last = roots.values_list("agent", flat=True).first()
    order = ["", "needs adapter", "not installed"]
    return min(
        known.values(), key=lambda each: (order.index(_why_not_ready(each)), each.name != last)
    )


def _agent_context(agent: Profile) -> dict[str, object]:
    offer = capabilities.latest(agent.name)
    return {
        "profile": agent,
        "readiness": _why_not_ready(agent),
        "why_not_install": adapters.why_not_install(agent),
        "modes": offer.modes.items() or [(mode.id, mode.label) for mode in agent.modes],
        "models": offer.models.items(),
    }


def _recent_directories() -> list[str]:
    roots = Session.objects.listed().filter(depth=0)
    used = roots.values_list("project_path", flat=True)[:_RECENT_SESSIONS]
    # Unlike Path.is_dir, this takes any text that a transcript may hold.
    present = [path for path in dict.fromkeys(used) if path and os.path.isdir(path)]  # noqa: PTH112
    return present[:RECENT_DIRECTORIES]
