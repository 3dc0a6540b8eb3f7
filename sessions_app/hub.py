"""Tells websocket consumers that the index has more. What it has, they read from SQLite.

Channels' in-memory layer drops messages when full and is not thread-safe; a subscription
here merges notices, so a slow consumer loses nothing and holds nobody up.
"""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress


class Subscription:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._changed: set[str] = set()
        self._pending = asyncio.Event()

    def add(self, session_ids: frozenset[str]) -> None:
        self._changed |= session_ids
        self._pending.set()

    async def changes(self) -> set[str]:
        """Wait for a commit; return the ids of the sessions changed, and of their roots."""
        await self._pending.wait()
        self._pending.clear()
        changed, self._changed = self._changed, set()
        return changed


_subscriptions: set[Subscription] = set()


@contextmanager
def subscribe() -> Iterator[Subscription]:
    subscription = Subscription()
    _subscriptions.add(subscription)
    try:
        yield subscription
    finally:
        _subscriptions.discard(subscription)


def publish(session_ids: Iterable[str]) -> None:
    """Call from any thread, after the commit. No ids means that only the progress moved."""
    changed = frozenset(session_ids)
    for subscription in list(_subscriptions):
        with suppress(RuntimeError):  # its loop has closed
            subscription.loop.call_soon_threadsafe(subscription.add, changed)
