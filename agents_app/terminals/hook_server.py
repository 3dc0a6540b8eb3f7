"""Hears the agents' hooks on a Unix socket in Sessionyard's private folder.

Whoever can reach the socket can report an event and wait for its answer, and nothing more, so a
hook holds no token.
"""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

import msgspec

from agents_app.profiles.registry import BUILT_IN
from agents_app.terminals import hook, hook_requests, opencode_plugin
from agents_app.terminals.hook_connection import WaitingHook, WakeChannel
from agents_app.terminals.hook_events import Change, HookMessage
from agents_app.terminals.registry import terminals
from agents_app.terminals.session import TerminalSession
from sessions_app.core import paths, processes, unix_sockets
from sessions_app.core.records import SHAPE_ERRORS

logger = logging.getLogger(__name__)
MAX_EVENT_BYTES = 16 * 2**20
_READ_SECONDS = 5
_PROFILES = {profile.name: profile for profile in BUILT_IN}
_decode = msgspec.json.Decoder(HookMessage).decode


async def start() -> asyncio.Server | None:
    """Listen, and take up what the hooks of running sessions reported while no server ran."""
    folder = paths.terminals()
    try:
        (folder / hook.EVENTS).mkdir(parents=True, exist_ok=True)
        listener = unix_sockets.bind(folder / hook.SOCKET)
    except OSError as error:
        logger.warning("Agents' hooks cannot reach this server: %s", error)
        return None
    for path in (folder / hook.EVENTS).glob("*.jsonl"):
        with suppress(OSError):
            _replay(path)
    return await asyncio.start_unix_server(_serve, sock=listener, limit=MAX_EVENT_BYTES)


def _replay(path: Path) -> None:
    applied = False
    for line in path.read_bytes().splitlines():
        with suppress(*SHAPE_ERRORS):
            applied = apply(_decode(line), None)
    if not applied:
        path.unlink()


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    waiting = WaitingHook(reader, writer)
    with suppress(TimeoutError, ConnectionError, *SHAPE_ERRORS):
        line = await asyncio.wait_for(reader.readline(), _READ_SECONDS)
        if line == opencode_plugin.GREETING:
            await opencode_plugin.PluginConnection(reader, writer).serve()
        else:
            message = _decode(line)
            apply(message, waiting if message.waits else None)
    if not waiting.is_accepted:
        waiting.release()


def apply(message: HookMessage, waiting: WaitingHook | None) -> bool:
    """Update the session that an event concerns. Return whether its process still runs."""
    event, profile = message.event, _PROFILES[message.agent]
    is_same_process = processes.start_time(message.pid, written=message.time) is not None
    terminal = is_same_process and terminals.describe(profile, event.session_id, message.pid)
    if not terminal:
        return False
    if event.change is Change.ENDED:
        terminals.remove(terminal)
        return True
    terminals.add(terminal)
    terminal.permission_mode = event.permission_mode or terminal.permission_mode
    match event.change:
        case Change.STARTED:
            # After /clear or /resume, the process has left its earlier session.
            for each in terminals.in_process(message.pid):
                if each is not terminal:
                    terminals.remove(each)
        case Change.ASKED if not terminal.is_headless:
            hook_requests.open_request(terminal, message, waiting)
        case Change.CALL_DECIDED:
            hook_requests.close_request(terminal, event.request())
        case Change.TURN_CHANGED if not event.agent_id:
            _on_turn_change(terminal, waiting)
    return True


def _on_turn_change(terminal: TerminalSession, waiting: WaitingHook | None) -> None:
    # A background subagent's request outlasts the turn, and its own hook tells when it is over.
    if not any(each.waits for each in terminal.profile.terminal.hooks):
        terminal.withdraw_all()
    if isinstance(terminal.service, WakeChannel):
        terminal.service.release()
    # Pasted text becomes a real prompt, so keys are better wherever they can be sent.
    if waiting and not (terminal.keys or terminal.is_headless):
        channel = terminal.service = WakeChannel()
        channel.hook = waiting
        waiting.accept(on_exit=terminal.publish)
        terminal.publish()
