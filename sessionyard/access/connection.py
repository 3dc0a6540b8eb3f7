"""An HTTP request or a websocket handshake, as the gate sees it before Django does."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from django.http import HttpResponse
from django.http.cookie import parse_cookie
from django.http.request import split_domain_port

from agents_app.process.agent_process import driven_processes
from sessions_app.core import config
from sessions_app.core.errors import UserError
from sessions_app.core.processes import is_connected_to_this_machine, may_hold_connection

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[dict[str, Any], Receive, Send], Awaitable[None]]


_LOCAL_NAMES = ("127.0.0.1", "localhost", "[::1]")


def allowed_hosts() -> list[str]:
    return config.load_last_valid(config.AccessConfig).allowed_hosts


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
        self.host = self.headers.get("host", "").lower()
        # Any port, for SSH tunnels. Any other name has come through the user's TLS proxy.
        self.is_local = split_domain_port(self.host)[0] in _LOCAL_NAMES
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
        return await asyncio.to_thread(self._may_be_from_agent)

    def _may_be_from_agent(self) -> bool:
        # Behind a proxy, the client is the proxy; so an agent that talks to the proxy counts.
        proxy_ports = {int(split_domain_port(host)[1] or 443) for host in allowed_hosts()}
        if not self.is_local and is_connected_to_this_machine(driven_processes(), proxy_ports):
            return True
        ports = self.scope["client"][1], self.scope["server"][1]
        return may_hold_connection(driven_processes, *ports)


async def send_response(response: HttpResponse, send: Send) -> None:
    headers = [*response.items(), ("Cache-Control", "no-store")]
    headers += [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
    encoded = [(name.encode(), value.encode()) for name, value in headers]
    await send({"type": "http.response.start", "status": response.status_code, "headers": encoded})
    await send({"type": "http.response.body", "body": response.content})
