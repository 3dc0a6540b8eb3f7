"""The team server's routes. Of a machine's, it serves only those that are named here.

Add a name only if its view and its templates read nothing but the database: a machine's other
routes read the disk, run git or start agents. They keep their names, so that a shared template can
still link to one, and answer that they are not on the team server.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, include, path

from sessions_app import urls as local
from sessions_app.api import exports, outcomes, search, sessions
from sessions_app.core.errors import NotFound
from sessionyard.api import api_urls
from team_app import api as team_api
from team_app import urls as team

PAGES = {
    "now", "history", "search", "usage", "usage-csv", "palette", "favicon",
    "session", "session-timeline", "session-slow-calls", "session-files", "session-edits",
    "session-entries", "session-gap", "session-seek", "session-export", "session-export-preview",
    "entry-section",
}  # fmt: skip
API = {
    "openapi-json", "api-root", "list-sessions", "get-session", "list-messages", "get-reply",
    "search", "bundle-zip", "transcript-markdown", "transcript-html",
    "get-usage", "status", "quota", "send-message", "cancel", "answer-request",
}  # fmt: skip
SOCKETS = {"events", "live"}


def only_on_a_machine(request: HttpRequest, **_: object) -> HttpResponse:
    raise NotFound("This is not on the team server. Open it in Sessionyard on its own machine.")


def _allowed(
    patterns: Iterable[URLPattern | URLResolver],
    names: set[str],
    replacements: Mapping[str, Callable[..., Any]],
) -> list[URLPattern]:
    plain = [each for each in patterns if isinstance(each, URLPattern)]
    # One view of the API serves all methods of a path, so a single unlisted one closes it.
    closed = {str(each.pattern) for each in plain if each.name not in names}
    return [
        URLPattern(
            each.pattern, replacements.get(each.name or "", only_on_a_machine), {}, each.name
        )
        if str(each.pattern) in closed
        else each
        for each in plain
    ]


_routers = [sessions.router, search.router, outcomes.router, exports.router, team_api.router]
_api, _app_name, _namespace = api_urls(_routers)

urlpatterns = [
    *team.urlpatterns,
    path("api/", (_allowed(_api, API, {}), _app_name, _namespace)),
    *_allowed(local.urlpatterns, PAGES, team.REPLACEMENTS),
]
if settings.TEAM_HAS_OIDC:
    from allauth.socialaccount.providers.openid_connect import views as oidc

    _sso = [
        path("login/", oidc.login, name="openid_connect_login"),
        path("login/callback/", oidc.callback, name="openid_connect_callback"),
    ]
    urlpatterns.append(path("oidc/<slug:provider_id>/", include(_sso)))

websocket_urlpatterns = [each for each in local.websocket_urlpatterns if each.name in SOCKETS]

handler400 = "sessionyard.team.middleware.bad_request"
handler404 = "sessionyard.failures.not_found"
handler500 = "sessionyard.team.middleware.server_error"
