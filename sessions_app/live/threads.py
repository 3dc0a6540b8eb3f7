"""The threads that make pages' updates.

They are few, since more would only compete for the GIL, and they keep their connections, since
opening the index costs as much as a small update.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from channels.db import database_sync_to_async
from django.db import connection

from sessions_app import backend
from sessions_app.core import paths

T = TypeVar("T")

_threads = ThreadPoolExecutor(2, "page-updates")  # one long update does not hold up the rest
_opened = threading.local()


async def in_thread(read: Callable[[], T]) -> T:
    if backend.team:  # its threads wait for PostgreSQL, and it has a pool of connections
        result: T = await database_sync_to_async(read, thread_sensitive=False)()
        return result
    return await asyncio.get_running_loop().run_in_executor(_threads, _from_current_index, read)


def _from_current_index(read: Callable[[], T]) -> T:
    """A rebuilt index is a new file, and a kept connection would go on reading the old one."""
    inode = None
    with suppress(OSError):
        inode = paths.database().stat().st_ino
    if connection.errors_occurred or inode != getattr(_opened, "inode", None):
        connection.close()
        _opened.inode = inode
    return read()
