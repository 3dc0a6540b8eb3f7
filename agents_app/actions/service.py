"""The actions on sessions, for the API and the controls.

Each action runs to its end even if its caller hangs up. It returns the session as indexed, or as
its journal describes it if the index does not answer in time.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from django.dispatch import receiver
from msgspec import structs

from agents_app.actions import driven_state, end_program, index_client, messages, terminal_sessions
from agents_app.actions.availability import Actions, Owner, Situation, available_actions
from agents_app.actions.situation import situation_of
from agents_app.actions.start import start_attempts, start_child, start_fork, start_root, take_over
from agents_app.background import run_shielded, spawn
from agents_app.inputs import AnswerInput, AttemptsInput, MessageInput, PermissionsInput, StartInput
from agents_app.profiles.registry import profile
from agents_app.runtime import session_settings, trust
from agents_app.runtime.runner import Runner
from agents_app.runtime.supervisor import supervisor
from sessions_app import queries
from sessions_app.core.entries import Kind
from sessions_app.core.errors import Conflict, NotFound, Unavailable, UserError
from sessions_app.core.status import Reason
from sessions_app.journal.schema import Queued, QueuedMessage
from sessions_app.models import Session
from sessions_app.signals import session_deleted

P = ParamSpec("P")

_RECOVERY_SECONDS = 5  # after this the server starts anyway, and only actions keep waiting
_SUBAGENT_CANCEL_SECONDS = 5

_recovered = asyncio.Event()


async def recover() -> None:
    await asyncio.wait([spawn(_recover())], timeout=_RECOVERY_SECONDS)


async def _recover() -> None:
    try:
        recovered = await supervisor.recover()
    finally:
        _recovered.set()
    # So that the first page does not show them as running.
    await asyncio.gather(*(index_client.driven_session(runner.state) for runner in recovered))


@receiver(session_deleted)
def _forget(session_id: str, **_: object) -> None:
    supervisor.forget(session_id)


async def find(reference: str) -> Session:
    """A session that runs here is found by its id even if the index does not have it yet."""
    try:
        return await index_client.read(lambda: queries.find_session(reference))
    except (NotFound, Unavailable):
        if runner := supervisor.get(reference):
            return index_client.unindexed_session(runner.state)
        raise


def action(
    function: Callable[P, Coroutine[Any, Any, str]],
) -> Callable[P, Coroutine[Any, Any, Session]]:
    """Wrap a function that returns a session's id: await recovery, shield it, load the session."""

    @wraps(function)
    async def wrapper(*arguments: P.args, **keywords: P.kwargs) -> Session:
        await _recovered.wait()
        session_id = await run_shielded(function(*arguments, **keywords))
        if runner := await supervisor.load(session_id):
            return await index_client.driven_session(runner.state)
        await index_client.check_processes()
        return await index_client.get(session_id)

    return wrapper


async def _wait_for_transcripts(runners: Iterable[Runner]) -> None:
    """Let the answer to a Pause or Cancel include the reply that was cut off."""
    await asyncio.gather(*(runner.recorder.reconciler.wait() for runner in runners))


@action
async def start_session(request: StartInput) -> str:
    if request.parent_id is None:
        return (await start_root(request)).id
    if request.kind != "task":
        raise UserError(
            f"A session with a parent_id is a task; it cannot be of kind {request.kind}"
        )
    session, actions = await _refreshed(await find(request.parent_id))
    actions.delegate.require()
    parent = await _get_or_create_runner(session)
    return (await start_child(parent, request, by_agent=False)).id


async def start_each(request: AttemptsInput) -> list[Session]:
    await _recovered.wait()
    runners = await run_shielded(start_attempts(request))
    return [await index_client.driven_session(runner.state) for runner in runners]


@action
async def send_message(session: Session, request: MessageInput) -> str:
    message = messages.from_input(request)
    if message is None:
        raise UserError("text must not be empty")
    session, actions = await _refreshed(session)
    actions.message.require(confirmed=request.force)
    if not await _send_to_terminal(session, message):
        await messages.send(await _get_or_create_runner(session), message)
    return session.id


@action
async def resume(session: Session, request: MessageInput) -> str:
    session, actions = await _refreshed(session)
    actions.resume.require(confirmed=request.force)
    if messages.from_input(request):
        actions.message.require(confirmed=request.force)
    if not await _send_to_terminal(session, messages.from_input(request)):
        await messages.resume(await _get_or_create_runner(session), request)
    return session.id


async def _send_to_terminal(session: Session, message: QueuedMessage | None) -> bool:
    """False if no terminal takes this session's messages."""
    if not (await _situation(session)).terminal_takes_messages:
        return False
    await terminal_sessions.require_terminal(session).send(message)
    return True


@action
async def fork(session: Session, request: MessageInput) -> str:
    (await _actions(session)).fork.require()
    return (await start_fork(session, request)).id


@action
async def change_permissions(session: Session, request: PermissionsInput) -> str:
    (await _actions(session)).change_permissions.require()
    runner = await _require_runner(session)
    session_settings.require_mode(profile(session.agent), request.mode)
    own = runner.state.settings
    runner.change_settings(structs.replace(own, permissions=request.permissions, mode=request.mode))
    if request.forget_trust:
        trust.forget(Path(session.project_path))
    return session.id


@action
async def pause(session: Session) -> str:
    (await _actions(session)).pause.require()
    runner = await _require_runner(session)
    await runner.pause()
    await _wait_for_transcripts([runner])
    return session.id


@action
async def complete(session: Session) -> str:
    (await _actions(session)).complete.require()
    await (await _require_runner(session)).complete("Completed by you")
    return session.id


@action
async def add_notice(session: Session, text: str) -> str:
    if runner := await supervisor.load(session.id):
        runner.recorder.add_remark(Kind.NOTICE, text)
        await runner.recorder.reconciler.wait()
    return session.id


@action
async def withdraw(session: Session, message_id: str) -> str:
    queue = terminal_sessions.queue_of(session)
    if any(each.id == message_id for each in queue.messages):
        queue.discard(message_id)
        if terminal := terminal_sessions.terminal_of(session):
            terminal.publish()
    elif runner := await supervisor.load(session.id):
        runner.withdraw(message_id)
    else:
        raise NotFound(f"No message {message_id!r} is queued; it may have been sent already.")
    return session.id


@action
async def answer(session: Session, request_id: str, request: AnswerInput) -> str:
    await supervisor.requests.answer(terminal_sessions.request_key(session), request_id, request)
    return session.id


@action
async def cancel(session: Session, force: bool = False) -> str:
    """`force` allows ending a terminal's program where its turn cannot be stopped alone."""
    situation = await _situation(session)
    actions = available_actions(situation)
    if not (force and actions.end_program.shown):
        actions.cancel.require()
    match situation.owner:
        case Owner.SESSIONYARD:
            runner = await _require_runner(session)
            tree = [runner, *runner.open_descendants()]
            await runner.abort(Reason.CANCELLED, "Cancelled by you.")
            await _wait_for_transcripts(tree)
        case Owner.PARENT_AGENT:
            await _cancel_native_subagent(session)
        case Owner.TERMINAL:
            await terminal_sessions.cancel(session)
    return session.id


async def end_terminal_program(session: Session, confirmed: bool, pid: int | None = None) -> str:
    """Return what happened, in words. Given a pid, no other process is ended."""
    (await _actions(session)).end_program.require(confirmed)
    outcome = await asyncio.to_thread(end_program.end, session, pid)
    await run_shielded(terminal_sessions.cancel_descendants(session))
    return outcome


async def show_in_terminal(session: Session) -> str:
    """Select the session's tmux pane, and return its name."""
    (await _actions(session)).show_in_terminal.require()
    pane = terminal_sessions.require_terminal(session).pane
    assert pane
    return await pane.show()


async def _cancel_native_subagent(session: Session) -> None:
    host = await index_client.read(lambda: driven_state.driven_ancestor(session))
    runner = await supervisor.load(host.id) if host else None
    agent, name = runner and runner.conversation.agent, session.native_id or ""
    if not (runner and agent):
        raise Conflict("The subagent has ended")
    await agent.cancel_subagent(name)
    with suppress(TimeoutError):
        async with asyncio.timeout(_SUBAGENT_CANCEL_SECONDS):
            while (await index_client.get(session.id)).is_active:
                await asyncio.sleep(0.1)
                await index_client.driven_session(runner.state, store=True)
    if name in runner.state.subagents:
        raise Conflict("The subagent was asked to stop, and is still running. Cancel its parent.")


async def _situation(session: Session) -> Situation:
    """Avoids the database for a driven session, so that its actions never wait for the index."""
    if await supervisor.load(session.id):
        return situation_of(session)
    return await index_client.read(lambda: situation_of(session))


async def _actions(session: Session) -> Actions:
    return available_actions(await _situation(session))


async def _refreshed(session: Session) -> tuple[Session, Actions]:
    """Index the session again before an agent is launched, to notice any other writer."""
    runner = await supervisor.load(session.id)
    if not (runner and runner.conversation.agent):
        session = await index_client.refreshed(session)
    return session, await _actions(session)


async def _require_runner(session: Session) -> Runner:
    runner = await supervisor.load(session.id)
    if runner is None:
        raise Conflict("Sessionyard does not run this session.")
    return runner


async def _get_or_create_runner(session: Session) -> Runner:
    """A session from a terminal gets its runner here, with what was still queued for it there."""
    runner = await supervisor.load(session.id) or take_over(session)
    left = terminal_sessions.queue_of(session)
    for message in list(left.messages):
        runner.journal.require(Queued(message=message))
        left.discard(message.id)
    return runner
