"""Tell this process's websockets what any web process has committed.

Redis only says that there is more; what it is comes from the event log. So a lost message, or a
Redis that is down, delays pages until the next poll and loses nothing.
"""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from channels.db import database_sync_to_async
from channels.layers import channel_layers
from django.db import Error

from sessions_app.core import hub
from team_app.server import events

logger = logging.getLogger(__name__)

LAYER = "team"  # not "default", which would make every consumer depend on Redis
_GROUP = "events"
_POLL_SECONDS = 2
_HEARTBEAT_SECONDS = 2
_REDIS_SILENCE_SECONDS = 3 * _HEARTBEAT_SECONDS
_GATHER_SECONDS = 0.02


class WakeUp:
    def __init__(self) -> None:
        self._has_news, self._has_committed = asyncio.Event(), asyncio.Event()
        self.hears_redis = False

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def on_commit(**_: object) -> None:
            loop.call_soon_threadsafe(self._has_news.set)
            loop.call_soon_threadsafe(self._has_committed.set)

        events.committed.connect(on_commit)
        await asyncio.gather(self._follow_log(), self._stay_on_redis())

    async def _follow_log(self) -> None:
        thread = ThreadPoolExecutor(1, "events")
        read = database_sync_to_async(events.topics_after, thread_sensitive=False, executor=thread)
        cursor = None
        while True:
            self._has_news.clear()
            with suppress(Error):
                cursor, topics = await read(cursor)
                if topics:
                    hub.publish(topics)
            await asyncio.sleep(_GATHER_SECONDS)
            await _wait(self._has_news, _POLL_SECONDS)

    async def _stay_on_redis(self) -> None:
        while True:
            layer = channel_layers.make_backend(LAYER)
            try:
                async with asyncio.TaskGroup() as group:
                    async with asyncio.timeout(_REDIS_SILENCE_SECONDS):
                        channel = await layer.new_channel()
                        await layer.group_add(_GROUP, channel)
                    group.create_task(self._listen(layer, channel))
                    group.create_task(self._announce(layer))
            except Exception:
                if self.hears_redis:
                    logger.warning("Redis is away. Until it is back, pages follow a poll.")
                self.hears_redis = False
            with suppress(Exception):
                await asyncio.wait_for(layer.flush(), _HEARTBEAT_SECONDS)
            await asyncio.sleep(0.5)

    async def _listen(self, layer: Any, channel: str) -> None:
        while True:
            async with asyncio.timeout(_REDIS_SILENCE_SECONDS):
                message = await layer.receive(channel)
            self.hears_redis = True
            if message["type"] == "news":
                self._has_news.set()

    async def _announce(self, layer: Any) -> None:
        """The heartbeat shows whether this process's own subscription still works."""
        while True:
            kind = "news" if self._has_committed.is_set() else "heartbeat"
            self._has_committed.clear()
            await layer.group_send(_GROUP, {"type": kind})
            await _wait(self._has_committed, _HEARTBEAT_SECONDS)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


wake_up = WakeUp()
