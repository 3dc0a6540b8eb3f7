"""The requests that hooks report: answering them, and noticing an answer in the terminal."""

import asyncio
from contextlib import suppress

from agents_app.background import spawn
from agents_app.runtime.requests import Decision
from agents_app.terminals.hook_connection import WaitingHook
from agents_app.terminals.hook_events import ALLOW, HookMessage, is_same_call
from agents_app.terminals.keys import request_shown
from agents_app.terminals.registry import terminals
from agents_app.terminals.session import TerminalSession
from sessions_app.core.errors import UserError
from sessions_app.core.status import Activity
from sessions_app.journal.schema import UserRequest

_POLL_SECONDS = 0.5
_INDEX_POLL_SECONDS = 1
_APPEARS_WITHIN_SECONDS = 5  # a hook reports a request before its dialog is drawn


def open_request(terminal: TerminalSession, message: HookMessage, hook: WaitingHook | None) -> None:
    request, keys = message.event.request(), terminal.keys
    close_request(terminal, request)  # it is asked again, so the earlier one was answered

    async def through_hook(decision: Decision) -> None:
        assert hook
        await hook.answer(stdout=message.event.reply(decision))

    async def through_keys(decision: Decision) -> None:
        assert keys
        async with terminal.lock:
            await keys.answer(request, lambda: terminal.pending, decision.option_id == ALLOW.id)

    # While a hook waits for a subagent's request, the terminal would not show its own dialog.
    if hook and not message.event.agent_id:
        terminal.ask(request, through_hook, on_close=hook.release)
        hook.accept(on_exit=lambda: terminal.withdraw(request.id))
    else:
        terminal.ask(request, through_keys if keys and request.kind == "permission" else None)
    spawn(_watch(terminal, request, asked_at=int(message.time * 1000)))


def close_request(terminal: TerminalSession, decided: UserRequest) -> None:
    for request in terminal.pending:
        if is_same_call(request, decided):
            terminal.withdraw(request.id)


async def _watch(terminal: TerminalSession, request: UserRequest, asked_at: int) -> None:
    """Withdraw the request once it is answered in the terminal, which no hook reports at once."""
    loop = asyncio.get_running_loop()
    deadline, was_waiting = loop.time() + _APPEARS_WITHIN_SECONDS, False
    while any(each is request for each in terminal.pending):
        waits = await _is_waiting(terminal, request) if terminal.is_alive else False
        was_waiting |= bool(waits)
        if (waits is False and (was_waiting or loop.time() > deadline)) or (
            waits is None and await terminals.has_turn_stopped(terminal.store_id, asked_at)
        ):
            terminal.withdraw(request.id)
        await asyncio.sleep(_POLL_SECONDS if waits is not None else _INDEX_POLL_SECONDS)


async def _is_waiting(terminal: TerminalSession, request: UserRequest) -> bool | None:
    """By its pid file, else by its screen. None if neither tells."""
    if activity := await terminal.stated_activity():
        return activity == Activity.NEEDS_YOU
    if keys := terminal.keys:
        with suppress(UserError):
            if dialog := await keys.dialog():
                # Dialogs come in order, so a later request's means that this one is over.
                pending = terminal.pending
                shown = request_shown(dialog, pending)
                return not (shown and request in pending[: pending.index(shown)])
            if await keys.shows_input_box():
                return False
    return None
