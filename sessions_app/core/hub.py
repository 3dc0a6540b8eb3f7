"""Notify websocket consumers that the index has changed. They read the changes from SQLite.

Channels' in-memory layer drops messages when full and is not thread-safe. A subscription here
merges notifications, so a slow consumer loses nothing and blocks nobody.
"""

import asyncio
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress


class Subscription:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._changed: set[str] | None = None
        self._pending = asyncio.Event()
        self.streams: Container[str] = ()  # the sessions whose streamed text wakes it too

    def wake(self) -> None:
        self._pending.set()

    def add(self, session_ids: frozenset[str]) -> None:
        self._changed = (self._changed or set()) | session_ids
        self._pending.set()

    async def changes(self) -> set[str] | None:
        """Wait, then return the ids of the sessions that a commit changed, and of their roots.

        None means that there was no commit, only more streamed text.
        """
        await self._pending.wait()
        self._pending.clear()
        changed, self._changed = self._changed, None
        return changed


_subscriptions: set[Subscription] = set()


@contextmanager
def subscribe(subscription: Subscription | None = None) -> Iterator[Subscription]:
    subscription = subscription or Subscription()
    _subscriptions.add(subscription)
    try:
        yield subscription
    finally:
        _subscriptions.discard(subscription)


def publish_streamed(session_id: str) -> None:
    """An agent has streamed text, which pages read from memory. Call this on the event loop."""
    for subscription in _subscriptions:
        if session_id in subscription.streams:
            subscription.wake()


def publish(session_ids: Iterable[str]) -> None:
    """Call from any thread, after the commit. No ids means that only the progress moved."""
    changed = frozenset(session_ids)
    for loop in {subscription.loop for subscription in list(_subscriptions)}:
        with suppress(RuntimeError):  # it has closed
            loop.call_soon_threadsafe(_deliver, changed)


def _deliver(changed: frozenset[str]) -> None:
    loop = asyncio.get_running_loop()
    for subscription in list(_subscriptions):
        if subscription.loop is loop:
            subscription.add(changed)
