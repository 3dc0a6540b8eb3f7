"""The gate in front of the team server: TLS, origins, and who may hold a websocket."""

import asyncio
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.routing import URLRouter
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.core.handlers.asgi import ASGIHandler
from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.http.request import split_domain_port
from django.urls import re_path

from sessionyard.access.connection import (
    Application,
    Connection,
    Message,
    Receive,
    Send,
    send_response,
)
from sessionyard.access.gate import SECURITY_HEADERS
from sessionyard.team.urls import websocket_urlpatterns
from team_app import protocol
from team_app.addresses import is_loopback
from team_app.server import people
from team_app.server.visibility import visible_to
from team_app.urls import machine_socket

_RECHECK_SECONDS = 3  # how long a websocket outlives its member, token or sign-in
# Django's middleware sets the others.
_HEADERS = [
    (name, value)
    for name, value in SECURITY_HEADERS
    if name in (b"content-security-policy", b"cross-origin-resource-policy")
]


async def _refuse_socket(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    await send({"type": "websocket.close"})


def build_application() -> Application:
    pages: Any = ASGIHandler()
    unknown: Any = _refuse_socket
    sockets = URLRouter([machine_socket, *websocket_urlpatterns, re_path("", unknown)])

    async def gate(scope: dict[str, Any], receive: Receive, send: Send) -> None:
        connection = Connection(scope)

        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *_HEADERS]}
            await send(message)

        if problem := _why_refused(connection):
            if connection.is_websocket:
                return await _refuse_socket(scope, receive, send)
            return await send_response(JsonResponse({"error": problem}, status=403), send_secured)
        scope = _as_the_client_sent_it(connection)
        if not connection.is_websocket:
            await pages(scope, receive, send_secured)
        elif connection.path == protocol.LINK_PATH:
            await sockets(scope, receive, send)  # it checks a machine's credential itself
        else:
            await _serve_member(sockets, connection, receive, send)
        return None

    return gate


def _has_tls() -> bool:
    return bool(settings.TEAM_URL.startswith("https:"))


def _why_refused(connection: Connection) -> str:
    headers = connection.headers
    forwarded = headers.get("x-forwarded-proto", "")
    is_direct = not (forwarded or "x-forwarded-for" in headers or "forwarded" in headers)
    is_local = is_loopback(connection.scope["client"][0]) and is_loopback(
        split_domain_port(connection.host)[0]
    )
    is_encrypted = _has_tls() and forwarded in ("https", "wss")
    if not (is_encrypted or (is_direct and is_local) or _is_health_check(connection)):
        return (
            "Plain HTTP is refused except on loopback. SESSIONYARD_URL must be an https:// "
            "address, and the proxy must send X-Forwarded-Proto: https."
        )
    own = (connection.host, urlsplit(settings.TEAM_URL).netloc)
    scheme = "https" if is_encrypted else "http"
    if connection.is_websocket and "origin" in headers:
        is_own = headers["origin"] in (f"{scheme}://{host}" for host in own)
        return "" if is_own else "Requests from other origins are refused."
    return ""


def _is_health_check(connection: Connection) -> bool:
    return connection.path == "/health" and not connection.is_websocket


def _as_the_client_sent_it(connection: Connection) -> dict[str, Any]:
    scope = dict(connection.scope)
    if _has_tls():
        scope["scheme"] = "wss" if connection.is_websocket else "https"
        # Only the last address is the proxy's own word; a client can send the others.
        if address := connection.headers.get("x-forwarded-for", "").rpartition(",")[2].strip():
            scope["client"] = (address, 0)
    if _is_health_check(connection):  # a load balancer asks by address
        scope["headers"] = [(b"host", b"localhost")]
    return scope


async def _serve_member(
    sockets: Application, connection: Connection, receive: Receive, send: Send
) -> None:
    identify = database_sync_to_async(_member_id, thread_sensitive=False)
    user_id = None
    with suppress(Error):
        user_id = await identify(connection)
    if user_id is None:
        return await _refuse_socket(connection.scope, receive, send)

    async def close_once_signed_out() -> None:
        while True:
            await asyncio.sleep(_RECHECK_SECONDS)
            with suppress(Error):  # without the database, nothing can be read either
                if await identify(connection) != user_id:
                    return await send({"type": "websocket.close", "code": 4401})

    watch = asyncio.create_task(close_once_signed_out())
    try:
        with visible_to(user_id):
            return await sockets(connection.scope | {"member_id": user_id}, receive, send)
    finally:
        watch.cancel()


def _member_id(connection: Connection) -> int | None:
    request = HttpRequest()
    request.session = SessionStore(connection.cookies.get(settings.SESSION_COOKIE_NAME))
    user = people.identify(request, connection.bearer_token)
    return user.id if user else None
