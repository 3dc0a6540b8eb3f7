"""Chores that every web process does now and then. Each is safe to do twice at once."""

import asyncio
import logging
from itertools import count

from channels.db import database_sync_to_async
from django.contrib.sessions.backends.db import SessionStore
from django.db import Error, connection
from django.utils import timezone

from team_app.models import Secret
from team_app.server import actions, events, machines, throttle

logger = logging.getLogger(__name__)

_ROUND_SECONDS = 3
_ROUNDS_BETWEEN_PRUNINGS = 100


async def keep_up() -> None:
    for number in count():
        try:
            prunes = number % _ROUNDS_BETWEEN_PRUNINGS == 0
            await database_sync_to_async(_round, thread_sensitive=False)(prunes)
        except Error as error:
            logger.warning("The database cannot be used: %s", str(error).partition("\n")[0])
        await asyncio.sleep(_ROUND_SECONDS)


def _round(prunes: bool) -> None:
    pool = connection.pool  # type: ignore[attr-defined]
    if pool.pop_stats().get("connections_lost"):
        pool.check()  # PostgreSQL has restarted, and requests would find the rest one by one
    machines.expire_silent()
    actions.expire()
    if prunes:
        events.prune()
        throttle.prune()
        Secret.objects.filter(expires_at__lt=timezone.now()).delete()
        SessionStore.clear_expired()
