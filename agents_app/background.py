"""Background tasks that outlive the request that started them."""

import asyncio
import contextvars
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from sessions_app.core.errors import UserError

T = TypeVar("T")

logger = logging.getLogger(__name__)
_tasks: set[asyncio.Task[Any]] = set()


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task without the request's context, keep a reference to it, and log its failure."""
    task = asyncio.create_task(work, context=contextvars.Context())
    _tasks.add(task)
    task.add_done_callback(_on_done)
    return task


def _on_done(task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    error = None if task.cancelled() else task.exception()
    if error and not isinstance(error, UserError):
        logger.error("Background work failed", exc_info=error)


async def run_shielded(work: Coroutine[Any, Any, T]) -> T:
    """Run to completion even if the caller is cancelled, as when a client disconnects."""
    return await asyncio.shield(spawn(work))


async def stop(task: asyncio.Task[Any] | None) -> None:
    """Cancel a task until it ends. Before Python 3.12, `wait_for` can swallow a cancellation."""
    while task and task is not asyncio.current_task() and not task.done():
        task.cancel()
        await asyncio.wait([task], timeout=2)
