"""The routes that only a team server has, and those that it answers in its own way."""

from collections.abc import Callable
from typing import Any

from django.urls import include, path
from django.views.generic import RedirectView

from sessions_app.links import SESSION_ROUTE as SESSION
from team_app import protocol
from team_app.server.consumer import MachineConsumer
from team_app.views import accounts, machines, sessions, team

# By the name of the local route that each stands in for.
REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "session-rename": sessions.rename,
    "session-star": sessions.star,
    "session-delete": sessions.delete,
    "sources": RedirectView.as_view(pattern_name="team"),
}

# Named as on a machine, so that both show a request with one template.
_controls = [
    path(f"{SESSION}cancel/", sessions.cancel, name="cancel"),
    path(f"{SESSION}send/", sessions.send, name="send"),
    path(f"{SESSION}answer/<str:request_id>/", sessions.answer, name="answer"),
]

urlpatterns = [
    path("health", machines.health, name="health"),
    path("api/machine/join", machines.join, name="machine-join"),
    path("api/machine/leave", machines.leave, name="machine-leave"),
    path("sign-in/", accounts.sign_in, name="sign-in"),
    path("sign-out/", accounts.sign_out, name="sign-out"),
    path("api/signed-in", accounts.still_signed_in, name="signed-in"),
    path("invitation/<str:secret>/", accounts.accept_invitation, name="invitation"),
    path("team/", team.team_page, name="team"),
    path("team/code/", team.new_code, name="team-code"),
    path("team/share/", team.share_project, name="team-share"),
    path("team/machines/<int:machine_id>/revoke/", team.revoke_machine, name="machine-revoke"),
    path("team/machines/<int:machine_id>/remove/", team.remove_machine, name="machine-remove"),
    path("team/tokens/<int:token_id>/revoke/", team.revoke_token, name="token-revoke"),
    path(f"{SESSION}share/", sessions.share, name="session-share"),
    path("", include((_controls, "agents"))),
]

machine_socket = path(protocol.LINK_PATH[1:], MachineConsumer.as_asgi(), name="machine-link")
