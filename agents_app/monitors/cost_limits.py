"""Pause a driven tree at its `max_cost_usd`. It needs the index, so the runtime cannot."""

import asyncio
from contextlib import suppress
from functools import partial

from agents_app.actions import index_client
from agents_app.config import last_valid_config
from agents_app.runtime.runner import Runner
from agents_app.runtime.supervisor import supervisor
from sessions_app.core import hub
from sessions_app.core.errors import UserError
from sessions_app.core.status import Status
from sessions_app.journal.state import JournalState
from sessions_app.queries import session_with_id, subtree

_PAUSE_SECONDS = 0.2  # between looks, since every new entry is a change


def cost_limit(state: JournalState) -> float | None:
    default = None if state.opened.parent_id else last_valid_config().limits.max_cost_usd
    return state.settings.max_cost_usd or default


async def enforce() -> None:
    with hub.subscribe() as subscription:
        while True:
            await subscription.changes()
            active = [each for each in supervisor.open if each.state.phase.status is Status.ACTIVE]
            # An ancestor's limit holds even if that session has ended or is paused.
            tops = {top for each in active for top in (each, *each.ancestors)}
            for top in sorted(tops, key=lambda runner: runner.state.opened.depth):
                with suppress(UserError):  # the index is being rebuilt, which ends in a change
                    await _check(top)
            await asyncio.sleep(_PAUSE_SECONDS)


async def _check(top: Runner) -> None:
    if limit := cost_limit(top.state):
        spent = await index_client.read(partial(_cost_of_tree, top.id))
        if spent >= top.state.spent_at_cost_limit + limit:
            await top.pause_at_cost_limit(spent, limit)


def _cost_of_tree(session_id: str) -> float:
    session = session_with_id(session_id)
    return sum(each.cost_usd or 0 for each in subtree(session)) if session else 0
