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

from agents_app.process.agent_process import AgentFailure
from sessions_app.core import model_errors
from sessions_app.core.entries import FileEdit, Json
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.journal.schema import Option, UserRequest

_USER = "sessionyard"
_POLL_SECONDS = 0.5
_START_POLL_SECONDS = 0.1
_RETRY_POLL_SECONDS = 2
_OPTIONS = [
    Option("once", "allow_once", "Allow once"),
    Option("always", "allow_always", "Always allow"),
    Option("reject", "reject_once", "Reject"),
]
_FAILURES = (OSError, http.client.HTTPException, psutil.Error, *SHAPE_ERRORS)


class OpenCodeServer:
    def __init__(self, cwd: str, start_seconds: float) -> None:
        self._cwd = cwd
        self._start_seconds = start_seconds
        self._password = secrets.token_urlsafe(24)
        self._port = 0
        self.environment = {
            "OPENCODE_SERVER_USERNAME": _USER,
            "OPENCODE_SERVER_PASSWORD": self._password,
        }

    async def agents(self, pid: int) -> list[Json]:
        """The modes and subagents, with their resolved rules. Waits for the process to listen."""
        try:
            async with asyncio.timeout(self._start_seconds):
                while True:
                    with suppress(ConnectionError, TimeoutError):
                        self._port = await asyncio.to_thread(_listening_port, pid)
                        # A request that arrives just after the port opens is never answered.
                        await asyncio.to_thread(self._send, "GET", "/global/health", seconds=0.5)
                        break
                    await asyncio.sleep(_START_POLL_SECONDS)
            answer = await asyncio.to_thread(
                self._send, "GET", "/agent", seconds=self._start_seconds
            )
        except psutil.NoSuchProcess:
            raise AgentFailure("OpenCode exited before it listed its permission rules.") from None
        except _FAILURES as error:
            raise AgentFailure(f"OpenCode did not list its permission rules: {error!r}.") from None
        if not isinstance(answer, list):
            raise AgentFailure(f"OpenCode cannot load its settings: {json.dumps(answer)[:2000]}")
        return answer

    async def relay(
        self,
        session_id: str,
        has_subagent: Callable[[], bool],
        decide: Callable[[UserRequest], Awaitable[str | None]],
    ) -> None:
        """Pass subagents' permission requests to `decide`, one at a time, until cancelled."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if not has_subagent():
                continue
            with suppress(*_FAILURES):
                pending = await asyncio.to_thread(self._send, "GET", "/permission")
                request = next((each for each in pending if each["sessionID"] != session_id), None)
                if request:
                    reply = {"reply": await decide(_subagent_request(request)) or "reject"}
                    path = f"/permission/{quote(request['id'])}/reply"
                    await asyncio.to_thread(self._send, "POST", path, reply)

    async def watch_retries(self, session_id: str, on_retry: Callable[[str], None]) -> None:
        """Report each failed model request, until this is cancelled. ACP omits them."""
        while True:
            await asyncio.sleep(_RETRY_POLL_SECONDS)
            with suppress(*_FAILURES):
                statuses = await asyncio.to_thread(self._send, "GET", "/session/status")
                if (status := statuses[session_id])["type"] == "retry":
                    on_retry(f"{status['message']}\nattempt {status['attempt']}")

    async def explain_model_error(self, session_id: str) -> str:
        """The provider's error that ended the turn, if any. Over ACP it lacks its HTTP status."""
        with suppress(*_FAILURES):
            path = f"/session/{quote(session_id)}/message"
            latest = await asyncio.to_thread(self._send, "GET", path, limit=1)
            error = latest[-1]["info"]["error"]["data"]
            return model_errors.explain(f"{error['statusCode']}: {error['message']}")
        return ""

    def _send(
        self, method: str, path: str, body: Json | None = None, seconds: float = 10, **query: int
    ) -> Any:
        credentials = base64.b64encode(f"{_USER}:{self._password}".encode()).decode()
        headers = {"Authorization": f"Basic {credentials}", "Content-Type": "application/json"}
        target = f"{path}?{urlencode({'directory': self._cwd, **query})}"
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=seconds)
        try:
            connection.request(method, target, json.dumps(body) if body else None, headers)
            return json.load(connection.getresponse())
        finally:
            connection.close()


def _listening_port(pid: int) -> int:
    """The first port found from the top of the process tree, which is OpenCode's own."""
    launched = psutil.Process(pid)
    for process in (launched, *launched.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            for socket in process.net_connections("tcp"):
                if socket.status == psutil.CONN_LISTEN:
                    return int(socket.laddr.port)
    raise ConnectionError("OpenCode listens on no port")


def _subagent_request(request: Json) -> UserRequest:
    asked = permission_request(request)
    asked.title = f"A subagent asks for {asked.title}"
    return asked


def permission_request(request: Json) -> UserRequest:
    patterns = ", ".join(request.get("patterns") or [])
    details = request.get("metadata") or {}
    path, diff = details.get("filepath"), details.get("diff")
    return UserRequest(
        id=secrets.token_hex(6),
        title=f"{request['permission']}: {patterns}"[:300],
        options=_OPTIONS,
        command=str(details.get("command") or patterns) if request["permission"] == "bash" else "",
        changes=[FileEdit(str(path), patch=str(diff))] if path and diff else [],
    )
