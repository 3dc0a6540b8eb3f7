"""Who may come in: the token, the Host and the Origin, checked before any route."""

import hashlib
import hmac
import json
import os
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django.conf import settings
from django.http.cookie import parse_cookie
from django.http.request import split_domain_port

from sessions_app import paths
from sessions_app.errors import Refusal

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[dict[str, Any], Receive, Send], Awaitable[None]]

DELEGATION_PATH = "/mcp"  # checks each agent's own credential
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
]
_COOKIE_SECONDS = 365 * 24 * 3600
_NO_TOKEN = (
    "This needs the access token. Open the address that `sessionyard` printed, "
    "or send the header Authorization: Bearer TOKEN."
)


def load_token() -> str:
    if given := os.environ.get("SESSIONYARD_TOKEN", "").strip():
        if not (given.isascii() and given.isprintable()):
            raise Refusal("SESSIONYARD_TOKEN must be printable ASCII.")
        return given
    if not (paths.token().exists() and paths.token().read_text().strip()):
        paths.write_atomically(paths.token(), f"sy1_{secrets.token_urlsafe(32)}\n".encode())
    return paths.token().read_text().strip()


class Gate:
    def __init__(self, application: Application, token: str) -> None:
        self._application, self._token = application, token
        # Browsers send a cookie to every port of a host, so it is not the token itself;
        # and its name differs between homes, so that their servers can run side by side.
        self._cookie = hmac.new(token.encode(), b"cookie", hashlib.sha256).hexdigest()
        self._cookie_name = f"sessionyard_{hashlib.sha256(self._cookie.encode()).hexdigest()[:8]}"

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *SECURITY_HEADERS]}
            await send(message)

        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        if problem := _foreign(headers):
            return await _refuse(scope, send_secured, 403, problem)
        if scope["type"] == "http" and scope["path"].rstrip("/") == DELEGATION_PATH:
            return await self._application(scope, receive, send_secured)
        query = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        if scope.get("method") == "GET" and _same(dict(query).get("token", ""), self._token):
            return await self._sign_in(scope, query, send_secured)
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        by_bearer = scheme.lower() == "bearer" and _same(offered.strip(), self._token)
        if not (by_bearer or self._has_cookie(scope, headers)):
            return await _refuse(scope, send_secured, 401, _NO_TOKEN)
        return await self._application(scope | {"by_bearer": by_bearer}, receive, send_secured)

    def _has_cookie(self, scope: dict[str, Any], headers: dict[str, str]) -> bool:
        if scope["type"] == "websocket" and "origin" not in headers:
            return False  # a browser always names the page that opens a socket
        cookies = parse_cookie(headers.get("cookie", ""))
        return _same(cookies.get(self._cookie_name, ""), self._cookie)

    async def _sign_in(
        self, scope: dict[str, Any], query: list[tuple[str, str]], send: Send
    ) -> None:
        """Trade the token for a cookie, and take it out of the address bar."""
        rest = urlencode([pair for pair in query if pair[0] != "token"])
        location = b"/" + scope["raw_path"].lstrip(b"/\\") + (f"?{rest}" if rest else "").encode()
        cookie = (
            f"{self._cookie_name}={self._cookie}; Max-Age={_COOKIE_SECONDS}; Path=/; "
            "HttpOnly; SameSite=Strict"
        )
        await _answer(send, 302, [(b"location", location), (b"set-cookie", cookie.encode())], "")


def _foreign(headers: dict[str, str]) -> str:
    host = headers.get("host", "")
    # Any port, for SSH tunnels. A name that an attacker's DNS could point here is refused.
    if split_domain_port(host)[0] not in settings.ALLOWED_HOSTS:
        return "This server answers only as 127.0.0.1 or localhost."
    embedded = headers.get("sec-fetch-site") in ("same-site", "cross-site") and (
        headers.get("sec-fetch-dest") != "document"
    )
    if embedded or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Requests from other origins are refused."
    return ""


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(), secret.encode())


async def _refuse(scope: dict[str, Any], send: Send, status: int, message: str) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
    elif scope["path"].startswith("/api/"):
        headers = [(b"content-type", b"application/json"), (b"www-authenticate", b"Bearer")]
        await _answer(send, status, headers, json.dumps({"error": message}))
    else:
        await _answer(send, status, [(b"content-type", b"text/plain; charset=utf-8")], message)


async def _answer(send: Send, status: int, headers: list[tuple[bytes, bytes]], body: str) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body.encode()})
