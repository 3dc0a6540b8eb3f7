"""A client of the daemon that runs every Codex terminal session. It needs no set-up.

The daemon tells all its clients of each thread's status. A thread's requests go only to its
subscribers, and a subscriber keeps it loaded, so this client subscribes only while one waits.
"""

import asyncio
import json
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

from agents_app.background import spawn, stop
from agents_app.profiles.registry import BUILT_IN
from agents_app.runtime.requests import Decision
from agents_app.terminals import codex_requests
from agents_app.terminals.calls import Calls
from agents_app.terminals.registry import terminals
from agents_app.terminals.service_channel import ServiceChannel
from agents_app.terminals.session import TerminalSession
from agents_app.terminals.tmux import Pane
from sessions_app.core import unix_sockets
from sessions_app.core.entries import Json
from sessions_app.core.errors import Conflict
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.core.running_agents import ProcessTable
from sessions_app.core.status import Activity

PROFILE = next(profile for profile in BUILT_IN if profile.terminal.daemon_socket)
_MAX_MESSAGE_BYTES = 64 * 2**20
_NOT_LOADED = {"type": "notLoaded"}


class _Thread(ServiceChannel):
    def __init__(self, terminal: TerminalSession, calls: Calls) -> None:
        super().__init__(terminal)
        self._calls = calls
        self._is_subscribed = False
        self._subscribing = asyncio.Lock()
        self.request_ids: dict[object, str] = {}  # ours by the daemon's

    async def call(self, method: str, **params: object) -> Json:
        return await self._calls.call(method, threadId=self.terminal.native_id, **params)

    async def interrupt(self) -> None:
        turns = await self.call("thread/turns/list", limit=1, itemsView="notLoaded")
        await self.call("turn/interrupt", turnId=turns["data"][0]["id"])

    async def changes_of(self, item_id: str) -> list[Json]:
        """Only the answer to a resume has the items that are still in progress."""
        async with self._subscribing:
            latest = {"limit": 1, "itemsView": "full"}
            answer = await self.call("thread/resume", excludeTurns=True, initialTurnsPage=latest)
            self._is_subscribed = True
        spawn(self._update_subscription())
        turns = (answer.get("initialTurnsPage") or {}).get("data", ())
        items = (item for turn in turns for item in turn["items"])
        return next((item["changes"] for item in items if item["id"] == item_id), [])

    async def start_turn(self, text: str) -> None:
        await self.call("turn/start", input=[{"type": "text", "text": text}])

    def set_status(self, status: Json) -> None:
        if status["type"] != "active":
            self.terminal.activity = Activity.IDLE
        else:
            self.terminal.activity = (
                Activity.NEEDS_YOU if status.get("activeFlags") else Activity.WORKING
            )
        if self.terminal.activity is not Activity.NEEDS_YOU:
            self.request_ids.clear()
            self.terminal.withdraw_all()
        self.terminal.publish()
        spawn(self._update_subscription())

    async def _update_subscription(self) -> None:
        async with self._subscribing:
            is_waiting = self.terminal.activity is Activity.NEEDS_YOU
            if is_waiting and not self._is_subscribed:
                await self.call("thread/resume", excludeTurns=True)
            elif self._is_subscribed and not is_waiting:
                await self.call("thread/unsubscribe")
            self._is_subscribed = is_waiting


class DaemonConnection:
    def __init__(self, pid: int, send: Callable[[Json], Awaitable[None]]) -> None:
        self._pid, self._send = pid, send
        self._calls = Calls("Codex's daemon", send)
        self._threads: dict[str, _Thread] = {}
        self._notified_statuses: dict[str, Json] = {}  # also of threads that are not added yet

    async def introduce(self) -> None:
        client = {"name": "sessionyard", "version": version("sessionyard")}
        await self._calls.call(
            "initialize", clientInfo=client, capabilities={"experimentalApi": True}
        )
        await self._send({"method": "initialized"})
        for thread_id in (await self._calls.call("thread/loaded/list"))["data"]:
            await self._add(thread_id)

    def close(self) -> None:
        while self._threads:
            terminals.remove(self._threads.popitem()[1].terminal)

    def take(self, message: Json) -> None:
        method, params = message.get("method"), message.get("params") or {}
        thread = self._threads.get(params.get("threadId", ""))
        if method is None:
            self._calls.take_reply(message)
        elif method == "thread/status/changed":
            self._on_status(params["threadId"], params["status"])
        elif method == "thread/closed":
            self._on_status(params["threadId"], _NOT_LOADED)
        elif thread and "id" in message:
            spawn(self._ask(thread, message))
        elif thread and method == "serverRequest/resolved":
            thread.terminal.withdraw(thread.request_ids.pop(params["requestId"], ""))

    def _on_status(self, thread_id: str, status: Json) -> None:
        self._notified_statuses[thread_id] = status
        if thread_id not in self._threads:
            if status["type"] == "active":
                spawn(self._add(thread_id))
        elif status == _NOT_LOADED:
            terminals.remove(self._threads.pop(thread_id).terminal)
        else:
            self._threads[thread_id].set_status(status)

    async def _add(self, thread_id: str) -> None:
        with suppress(Conflict, *SHAPE_ERRORS):
            found = (await self._calls.call("thread/read", threadId=thread_id))["thread"]
            # The status may have changed since the reply was made, and is not notified twice.
            status = self._notified_statuses.get(thread_id, found["status"])
            if status == _NOT_LOADED or found.get("ephemeral") or thread_id in self._threads:
                return
            if terminal := terminals.describe(PROFILE, thread_id, self._pid):
                terminal.exclusive = False
                terminal.service = thread = self._threads[thread_id] = _Thread(
                    terminal, self._calls
                )
                terminals.add(terminal)
                thread.set_status(status)
                terminal.pane = await asyncio.to_thread(_only_pane_in, found["cwd"])
                terminal.publish()

    async def _ask(self, thread: _Thread, message: Json) -> None:
        """A request that is not understood gets no reply, so the terminal's own answer counts."""
        their_id, method, params = message["id"], message["method"], message["params"]
        if their_id in thread.request_ids:
            return
        thread.request_ids[their_id] = ""
        with suppress(Conflict, *SHAPE_ERRORS):
            changes = []
            if method == codex_requests.FILE_CHANGE:
                changes = await thread.changes_of(params["itemId"])
            described = codex_requests.describe(method, params, changes)
            if described and their_id in thread.request_ids:
                request, reply = described

                async def deliver(decision: Decision) -> None:
                    await self._send({"id": their_id, "result": reply(decision)})

                thread.request_ids[their_id] = request.id
                thread.terminal.ask(request, deliver)


def _only_pane_in(directory: str) -> Pane | None:
    """The daemon does not know a thread's terminal; its directory must tell."""
    with suppress(psutil.Error):
        found = [
            agent.process
            for agent in ProcessTable().agents()
            if agent.program.agent == PROFILE.reader
            and not (agent.is_service or agent.runs_one_turn)
            and agent.process.cwd() == directory
        ]
        return Pane.of(found[0]) if len(found) == 1 else None
    return None


class CodexDaemon:
    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None

    def connect_if_running(self) -> None:
        """Call this at the start, and whenever a Codex session changes; nothing polls."""
        assert PROFILE.terminal.daemon_socket
        path = PROFILE.terminal.daemon_socket.path()
        if (self._task is None or self._task.done()) and path.exists():
            self._task = spawn(_serve(path.resolve()))

    async def close(self) -> None:
        await stop(self._task)


async def _serve(path: Path) -> None:
    from websockets import WebSocketException  # most users never need it
    from websockets.asyncio.client import unix_connect

    with suppress(OSError, WebSocketException), socket.socket(socket.AF_UNIX) as stream:
        stream.settimeout(1)
        with unix_sockets.short_address(path) as address:
            stream.connect(address)
        pid = unix_sockets.peer_pid(stream)
        options = {"max_size": _MAX_MESSAGE_BYTES, "ping_interval": None, "compression": None}
        async with unix_connect(sock=stream, **options) as websocket:  # type: ignore[arg-type]

            async def send(message: Json) -> None:
                try:
                    await websocket.send(json.dumps(message))
                except WebSocketException:
                    raise Conflict("Codex's daemon has stopped. Nothing was sent.") from None

            connection = DaemonConnection(pid, send)
            spawn(connection.introduce())
            try:
                async for text in websocket:
                    with suppress(*SHAPE_ERRORS):
                        connection.take(json.loads(text))
            finally:
                connection.close()
