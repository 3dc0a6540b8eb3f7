"""The dialog that connects the agents which run in terminals."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents_app.connect.plans import chosen_profiles, fingerprint, plan_connect
from agents_app.views.forms import ConnectForm
from agents_app.views.htmx import done
from sessions_app.core import config
from sessions_app.core.errors import Conflict
from sessions_app.http import require_safe_or_post


@require_safe_or_post
def connect(request: HttpRequest) -> HttpResponse:
    if config.in_demo():
        raise Conflict("The demo changes no agent's settings.")
    plans = list(map(plan_connect, chosen_profiles()))
    due = [plan for plan in plans if plan.changes]
    if request.method != "POST":
        context = {"plans": plans, "due": due, "shown": fingerprint(plans)}
        return render(request, "agents/dialogs/connect.html", context)
    if ConnectForm.read(request).cleaned_data["shown"] != fingerprint(plans):
        raise Conflict("The settings have changed since this was shown. Open Connect again.")
    for plan in due:
        plan.apply()
    names = ", ".join(plan.profile.label for plan in due)
    return done(f"Connected {names}. It applies to agents that you start from now on.")
