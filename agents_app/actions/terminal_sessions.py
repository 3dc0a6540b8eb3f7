"""From an indexed session to the terminal that it runs in."""

import asyncio
from contextlib import suppress

import psutil

from agents_app.actions import end_program, index_client
from agents_app.profiles.registry import BUILT_IN
from agents_app.runtime.supervisor import supervisor
from agents_app.terminals.message_queue import MessageQueue
from agents_app.terminals.registry import terminals
from agents_app.terminals.session import TerminalSession
from agents_app.terminals.tmux import Pane
from sessions_app import queries
from sessions_app.core.errors import Conflict, Unavailable
from sessions_app.core.processes import input_terminal, is_same_start
from sessions_app.core.status import Reason
from sessions_app.indexing.write.aggregate import load_aggregate
from sessions_app.models import Session


def terminal_of(session: Session) -> TerminalSession | None:
    """None unless its process is known for certain. Makes no query."""
    if known := terminals.get(session.store_id):
        return known
    owner = session.process
    profile = next((each for each in BUILT_IN if each.reader == session.agent), None)
    if not (owner and profile and owner["exclusive"]) or owner["guessed"]:
        return None
    found = terminals.describe(profile, owner["key"], owner["pid"])
    return found if found and is_same_start(found.started, owner["started"]) else None


def require_terminal(session: Session) -> TerminalSession:
    """Call this on the event loop, to act on the terminal."""
    terminal = terminal_of(session)
    if terminal is None:
        raise Conflict("The session's process has exited. Nothing was sent.")
    return terminals.add(terminal)


def queue_of(session: Session) -> MessageQueue:
    """What is queued for its terminal. It outlasts the program."""
    terminal = terminals.get(session.store_id)
    return terminal.queue if terminal else MessageQueue(session.store_id)


def request_key(session: Session) -> str:
    """Under which id its requests wait: a terminal knows only the one from the agent's store."""
    return session.id if supervisor.requests.pending(session.id) else session.store_id


def describe_terminal(session: Session) -> str:
    """Where the user finds the session, such as "tmux pane %3"; empty if that is not known."""
    terminal, owner = terminals.get(session.store_id), session.process
    with suppress(psutil.Error):
        if owner:
            process = psutil.Process(owner["pid"])
            pane = terminal.pane if terminal else Pane.of(process)
            tty = input_terminal(process).removeprefix("/dev/")
            return f"tmux pane {pane.id}" if pane else tty and f"terminal {tty}"
    return ""


async def has_turn_stopped(store_id: str, since: int) -> bool:
    with suppress(Unavailable):
        if session := await index_client.read(Session.objects.filter(store_id=store_id).first):
            store = load_aggregate(session).store
            return store.facts.turn in ("cancelled", "error") and (store.updated_at or 0) >= since
    return False


async def cancel(session: Session) -> None:
    """Stop the turn, and then whatever it has started that still runs."""
    terminal = terminal_of(session)
    if terminal and terminal.can_stop_turn:
        await terminals.add(terminal).stop_turn()
    else:
        await asyncio.to_thread(end_program.end, session)
    await cancel_descendants(session)


async def cancel_descendants(session: Session) -> None:
    for each in (await index_client.read(lambda: queries.subtree(session)))[1:]:
        if runner := supervisor.get(each.id):
            await runner.abort(Reason.CANCELLED, "Cancelled with a parent session.")
        elif each.started_by_shell and not each.parent_guessed:
            with suppress(Conflict):  # it has ended with its command
                await asyncio.to_thread(end_program.end, each)
    await index_client.check_processes()
