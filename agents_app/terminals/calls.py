"""Calls to a daemon or a plugin, matched with their replies."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count

from sessions_app.core.entries import Json
from sessions_app.core.errors import Conflict

_REPLY_SECONDS = 10


class Calls:
    def __init__(self, peer: str, send: Callable[[Json], Awaitable[None]]) -> None:
        self._peer, self._send = peer, send
        self._ids = count(1)
        self._waiting: dict[object, asyncio.Future[Json]] = {}

    async def call(self, method: str, **params: object) -> Json:
        call_id = next(self._ids)
        self._waiting[call_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(_REPLY_SECONDS):
                await self._send({"id": call_id, "method": method, "params": params})
                reply = await self._waiting[call_id]
        except (TimeoutError, OSError):
            raise Conflict(f"{self._peer} did not answer. Check its terminal.") from None
        finally:
            del self._waiting[call_id]
        if error := reply.get("error"):
            raise Conflict(f"{self._peer} refused: {error.get('message')}")
        return reply.get("result") or {}

    def take_reply(self, reply: Json) -> None:
        if (waiting := self._waiting.get(reply["id"])) and not waiting.done():
            waiting.set_result(reply)


async def wait_until(condition: Callable[[], object], seconds: float = 5) -> bool:
    deadline = asyncio.get_running_loop().time() + seconds
    while not condition():
        if asyncio.get_running_loop().time() > deadline:
            return False
        await asyncio.sleep(0.05)
    return True
