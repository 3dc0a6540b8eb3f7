"""The /mcp endpoint, which authenticates each agent process by its own credential."""

import asyncio
import hashlib
import json
import secrets
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from agents_app.background import spawn, stop
from agents_app.delegation import CALLER
from sessions_app.core.entries import Json
from sessions_app.journal.delegation import SERVER_NAME

Application = Callable[[Any, Any, Any], Awaitable[None]]


class Gateway:
    def __init__(self) -> None:
        self.base_url = ""
        self._callers: dict[bytes, str] = {}  # by digest, to prevent timing attacks
        self._serving: asyncio.Task[None] | None = None
        self._application: asyncio.Future[Application] | None = None

    def issue_credential(self, session_id: str) -> str:
        credential = secrets.token_urlsafe(32)
        self._callers[_digest(credential.encode())] = session_id
        return credential

    def revoke_credential(self, credential: str) -> None:
        self._callers.pop(_digest(credential.encode()), None)

    def server_entry(self, credential: str, *, over_http: bool) -> Json:
        """For ACP's `mcpServers`. Every agent must take stdio; HTTP saves a process."""
        url, authorization = f"{self.base_url.rstrip('/')}/mcp", f"Bearer {credential}"
        if over_http:
            headers = [{"name": "Authorization", "value": authorization}]
            return {"type": "http", "name": SERVER_NAME, "url": url, "headers": headers}
        return {
            "name": SERVER_NAME,
            "command": sys.executable,
            "args": ["-I", str(Path(__file__).with_name("stdio_bridge.py")), url],
            "env": [{"name": "SESSIONYARD_MCP_AUTHORIZATION", "value": authorization}],
        }

    async def open(self) -> Application:
        """Load the SDK, which takes seconds, when the first agent starts."""
        if self._application is None:
            self._application = asyncio.get_running_loop().create_future()
            self._serving = spawn(self._serve(self._application))
        return await asyncio.shield(self._application)

    async def close(self) -> None:
        await stop(self._serving)
        self._serving = self._application = None

    async def _serve(self, ready: asyncio.Future[Application]) -> None:
        try:
            manager = await asyncio.to_thread(_load_session_manager)
        except ImportError as error:
            ready.set_exception(error)
            return
        async with manager.run():
            ready.set_result(manager.handle_request)
            await asyncio.Event().wait()

    async def __call__(self, scope: Json, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        headers = dict(scope["headers"])
        credential = headers.get(b"authorization", b"").removeprefix(b"Bearer ")
        caller = self._callers.get(_digest(credential))
        if b"origin" in headers:
            await _refuse(send, 403, "These tools are for agents, not for web pages")
        elif caller is None:
            await _refuse(send, 401, "This is not the credential of a running session")
        else:
            application = await self.open()
            await application(scope | {CALLER: caller}, receive, send)


def _load_session_manager() -> Any:
    """The MCP SDK takes seconds to import, which a server that only reads never needs."""
    from agents_app.delegation.server import session_manager

    return session_manager()


def _digest(credential: bytes) -> bytes:
    return hashlib.sha256(credential).digest()


async def _refuse(send: Any, status: int, message: str) -> None:
    headers = [(b"content-type", b"application/json"), (b"www-authenticate", b"Bearer")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps({"error": message}).encode()})


gateway = Gateway()
