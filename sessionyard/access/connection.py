"""An HTTP request or a websocket handshake, as the gate sees it before Django does."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from django.http import HttpResponse
from django.http.cookie import parse_cookie

from agents_app.process.agent_process import driven_processes
from sessions_app.core.errors import UserError
from sessions_app.core.processes import may_hold_connection

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[dict[str, Any], Receive, Send], Awaitable[None]]


class Unauthorized(UserError):
    status = 401


class Forbidden(UserError):
    status = 403


class Connection:
    def __init__(self, scope: dict[str, Any]) -> None:
        self.scope = scope
        self.path: str = scope["path"]
        self.method: str = scope.get("method", "GET")
        self.is_websocket = scope["type"] == "websocket"
        self.headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        self.cookies = parse_cookie(self.headers.get("cookie", ""))
        query: str = scope["query_string"].decode("latin-1")
        self.query = parse_qsl(query, keep_blank_values=True)

    @property
    def bearer_token(self) -> str:
        scheme, _, offered = self.headers.get("authorization", "").partition(" ")
        return offered.strip() if scheme.lower() == "bearer" else ""

    def parameter(self, name: str) -> str:
        return dict(self.query).get(name, "")

    async def may_be_from_agent(self) -> bool:
        """Whether the client is, or cannot be told from, a process of a driven session."""
        ports = self.scope["client"][1], self.scope["server"][1]
        return await asyncio.to_thread(may_hold_connection, driven_processes, *ports)


async def send_response(response: HttpResponse, send: Send) -> None:
    headers = [*response.items(), ("Cache-Control", "no-store")]
    headers += [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
    encoded = [(name.encode(), value.encode()) for name, value in headers]
    await send({"type": "http.response.start", "status": response.status_code, "headers": encoded})
    await send({"type": "http.response.body", "body": response.content})
