"""The machine's one outbound websocket. While the server is away, it only tries again."""

import asyncio
import logging
import random
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from django.db import DatabaseError, connection
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from agents_app import background
from sessions_app.core import hub
from sessions_app.core.errors import UserError
from sessions_app.indexing.service import indexer
from team_app import protocol
from team_app.machine import control, membership
from team_app.machine.membership import LinkState, Membership
from team_app.machine.outbox import Refused
from team_app.machine.sender import Sender
from team_app.protocol import Answer, Command, Ping, Request

logger = logging.getLogger(__name__)

_FIRST_RETRY, _LAST_RETRY = 0.25, 5.0
_PATIENCE_SECONDS = 120  # for an answer, since the server may be storing many first uploads
_REPORT_SECONDS = 1
_CATCH_UP_SECONDS = 3
_STATUS_PROBLEMS: dict[int, str] = {
    HTTPStatus.FORBIDDEN: "The server refuses this machine. Its credential may have been revoked."
}


async def keep_link(member: Membership) -> None:
    delay, reported = _FIRST_RETRY, None

    def report(state: LinkState) -> None:
        nonlocal reported
        if state != reported:
            membership.save_state(reported := state)

    report(LinkState())
    while True:
        began = time.monotonic()
        try:
            async with _connect(member) as socket:
                await _Link(member, socket, report).run()
        except InvalidStatus as error:
            code = error.response.status_code
            problem = _STATUS_PROBLEMS.get(code, f"The server answered with status {code}.")
        except (OSError, WebSocketException) as error:
            problem = f"The server cannot be reached: {error or 'it does not answer'}"
        except (UserError, DatabaseError, Refused) as error:
            problem = str(error)
        except Exception as error:
            problem = f"Internal error: {error!r}"
            if not reported or reported.problem != problem:
                logger.exception("The link to the team server failed")
        report(LinkState(problem=problem))
        has_held = time.monotonic() - began > _LAST_RETRY
        delay = _FIRST_RETRY if has_held else min(1.5 * delay, _LAST_RETRY)
        await asyncio.sleep(delay * random.uniform(0.5, 1))  # so that machines return one by one


def _connect(member: Membership) -> connect:
    address = f"ws{member.url.removeprefix('http')}{protocol.LINK_PATH}?version={protocol.VERSION}"
    return connect(
        address,
        additional_headers={"Authorization": f"Bearer {member.credential}"},
        compression=None,
        max_size=protocol.MAX_ANSWER_BYTES,
        ping_timeout=protocol.SILENCE_SECONDS,
        close_timeout=1,
        proxy=True if member.url.startswith("https:") else None,
    )


class _Link:
    def __init__(
        self, member: Membership, socket: ClientConnection, report: Callable[[LinkState], None]
    ) -> None:
        self._member, self._socket, self._report = member, socket, report
        self._loop = asyncio.get_running_loop()
        self._unanswered: deque[Future[Answer]] = deque()
        self._outgoing: asyncio.Queue[bytes] = asyncio.Queue()
        self._is_open = True
        # Reading and masking stay off the event loop, in the thread that owns their connection.
        self._thread = ThreadPoolExecutor(1, "team")
        self._sender = Sender(member, self._post, self._check)
        self._changed: set[str] = set()
        self._has_work, self._has_sent = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        """Raises what ended the link."""
        parts = (self._receive, self._transmit, self._watch_index, self._send_changes, self._ping)
        tasks = [asyncio.create_task(part()) for part in parts]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            next(task for task in tasks if task.done()).result()
        finally:
            self._is_open = False
            while self._unanswered:
                self._unanswered.pop().set_exception(ConnectionError("the link has closed"))
            for task in tasks:
                task.cancel()
            self._thread.submit(lambda: connection.close())
            self._thread.shutdown(wait=False)
            await asyncio.gather(*tasks, return_exceptions=True)

    def _check(self) -> None:
        if not self._is_open:
            raise ConnectionError("the link has closed")

    def _post(self, request: Request) -> Future[Answer]:
        """Call from any thread."""
        self._check()
        answer: Future[Answer] = Future()
        answer.set_running_or_notify_cancel()
        self._loop.call_soon_threadsafe(self._enqueue, protocol.encode(request), answer)
        return answer

    def _enqueue(self, frame: bytes, answer: Future[Answer]) -> None:
        if self._is_open:
            self._unanswered.append(answer)
            self._outgoing.put_nowait(frame)
        else:
            answer.set_exception(ConnectionError("the link has closed"))

    async def _transmit(self) -> None:
        with suppress(WebSocketException):  # the receiver gets the server's reason, if it gave one
            while True:
                await self._socket.send(await self._outgoing.get())
        await asyncio.Event().wait()

    async def _receive(self) -> None:
        while True:
            frame = await self._socket.recv()
            if isinstance(frame, str):
                raise UserError(frame[: protocol.MAX_LINE])
            message = protocol.decode_answer(frame)
            if isinstance(message, Command):
                background.spawn(self._obey(message))
            else:
                self._unanswered.popleft().set_result(message)

    async def _ping(self) -> None:
        while True:
            await asyncio.sleep(protocol.PING_SECONDS)
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await asyncio.wrap_future(self._post(Ping()))

    async def _obey(self, command: Command) -> None:
        outcome = await control.carry_out(self._member, command)
        # The session's new state goes first, so that the caller is answered with it.
        self._changed.add(command.session_id)
        self._has_work.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                for _ in range(2):  # a round that is under way may not have seen the change
                    self._has_sent.clear()
                    self._has_work.set()
                    await self._has_sent.wait()
        with suppress(ConnectionError):
            self._post(outcome)

    async def _watch_index(self) -> None:
        with hub.subscribe() as subscription:
            while True:
                self._changed |= await subscription.changes() or set()
                self._has_work.set()

    async def _send_changes(self) -> None:
        while True:
            try:
                await self._send_until_stale()
            except Refused as refusal:
                if not refusal.is_stale:
                    raise
                await asyncio.sleep(_FIRST_RETRY)

    async def _send_until_stale(self) -> None:
        sender, reported_at = self._sender, 0.0
        await self._in_thread(sender.greet)
        self._report(LinkState(connected=True))
        await _index_is_read()
        await self._in_thread(sender.compare)
        while True:
            self._has_work.clear()
            await _index_is_read()
            if changed := self._changed:
                self._changed = set()
                await self._in_thread(sender.notice, changed)
            if sender.waiting:
                await self._in_thread(sender.send_next)
            self._has_sent.set()
            if not sender.waiting or time.monotonic() > reported_at + _REPORT_SECONDS:
                reported_at, refused = time.monotonic(), dict(sender.refused)
                self._report(LinkState(connected=True, waiting=sender.waiting, refused=refused))
            if not sender.waiting:
                await self._has_work.wait()

    async def _in_thread(self, work: Callable[..., None], *arguments: Any) -> None:
        await asyncio.wrap_future(self._thread.submit(work, *arguments))


async def _index_is_read() -> None:
    """A half-read session would replace a whole one, and its later secrets would be unknown."""
    while (progress := indexer.progress()).busy or progress.error:
        await asyncio.sleep(0.02)
