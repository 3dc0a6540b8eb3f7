"""The HTTP server that `opencode acp` always opens.

Without a password any local program could run commands through it. It is also the only place
where a subagent's permission request shows: over ACP the turn would just hang.
"""

import asyncio
import base64
import http.client
import json
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import psutil

from sessions_app.stores.entries import Change, Json
from sessions_app.stores.journal.schema import Option, Request
from sessions_app.stores.reader import SHAPE_ERRORS

_USER = "sessionyard"
_POLL_SECONDS = 0.5
_OPTIONS = [
    Option("once", "allow_once", "Allow once"),
    Option("always", "allow_always", "Always allow"),
    Option("reject", "reject_once", "Reject"),
]
_FAILURES = (OSError, http.client.HTTPException, psutil.Error, *SHAPE_ERRORS)


class OpenCodeServer:
    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._password = secrets.token_urlsafe(24)
        self._port = 0
        self.environment = {
            "OPENCODE_SERVER_USERNAME": _USER,
            "OPENCODE_SERVER_PASSWORD": self._password,
        }

    async def relay(
        self,
        pid: int,
        session_id: str,
        has_subagent: Callable[[], bool],
        decide: Callable[[Request], Awaitable[str | None]],
    ) -> None:
        """Put subagents' requests to `decide`, one at a time, until this is cancelled."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if not has_subagent():
                continue
            with suppress(*_FAILURES):
                self._port = self._port or await asyncio.to_thread(_listening_port, pid)
                waiting = await asyncio.to_thread(self._send, "GET", "/permission")
                asked = next((each for each in waiting if each["sessionID"] != session_id), None)
                if asked:
                    reply = {"reply": await decide(_request(asked)) or "reject"}
                    path = f"/permission/{quote(asked['id'])}/reply"
                    await asyncio.to_thread(self._send, "POST", path, reply)

    def _send(self, method: str, path: str, body: Json | None = None) -> Any:
        credentials = base64.b64encode(f"{_USER}:{self._password}".encode()).decode()
        headers = {"Authorization": f"Basic {credentials}", "Content-Type": "application/json"}
        target = f"{path}?{urlencode({'directory': self._cwd})}"
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=10)
        try:
            connection.request(method, target, json.dumps(body) if body else None, headers)
            return json.load(connection.getresponse())
        finally:
            connection.close()


def _listening_port(pid: int) -> int:
    """The agent's own, not that of a server that one of its commands runs."""
    launched = psutil.Process(pid)
    for process in (launched, *launched.children()):
        for socket in process.net_connections("tcp"):
            if socket.status == psutil.CONN_LISTEN:
                return int(socket.laddr.port)
    raise ConnectionError("OpenCode listens on no port")


def _request(asked: Json) -> Request:
    patterns = ", ".join(asked.get("patterns") or [])
    details = asked.get("metadata") or {}
    path, diff = details.get("filepath"), details.get("diff")
    return Request(
        id=secrets.token_hex(6),
        title=f"A subagent asks for {asked['permission']}: {patterns}"[:300],
        options=_OPTIONS,
        command=str(details.get("command") or patterns) if asked["permission"] == "bash" else "",
        changes=[Change(str(path), patch=str(diff))] if path and diff else [],
    )
