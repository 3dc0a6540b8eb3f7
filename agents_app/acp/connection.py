"""JSON-RPC with an agent process, through the SDK. Slow to import, so do that in a thread.

Messages stay plain JSON, since the SDK's models reject what newer agents add to them.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from importlib.metadata import version

import msgspec
from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from agents_app.background import spawn
from agents_app.process.agent_process import MAX_MESSAGE_BYTES, AgentFailure, AgentProcess
from sessions_app.core import model_errors, records
from sessions_app.core.entries import Json
from sessions_app.core.records import SHAPE_ERRORS

Handler = Callable[[Json], Awaitable[Json | None]]

_AUTH_REQUIRED = -32000
_LOGIN_WORDS = ("authenticat", "api key", "api_key", "log in", "login", "unauthorized")
_MAX_STRAY_LINES = 50
_SILENCE_AFTER_STRAY_SECONDS = 10
_DRAIN_SECONDS = 0.3
_CLIENT = {"name": "sessionyard", "title": "Sessionyard", "version": version("sessionyard")}
_CAPABILITIES = {
    "fs": {"readTextFile": False, "writeTextFile": False},
    "terminal": False,
    "session": {"notices": {}},  # or Codex's warnings arrive as reply text
    "subagents": {},
    "elicitation": {"form": {}},
}


class _LineTransport:
    """Replaces the SDK's transport, which has no line limit and hides output that is not JSON."""

    def __init__(self, process: AgentProcess, has_pending_call: Callable[[], bool]) -> None:
        self._process = process
        self._has_pending_call = has_pending_call
        self.problem = ""
        self.ended = asyncio.Event()

    async def send(self, message: Json) -> None:
        self._process.write(msgspec.json.encode(message) + b"\n")

    async def receive(self) -> Json | None:
        """Return the next JSON-RPC message, or None when the connection has ended.

        Other lines, such as a banner, are logged and skipped. The connection fails after 50 of them
        in a row, or if one is followed by 10 seconds of silence while a call is pending.
        """
        timeout = None
        for _ in range(_MAX_STRAY_LINES):
            try:
                async with asyncio.timeout(timeout):
                    line = await self._process.stdout.readline()
            except TimeoutError:
                if self._has_pending_call():
                    break
                timeout = None
                continue
            except ValueError:
                self._end(f"sent a message of more than {MAX_MESSAGE_BYTES >> 20} MB")
                return None
            message = records.decode(line) or {}
            if "method" in message or ("id" in message and message.keys() & {"result", "error"}):
                return message
            if not line:
                self._end("")
                return None
            if line.strip():
                timeout = _SILENCE_AFTER_STRAY_SECONDS
                self._process.log(f"[stdout] {line[:500].decode(errors='replace').rstrip()}")
        self._end("printed something other than ACP")
        return None

    def _end(self, problem: str) -> None:
        self.problem = problem
        self._process.stop_reading()
        self.ended.set()

    async def close(self) -> None:
        self.ended.set()


class AgentConnection:
    def __init__(
        self, process: AgentProcess, label: str, login: str, handlers: Mapping[str, Handler]
    ) -> None:
        self._process = process
        self._label = label
        self._login = login
        self._handlers = handlers
        self._pending_calls = 0  # ours minus the agent's, which may be waiting for the user
        self._transport = _LineTransport(process, lambda: self._pending_calls > 0)
        self._rpc = Connection(self._dispatch, self._transport)
        self.lost = spawn(self._wait_for_disconnect())

    async def initialize(self, seconds: float) -> Json:
        params = {
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": _CAPABILITIES,
            "clientInfo": _CLIENT,
        }
        answer = await self.call("initialize", params, seconds)
        agent_version = answer.get("protocolVersion", PROTOCOL_VERSION)
        if agent_version != PROTOCOL_VERSION:
            raise AgentFailure(f"{self._label} speaks ACP {agent_version}, not {PROTOCOL_VERSION}")
        return answer.get("agentCapabilities") or {}

    async def call(self, method: str, params: Json, seconds: float | None = None) -> Json:
        self._pending_calls += 1
        try:
            async with asyncio.timeout(seconds):
                answer = await self._rpc.send_request(method, params)
        except RequestError as error:
            raise AgentFailure(self._explain(error)) from None
        except TimeoutError:
            problem = f"{self._label} did not answer `{method}` within {seconds:g} seconds"
            raise AgentFailure(problem) from None
        except ConnectionError:
            self._transport.ended.set()
            raise AgentFailure(await asyncio.shield(self.lost)) from None
        finally:
            self._pending_calls -= 1
        return answer if isinstance(answer, dict) else {}

    async def notify(self, method: str, params: Json) -> None:
        with suppress(ConnectionError):
            await self._rpc.send_notification(method, params)

    async def close(self) -> None:
        await self._rpc.close()

    async def _wait_for_disconnect(self) -> str:
        """Wait until the agent exits or its output ends, and return the cause."""
        waits = [spawn(event.wait()) for event in (self._process.exited, self._transport.ended)]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait(waits, timeout=_DRAIN_SECONDS)
        for wait in waits:
            wait.cancel()
        await self._rpc.close()
        return f"{self._label} {self._transport.problem or self._process.describe_exit()}"

    async def _dispatch(self, method: str, params: object, is_notification: bool) -> Json | None:
        handler = self._handlers.get(method)
        if handler is None:
            if is_notification:
                return None
            raise RequestError.method_not_found(method)
        self._pending_calls -= 1
        try:
            return await handler(params if isinstance(params, dict) else {})
        except SHAPE_ERRORS as error:
            self._process.log(f"[malformed {method}] {error!r}")
            if is_notification:
                return None
            raise RequestError.invalid_params() from None
        finally:
            self._pending_calls += 1

    def _explain(self, error: RequestError) -> str:
        data = error.data
        details = (data.get("details") or data.get("message")) if isinstance(data, dict) else data
        text = f"{error}: {details}" if details and str(details) not in str(error) else str(error)
        if plain := model_errors.explain(f"code {error.code}: {text}"):
            return plain
        explanation = f"{self._label}: {text[:2000]}"
        needs_login = error.code == _AUTH_REQUIRED or any(w in text.lower() for w in _LOGIN_WORDS)
        if needs_login and self._login:
            return f"{explanation.rstrip('.')}. To log in, run `{self._login}` in a terminal."
        return explanation
