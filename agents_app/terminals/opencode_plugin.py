"""The server's end of the connection that opencode_plugin.js keeps open."""

import asyncio
import json
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from agents_app.acp import opencode_server
from agents_app.acp.requests import tool_question
from agents_app.profiles.registry import BUILT_IN
from agents_app.runtime.requests import Decision
from agents_app.terminals.calls import Calls
from agents_app.terminals.registry import terminals
from agents_app.terminals.service_channel import ServiceChannel
from agents_app.terminals.session import TerminalSession
from sessions_app.core import paths, unix_sockets
from sessions_app.core.entries import Json
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.core.status import Activity
from sessions_app.journal.schema import Option, UserRequest

GREETING = b"opencode plugin 1\n"
_PROFILE = next(profile for profile in BUILT_IN if profile.terminal.plugin_file)
_ANSWER, _SKIP = Option("answer", "allow_once", "Answer"), Option("skip", "reject_once", "Skip")


def source() -> str:
    text = Path(__file__).with_suffix(".js").read_text()
    return text.replace('"__FOLDER__"', json.dumps(str(paths.terminals())))


class _SessionReport(Struct):
    id: str
    busy: bool
    is_subagent: bool
    mode: str
    requests: dict[str, Json]  # by OpenCode's id


class _Channel(ServiceChannel):
    def __init__(self, terminal: TerminalSession, calls: Calls) -> None:
        super().__init__(terminal)
        self._calls = calls
        self.request_ids: dict[str, str] = {}  # ours by OpenCode's

    async def interrupt(self) -> None:
        await self._calls.call("abort", id=self.terminal.native_id)

    async def start_turn(self, text: str) -> None:
        await self._calls.call("prompt", id=self.terminal.native_id, text=text)

    def show_requests(self, requests: dict[str, Json]) -> None:
        for answered in self.request_ids.keys() - requests.keys():
            self.terminal.withdraw(self.request_ids.pop(answered))
        for their_id, asked in requests.items():
            if their_id not in self.request_ids:
                self._ask(their_id, asked)

    def _ask(self, their_id: str, asked: Json) -> None:
        is_question = "questions" in asked
        request = _question(asked) if is_question else opencode_server.permission_request(asked)

        async def deliver(decision: Decision) -> None:
            if not is_question:
                await self._calls.call("permission", id=their_id, reply=decision.option_id)
                return
            chosen = [decision.answers.get(each.name, []) for each in request.questions]
            answers = [each if isinstance(each, list) else [each] for each in chosen]
            is_skipped = decision.option_id == _SKIP.id
            await self._calls.call("question", id=their_id, answers=None if is_skipped else answers)

        self.request_ids[their_id] = request.id
        self.terminal.ask(request, deliver)


def _question(asked: Json) -> UserRequest:
    questions = [tool_question(number, each) for number, each in enumerate(asked["questions"])]
    return UserRequest(
        id=secrets.token_hex(6),
        kind="question",
        title=questions[0].description[:300],
        options=[_ANSWER, _SKIP],
        questions=questions,
    )


class PluginConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._pid = unix_sockets.peer_pid(writer.get_extra_info("socket"))
        self._calls = Calls(_PROFILE.label, self._send)
        self._channels: dict[str, _Channel] = {}

    async def serve(self) -> None:
        try:
            async for line in self._reader:
                with suppress(msgspec.ValidationError, *SHAPE_ERRORS):
                    self._take(json.loads(line))
        finally:
            for native_id in list(self._channels):
                self._drop(native_id)

    async def _send(self, message: Json) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")
        await self._writer.drain()

    def _take(self, message: Json) -> None:
        if "session" not in message:
            self._calls.take_reply(message)
            return
        report = msgspec.convert(message["session"], _SessionReport)
        if report.is_subagent and not (report.busy or report.requests):
            self._drop(report.id)
        elif channel := self._channels.get(report.id) or self._open(report):
            terminal = channel.terminal
            terminal.activity = Activity.WORKING if report.busy else Activity.IDLE
            terminal.permission_mode = report.mode
            channel.show_requests(report.requests)
            terminal.publish()

    def _open(self, report: _SessionReport) -> _Channel | None:
        terminal = terminals.describe(_PROFILE, report.id, self._pid)
        if terminal is None:
            return None
        # The terminal shows one session at a time, so the user has left the idle ones.
        for native_id, other in list(self._channels.items()):
            if other.terminal.activity is Activity.IDLE and not report.is_subagent:
                self._drop(native_id)
        terminal.exclusive &= not report.is_subagent
        channel = self._channels[report.id] = _Channel(terminal, self._calls)
        terminal.service = channel
        terminals.add(terminal)
        return channel

    def _drop(self, native_id: str) -> None:
        if channel := self._channels.pop(native_id, None):
            terminals.remove(channel.terminal)
