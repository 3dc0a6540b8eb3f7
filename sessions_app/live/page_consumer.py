"""The pages' websocket. It sends rendered HTML, one update at a time.

An update is a line of JSON, split over as many messages as it needs. The next is made only when
the page has acknowledged the last, so a stalled page costs one update's memory and misses nothing.
The page also says when it is "hidden" and "shown".
"""

import asyncio
import json
import logging
import time

from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import DatabaseError
from django.http import QueryDict, parse_cookie
from django.utils import timezone

from sessions_app import backend
from sessions_app.core import hub
from sessions_app.core.entries import Json
from sessions_app.core.errors import UserError
from sessions_app.live.feeds import Feed, Scope, feed_for
from sessions_app.live.frames import Frame, reader_for
from sessions_app.live.schedule import Schedule
from sessions_app.live.threads import in_thread
from sessions_app.render.time_zone import browser_time_zone

MAX_MESSAGE_BYTES = 512 * 1024  # Daphne closes a socket that is sent more than 1 MiB
_REST_FACTOR = 3  # times the work of an update, so that no page takes over the processor
_MAX_REST = 2.0

logger = logging.getLogger(__name__)


class PageConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    _sender: asyncio.Task[None] | None = None

    async def dispatch(self, message: Json) -> None:
        """Channels would first close old connections in a thread, at every acknowledgement."""
        await getattr(self, get_handler_name(message))(message)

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
        frames = reader_for(self.scope["member_id"] if backend.team else None)
        self._schedule = Schedule(feed, frames)
        self._sender = asyncio.create_task(self._follow(feed))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if text_data == "hidden":
            self._schedule.hide()
        elif text_data == "shown":
            self._schedule.show()
        else:
            self._acknowledged.set()

    async def disconnect(self, code: int) -> None:
        if self._sender:
            self._sender.cancel()

    async def _follow(self, feed: Feed) -> None:
        try:
            with hub.subscribe(self._schedule.subscription):
                await self._send_update(feed, *await self._schedule.first())
                while True:
                    await self._send_update(feed, *await self._schedule.next())
        except DatabaseError:
            pass  # the cache is being built again
        except Exception:
            logger.exception("A page's update failed")
        # The page says that it is out of date, and asks again from its own cursor.
        await self.close(code=4500)

    async def _send_update(self, feed: Feed, scope: Scope, frame: Frame) -> None:
        update, work = await in_thread(lambda: self._make_update(feed, scope, frame))
        if update:
            line = json.dumps(update) + "\n"
            self._acknowledged.clear()
            for start in range(0, len(line), MAX_MESSAGE_BYTES):
                await self.send(line[start : start + MAX_MESSAGE_BYTES])
            await self._acknowledged.wait()
        if scope & ~Scope.TIMELINE:
            await asyncio.sleep(min(max(feed.pause, work * _REST_FACTOR), _MAX_REST))

    def _make_update(self, feed: Feed, scope: Scope, frame: Frame) -> tuple[Json, float]:
        started = time.thread_time()
        with timezone.override(self._zone):
            return feed.update(scope, frame), time.thread_time() - started
