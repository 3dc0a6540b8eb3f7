"""Notice a join or a leave. Every local server runs this, so it loads the rest only on a join."""

import asyncio

from agents_app import background
from team_app.machine import membership

_LOOK_SECONDS = 1


async def follow_membership() -> None:
    """Keep a link for as long as the machine is a member. Until then it costs a stat a second."""
    seen, link = None, None
    try:
        while True:
            if (signature := _signature()) != seen:
                await background.stop(link)
                seen, link = signature, background.spawn(_keep_link()) if signature else None
            await asyncio.sleep(_LOOK_SECONDS)
    finally:
        await background.stop(link)


def _signature() -> tuple[int, int] | None:
    try:
        found = membership.file().stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns


async def _keep_link() -> None:
    from team_app.machine.link import keep_link

    if member := membership.load():
        await keep_link(member)
