"""The gate in front of every route: it checks the Host, the Origin and the credentials."""

import re
from typing import Any

from django.http import HttpResponse, JsonResponse

from sessions_app.core.errors import UserError
from sessionyard.access.connection import (
    Application,
    Connection,
    Forbidden,
    Message,
    Receive,
    Send,
    Unauthorized,
    allowed_hosts,
    send_response,
)
from sessionyard.access.credentials import Credentials, matches
from sessionyard.access.sign_in import answer_sign_in, is_signed_in, sign_in_page

DELEGATION_PATH = "/mcp"  # checks each agent's own credential
INDEX_PATH = "/api/index"  # an agent may run `sessionyard search`, which asks here
SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
        b"form-action 'self'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    # It lets the service worker cover every path, and tells it that this is still Sessionyard.
    (b"service-worker-allowed", b"/"),
]
_SIGN_IN_FILES = re.compile(
    r"/static/(access/[\w-]+\.(js|css)"
    r"|css/(tokens\.css|components\.css|logo\.svg|fonts/inter\.woff2))"
)


class Gate:
    def __init__(self, application: Application, credentials: Credentials) -> None:
        self._application, self._credentials = application, credentials

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        connection = Connection(scope)

        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = message.get("headers", ())
                headers = headers if connection.is_local else map(_only_over_tls, headers)
                message = {**message, "headers": [*headers, *SECURITY_HEADERS]}
            await send(message)

        if not connection.is_local:
            scope = scope | {"scheme": "wss" if connection.is_websocket else "https"}
        try:
            _refuse_other_origins(connection)
            if response := await answer_sign_in(connection, self._credentials):
                return await send_response(response, send_secured)
            by_bearer = self._has_bearer_token(connection)
            if not _is_public(connection):
                await self._authorize(connection, by_bearer)
        except UserError as refusal:
            if connection.is_websocket:
                return await send({"type": "websocket.close"})
            return await send_response(_explain(connection, refusal), send_secured)
        return await self._application(scope | {"by_bearer": by_bearer}, receive, send_secured)

    async def _authorize(self, connection: Connection, by_bearer: bool) -> None:
        if not (by_bearer or is_signed_in(connection, self._credentials)):
            raise Unauthorized(
                "This needs the access token. Open the address that `sessionyard` printed, "
                "or send the header Authorization: Bearer TOKEN."
            )
        # An agent runs as the user and can read the token, so the token does not tell them apart.
        changes = connection.method not in ("GET", "HEAD") and connection.path != INDEX_PATH
        if changes and await connection.may_be_from_agent():
            raise Forbidden(
                "A process of a session that Sessionyard drives may read the API, but change "
                "nothing through it. Use the delegation tools, or ask the user."
            )

    def _has_bearer_token(self, connection: Connection) -> bool:
        offered = connection.bearer_token
        return matches(offered, self._credentials.token) or (
            connection.path == INDEX_PATH and matches(offered, self._credentials.index_token)
        )


def _only_over_tls(header: tuple[bytes, bytes]) -> tuple[bytes, bytes]:
    name, value = header
    return (name, value + b"; Secure") if name.lower() == b"set-cookie" else header


def _is_public(connection: Connection) -> bool:
    if connection.is_websocket:
        return False
    return (connection.is_local and connection.path.rstrip("/") == DELEGATION_PATH) or bool(
        connection.method == "GET" and _SIGN_IN_FILES.fullmatch(connection.path)
    )


def _refuse_other_origins(connection: Connection) -> None:
    headers, host = connection.headers, connection.host
    # A name that an attacker's DNS could point here is refused.
    if not connection.is_local and host.removesuffix(":443") not in allowed_hosts():
        raise Forbidden(
            "This server answers only as 127.0.0.1 or localhost, and as the config's allowed_hosts."
        )
    if not connection.is_local and headers.get("x-forwarded-proto", "https") not in (
        "https",
        "wss",
    ):
        raise Forbidden("A host in allowed_hosts must be reached over HTTPS.")
    origin = f"http://{host}" if connection.is_local else f"https://{host.removesuffix(':443')}"
    embedded = headers.get("sec-fetch-site") in ("same-site", "cross-site") and (
        headers.get("sec-fetch-dest") != "document"
    )
    if embedded or headers.get("origin", origin) != origin:
        raise Forbidden("Requests from other origins are refused.")


def _explain(connection: Connection, refusal: UserError) -> HttpResponse:
    wants_page = connection.method == "GET" and "text/html" in connection.headers.get("accept", "")
    if wants_page and isinstance(refusal, Unauthorized):
        return sign_in_page(connection, refusal.status)
    if connection.path.startswith("/api/"):
        headers = {"WWW-Authenticate": "Bearer"}
        return JsonResponse({"error": str(refusal)}, status=refusal.status, headers=headers)
    return HttpResponse(str(refusal), "text/plain; charset=utf-8", refusal.status)
