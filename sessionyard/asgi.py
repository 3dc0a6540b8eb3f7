from typing import Any

from channels.routing import URLRouter
from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.handlers.asgi import ASGIHandler
from django.urls import re_path
from servestatic import ServeStaticASGI

from agents_app.delegation.gateway import gateway
from sessionyard.access.connection import Application, Receive, Send
from sessionyard.access.credentials import Credentials
from sessionyard.access.gate import DELEGATION_PATH, Gate
from sessionyard.urls import websocket_urlpatterns


async def _no_such_socket(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    await send({"type": "websocket.close"})


def _with_static_files(django: ASGIHandler) -> Any:
    """A page waits for some thirty of them, and Django's handler would add to the cost of each."""
    files = ServeStaticASGI(django, allow_all_origins=False)
    found = (storage for finder in finders.get_finders() for _, storage in finder.list(None))
    for folder in {storage.location for storage in found}:
        files.add_files(folder, prefix=settings.STATIC_URL)
    return files


def build_application(credentials: Credentials) -> Application:
    pages = _with_static_files(ASGIHandler())
    unknown: Any = _no_such_socket
    sockets = URLRouter([*websocket_urlpatterns, re_path("", unknown)])

    async def route(scope: dict[str, Any], receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await sockets(scope, receive, send)
        elif scope["path"].rstrip("/") == DELEGATION_PATH:
            await gateway(scope, receive, send)
        else:
            await pages(scope, receive, send)

    return Gate(route, credentials)
