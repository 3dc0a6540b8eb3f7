"""One session in a terminal: its process, its requests, and the channels that reach it."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from agents_app.background import spawn
from agents_app.profiles.registry import Profile
from agents_app.runtime.requests import Decision, Delivery, RequestBroker
from agents_app.terminals.channel import Channel, NotReady
from agents_app.terminals.keys import KeysChannel
from agents_app.terminals.message_queue import MessageQueue
from agents_app.terminals.tmux import Pane
from sessions_app.core.entries import Json
from sessions_app.core.errors import Conflict, UserError
from sessions_app.core.running_agents import RunningAgent, is_alive
from sessions_app.core.status import Activity
from sessions_app.journal.schema import QueuedMessage, UserRequest
from sessions_app.readers import registry
from sessions_app.readers.base import OwningProcess, session_id

_RETRY_SECONDS = 0.5


class _ReportedProcess(OwningProcess, kw_only=True):
    queue: list[Json]


class TerminalSession:
    """Sources of news set its attributes and then call `publish`."""

    def __init__(
        self,
        profile: Profile,
        native_id: str,
        process: psutil.Process,
        requests: RequestBroker,
        on_change: Callable[["TerminalSession"], None],
    ) -> None:
        self.profile, self.native_id, self.process = profile, native_id, process
        self.store_id = session_id(profile.reader, native_id)
        self.started = process.create_time()
        agent = RunningAgent.of(process)
        self.is_headless = bool(agent and (agent.runs_one_turn or agent.is_service))
        self.exclusive = not (agent and agent.is_service)  # its process serves no other session
        self.activity: Activity | None = None  # None: its pid file or its transcript tells
        self.permission_mode = ""  # the agent's own word, where it reports one
        self.pane = None if self.is_headless else Pane.of(process)
        self.service: Channel | None = None  # a daemon, a plugin or a waiting hook
        self.queue = MessageQueue(self.store_id)
        self.lock = asyncio.Lock()  # so that two actions never type at once
        self._requests, self._on_change = requests, on_change
        self._sender: asyncio.Task[None] | None = None

    @property
    def keys(self) -> KeysChannel | None:
        patterns = self.profile.terminal.screen
        if not (self.pane and patterns):
            return None
        return KeysChannel(self.pane, patterns, self.stated_activity)

    async def stated_activity(self) -> str | None:
        """What the agent's pid file says, if it keeps one."""
        return await asyncio.to_thread(self._read_pid_file)

    def _read_pid_file(self) -> str | None:
        reader = registry.reader(self.profile.reader)
        for root in reader.roots(Path.home(), os.environ):
            for process in reader.owning_processes(root):
                if process.key == self.native_id and process.alive:
                    return process.activity
        return None

    @property
    def channels(self) -> list[Channel]:
        return [each for each in (self.service, self.keys) if each]

    @property
    def can_stop_turn(self) -> bool:
        return any(each.can_stop_turn for each in self.channels)

    @property
    def pending(self) -> list[UserRequest]:
        return self._requests.pending(self.store_id)

    @property
    def is_alive(self) -> bool:
        return is_alive(self.process)

    def as_owning_process(self) -> OwningProcess:
        pending = self.pending
        return _ReportedProcess(
            key=self.native_id,
            pid=self.process.pid,
            started=self.started,
            activity=Activity.NEEDS_YOU if pending else self.activity,
            evidence=f"process {self.process.pid} alive",
            exclusive=self.exclusive,
            requests=msgspec.to_builtins(pending),
            revision=hash((self.queue.revision, len(self.channels), self.pane is None)),
            queue=[{"id": each.id, "text": each.text} for each in self.queue.messages],
        )

    def publish(self) -> None:
        self._on_change(self)

    def ask(
        self,
        request: UserRequest,
        deliver: Delivery | None,
        on_close: Callable[[], object] = lambda: None,
    ) -> None:
        """Show a request. Without `deliver` it can be answered only in the terminal."""

        def closed(_: Decision) -> None:
            on_close()
            self.publish()

        if deliver is None:
            request.options = []
        self._requests.add(self.store_id, request, closed, deliver)
        self.publish()

    def withdraw(self, request_id: str) -> None:
        self._requests.withdraw(self.store_id, request_id)

    def withdraw_all(self) -> None:
        self._requests.withdraw_all(self.store_id)

    async def stop_turn(self) -> None:
        channel = next((each for each in self.channels if each.can_stop_turn), None)
        if channel is None:
            raise Conflict("Sessionyard can no longer reach this terminal.")
        async with self.lock:
            self.queue.hold()
            try:
                await channel.stop_turn()
                self.withdraw_all()
            finally:
                self.publish()

    async def send(self, message: QueuedMessage | None) -> None:
        """Send the message now if the agent is idle, else queue it. This releases a held queue."""
        if message:
            _require_plain_text(message)
            self.queue.add(message)
        self.queue.release()
        try:
            await self._send_next()
        finally:
            self.resume_sending()
            self.publish()

    def resume_sending(self) -> None:
        if self.queue.is_due and (self._sender is None or self._sender.done()):
            self._sender = spawn(self._send_queued())

    async def _send_queued(self) -> None:
        while self.queue.is_due and self.is_alive:
            await asyncio.sleep(_RETRY_SECONDS)
            revision = self.queue.revision
            with suppress(UserError):  # the queue shows it
                await self._send_next()
            if revision != self.queue.revision:
                self.publish()

    async def _send_next(self) -> None:
        """After a failure the queue is held, since the text may have arrived in part."""
        async with self.lock:
            if not self.queue.is_due:
                return
            message, channels = self.queue.messages[0], self.channels
            try:
                if not channels or self.pending:
                    raise NotReady("It is sent when this turn ends.")
                await channels[0].send(message.text)
            except NotReady as reason:
                self.queue.explain(str(reason))
            except UserError as failure:
                self.queue.hold(str(failure))
            else:
                self.queue.discard(message.id)


def _require_plain_text(message: QueuedMessage) -> None:
    if message.images:
        raise Conflict("A session in a terminal takes only text from here, not images.")
    if message.text.lstrip().startswith("!"):
        raise Conflict("A terminal would run a message that starts with ! as a shell command.")
