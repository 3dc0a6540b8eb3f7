"""The pages' websocket. It sends rendered HTML, one update at a time.

An update is a line of JSON, split over as many messages as it needs. The next is made only when
the page has acknowledged the last, so a stalled page costs one update's memory and misses nothing.
"""

import asyncio
import json
import logging
import time
from contextlib import suppress

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import DatabaseError
from django.http import QueryDict, parse_cookie
from django.utils import timezone

from sessions_app.core import hub
from sessions_app.core.entries import Json
from sessions_app.core.errors import UserError
from sessions_app.live.feeds import Feed, Scope, feed_for
from sessions_app.render.time_zone import browser_time_zone

MAX_MESSAGE_BYTES = 512 * 1024  # Daphne closes a socket that is sent more than 1 MiB
_FRAME_DELAY = 0.4  # seconds that news of other sessions may wait
_REST_FACTOR = 3  # times the work of an update, so that no page takes over the processor
_MAX_REST = 2.0

logger = logging.getLogger(__name__)


class PageConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    _sender: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        try:
            feed = feed_for(QueryDict(self.scope["query_string"]))
        except UserError:
            await self.close()
            return
        cookies = parse_cookie(dict(self.scope["headers"]).get(b"cookie", b"").decode("latin-1"))
        self._zone = browser_time_zone(cookies)
        self._acknowledged = asyncio.Event()
        await self.accept()
        self._sender = asyncio.create_task(self._follow(feed))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        self._acknowledged.set()

    async def disconnect(self, code: int) -> None:
        if self._sender:
            self._sender.cancel()

    async def _follow(self, feed: Feed) -> None:
        try:
            with hub.subscribe() as subscription:
                scope = Scope.PAGE
                while True:
                    await self._send_update(feed, scope)
                    subscription.streams = feed.streams
                    scope = await _next_change(subscription, feed)
        except DatabaseError:
            pass  # the cache is being built again
        except Exception:
            logger.exception("A page's update failed")
        # The page says that it is out of date, and asks again from its own cursor.
        await self.close(code=4500)

    async def _send_update(self, feed: Feed, scope: Scope) -> None:
        make = database_sync_to_async(self._make_update, thread_sensitive=False)
        update, work = await make(feed, scope)
        if update:
            line = json.dumps(update) + "\n"
            self._acknowledged.clear()
            for start in range(0, len(line), MAX_MESSAGE_BYTES):
                await self.send(line[start : start + MAX_MESSAGE_BYTES])
            await self._acknowledged.wait()
        if scope is not Scope.FRAME:
            await asyncio.sleep(min(max(feed.pause, work * _REST_FACTOR), _MAX_REST))

    def _make_update(self, feed: Feed, scope: Scope) -> tuple[Json, float]:
        started = time.thread_time()
        with timezone.override(self._zone):
            return feed.update(scope), time.thread_time() - started


async def _next_change(subscription: hub.Subscription, feed: Feed) -> Scope:
    """Wait for news, and return how much of the page it may have changed."""
    scope = Scope.FRAME
    with suppress(TimeoutError):
        async with asyncio.timeout(None) as delay:
            while (changed := await subscription.changes()) is not None:
                if feed.concerns(changed):
                    return Scope.PAGE
                if delay.when() is None:
                    delay.reschedule(asyncio.get_running_loop().time() + _FRAME_DELAY)
            scope = Scope.STREAMED_TEXT if delay.when() is None else Scope.PAGE
    return scope
