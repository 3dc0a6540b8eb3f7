"""Notice a join or a leave. Every local server runs this, so it loads the rest only on a join."""

import asyncio
from contextlib import suppress
from pathlib import Path

from agents_app import background
from sessions_app.indexing.scan.watcher import Watcher
from team_app.machine import membership

_POLL_SECONDS = 1  # without file events

Signature = tuple[int, int] | None


async def follow_membership() -> None:
    """Keep a link for as long as the machine is a member."""
    seen, link = None, None
    try:
        while True:
            if (signature := _signature()) != seen:
                await background.stop(link)
                seen, link = signature, background.spawn(_keep_link()) if signature else None
            await _wait_for_change(seen)
    finally:
        await background.stop(link)


async def _wait_for_change(seen: Signature) -> None:
    """Of the file, or of the folder to watch: its own is made only by the first join."""
    loop, has_news, folder = asyncio.get_running_loop(), asyncio.Event(), _nearest_folder()

    def on_news(*_: object) -> None:
        loop.call_soon_threadsafe(has_news.set)

    watcher = Watcher([(folder[0], False)], on_changes=on_news, on_gap=on_news)
    try:
        while _signature() == seen and _nearest_folder() == folder:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS if watcher.failure else None):
                    await has_news.wait()
            has_news.clear()
    finally:
        await asyncio.to_thread(watcher.stop)


def _nearest_folder() -> tuple[Path, int]:
    """With its inode, since a folder that is made again needs a new watch."""
    for folder in membership.file().parents:
        with suppress(OSError):
            return folder, folder.stat().st_ino
    return folder, 0


def _signature() -> Signature:
    try:
        found = membership.file().stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns


async def _keep_link() -> None:
    from team_app.machine.link import keep_link

    if member := membership.load():
        await keep_link(member)
