"""The server's end of a machine's websocket."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs
from uuid import uuid4

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import DataError, Error

from sessions_app.core import hub
from sessions_app.core.errors import UserError
from team_app import protocol
from team_app.protocol import Ack, Answer, Ask, Batch, Hello, Outcome, Refusal
from team_app.server import actions, ingest, machines, people
from team_app.server.machines import LinkEnded

logger = logging.getLogger(__name__)

_MAX_UNANSWERED_BYTES = 2 * protocol.MAX_MESSAGE_BYTES
_MAX_UNANSWERED = 50
_SMALL_BYTES = 2**14
_NO_DATABASE = "The server cannot reach its database just now."
# Two lanes, so that first uploads delay neither an append nor, with few threads, the pages.
_SMALL, _LARGE = ThreadPoolExecutor(3, "append"), ThreadPoolExecutor(2, "upload")


class MachineConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._link, self._machine_id, self._has_greeted = uuid4(), 0, asyncio.Event()
        self._frames: asyncio.Queue[bytes] = asyncio.Queue()
        self._unanswered_bytes, self._has_ended = 0, False
        self._tasks: list[asyncio.Task[None]] = []

    async def connect(self) -> None:
        header = dict(self.scope["headers"]).get(b"authorization", b"").decode("latin-1")
        try:
            machine = await _run(_SMALL, machines.with_credential, people.bearer_token(header))
        except Error:
            await self.accept()
            return await self._end(_NO_DATABASE)
        if machine is None:
            await self.close()
            return None
        await self.accept()
        offered = parse_qs(self.scope["query_string"].decode("latin-1")).get("version", [""])[0]
        try:
            protocol.check_version(offered)
        except UserError as error:
            return await self._end(str(error))
        self._machine_id = machine.id
        parts = (self._answer_in_order, self._pass_commands_on)
        self._tasks = [asyncio.create_task(self._until_failure(part)) for part in parts]
        return None

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self._has_ended:
            return
        self._unanswered_bytes += len(bytes_data or b"")
        if (
            self._unanswered_bytes > _MAX_UNANSWERED_BYTES
            or self._frames.qsize() >= _MAX_UNANSWERED
        ):
            await self._end("This machine has sent too much without waiting for the answers.")
        else:
            self._frames.put_nowait(bytes_data or b"")

    async def disconnect(self, code: int) -> None:
        for task in self._tasks:
            task.cancel()
        if self._machine_id:
            with suppress(Error):  # its silence will then say so
                await _run(_SMALL, machines.go_offline, self._machine_id, self._link)

    async def _until_failure(self, part: Callable[[], Awaitable[None]]) -> None:
        try:
            await part()
        except LinkEnded as ended:
            await self._end(str(ended))
        except Error as error:
            logger.warning("A machine's link ended on a database error: %s", type(error).__name__)
            await self._end(_NO_DATABASE)
        except Exception:
            logger.exception("A machine's link failed")
            await self._end("Internal error. The server's log has the details.")

    async def _end(self, reason: str) -> None:
        if not self._has_ended:
            self._has_ended = True
            await self.send(reason)
            await self.close()

    async def _answer_in_order(self) -> None:
        while not self._has_ended:
            frame = await self._frames.get()
            answer = await _run(
                _SMALL if len(frame) < _SMALL_BYTES else _LARGE, self._answer, frame
            )
            self._unanswered_bytes -= len(frame)
            if isinstance(answer, protocol.Holdings):
                self._has_greeted.set()
            await self.send(bytes_data=protocol.encode(answer))

    def _answer(self, frame: bytes) -> Answer:
        machine_id, link = self._machine_id, self._link
        try:
            request = protocol.decode_request(frame)
            if isinstance(request, Batch):
                ingest.store(machine_id, link, request)
                return Ack()
            if isinstance(request, Hello):
                return machines.come_online(machine_id, link, request)
            machines.note_sign_of_life(machine_id, link)
            if isinstance(request, Ask):
                return ingest.inventory(machine_id, request.session_id)
            if isinstance(request, Outcome):
                actions.note_outcome(machine_id, request)
        except UserError as error:
            return Refusal(str(error), isinstance(error, ingest.Stale))
        except DataError as error:
            return Refusal(f"The message holds a value that cannot be stored: {str(error)[:100]}")
        return Ack()

    async def _pass_commands_on(self) -> None:
        """A revocation wakes this too, and ends the link."""
        await self._has_greeted.wait()
        with hub.subscribe() as subscription:
            while True:
                for each in await _run(_SMALL, actions.take_commands, self._machine_id, self._link):
                    await self.send(bytes_data=protocol.encode(each))
                while machines.topic(self._machine_id) not in (await subscription.changes() or ()):
                    pass


async def _run(lane: ThreadPoolExecutor, work: Callable[..., Any], *arguments: object) -> Any:
    return await database_sync_to_async(work, thread_sensitive=False, executor=lane)(*arguments)
