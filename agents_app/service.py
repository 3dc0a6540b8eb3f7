"""The actions on sessions, for the API and the controls, and the runtime's start and stop.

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

from agents_app import index_client, lifecycle, messaging, settings, standing, starting, terminal
from agents_app.autosave import Autosaver
from agents_app.background import see_through, spawn
from agents_app.delegation.gateway import gateway
from agents_app.inputs import AnswerInput, MessageInput, PermissionsInput, StartInput
from agents_app.permissions import trust
from agents_app.ports import Ports
from agents_app.profiles import profile
from agents_app.runner import Runner
from agents_app.supervisor import supervisor
from sessions_app import hub, lookup
from sessions_app.errors import Conflict, NotFound, Refusal, Unavailable
from sessions_app.indexing.service import indexer
from sessions_app.models import Session
from sessions_app.signals import session_deleted
from sessions_app.status import Reason
from sessions_app.stores.journal.schema import Trigger

P = ParamSpec("P")

_RECOVERY_SECONDS = 5  # after which the server answers, and only actions wait
_SUBAGENT_CANCEL_SECONDS = 5

mcp_application = gateway
_recovered = asyncio.Event()
_autosaver = Autosaver()


async def start(base_url: str) -> None:
    gateway.base_url = base_url
    supervisor.ports = Ports(
        transcripts=index_client.IndexedTranscripts(),
        on_journal_write=indexer.journal_changed,
        on_streamed_text=hub.publish_streamed,
        on_idle=_autosaver.save_idle,
        on_stopped=_autosaver.save,
    )
    await asyncio.wait([spawn(_recover())], timeout=_RECOVERY_SECONDS)


async def _recover() -> None:
    try:
        recovered = await supervisor.recover()
    finally:
        _recovered.set()
    # So that the first page does not show them as running.
    await asyncio.gather(*(index_client.driven_session(runner.state) for runner in recovered))


async def stop() -> None:
    await supervisor.stop()
    await _autosaver.finish()
    await gateway.close()


@receiver(session_deleted)
def _forget(session_id: str, **_: object) -> None:
    supervisor.forget(session_id)


async def find(reference: str) -> Session:
    """A session that runs here is found by its id even if the index does not have it yet."""
    try:
        return await index_client.read(lambda: lookup.find_session(reference))
    except (NotFound, Unavailable):
        if runner := supervisor.get(reference):
            return index_client.unindexed_session(runner.state)
        raise


def _action(
    act: Callable[P, Coroutine[Any, Any, str]],
) -> Callable[P, Coroutine[Any, Any, Session]]:
    """`act` returns the id of the session to answer with."""

    @wraps(act)
    async def acted(*arguments: P.args, **named: P.kwargs) -> Session:
        await _recovered.wait()
        session_id = await see_through(act(*arguments, **named))
        if runner := await supervisor.load(session_id):
            return await index_client.driven_session(runner.state)
        return await index_client.get(session_id)

    return acted


async def _wait_for_transcripts(runners: Iterable[Runner]) -> None:
    """Let the answer to a Pause or Cancel include the reply that was cut off."""
    await asyncio.gather(*(runner.recorder.reconciler.wait() for runner in runners))


@_action
async def start_session(wanted: StartInput) -> str:
    if wanted.parent_id is None:
        return (await starting.start_root(wanted)).id
    if wanted.kind != "task":
        raise Refusal(f"A session with a parent_id is a task; it cannot be of kind {wanted.kind}")
    parent = await _drivable(await find(wanted.parent_id), force=False)
    return (await starting.start_child(parent, wanted, by_agent=False)).id


@_action
async def send_message(session: Session, given: MessageInput) -> str:
    message = messaging.message_of(given)
    if message is None:
        raise Refusal("text must not be empty")
    await messaging.send(await _drivable(session, given.force), message)
    return session.id


@_action
async def resume(session: Session, given: MessageInput) -> str:
    await messaging.resume(await _drivable(session, given.force), given)
    return session.id


@_action
async def fork(session: Session, given: MessageInput) -> str:
    if not standing.can_fork(session):
        raise Conflict(standing.why_not_drive(session) or "This session's agent cannot fork it.")
    return (await starting.start_fork(session, given)).id


@_action
async def change_permissions(session: Session, given: PermissionsInput) -> str:
    runner = await _driven(session)
    settings.require_mode(profile(session.agent), given.mode)
    own = runner.state.settings
    runner.change_settings(structs.replace(own, permissions=given.permissions, mode=given.mode))
    if given.forget_trust:
        trust.forget(Path(session.project_path))
    return session.id


@_action
async def pause(session: Session) -> str:
    runner = await _driven(session)
    await runner.pause()
    await _wait_for_transcripts([runner])
    return session.id


@_action
async def complete(session: Session) -> str:
    runner = await _driven(session)
    lifecycle.require(runner.state, Trigger.COMPLETE)
    await runner.complete("Completed by you")
    return session.id


@_action
async def withdraw(session: Session, message_id: str) -> str:
    (await _driven(session)).withdraw(message_id)
    return session.id


@_action
async def answer(session: Session, request_id: str, given: AnswerInput) -> str:
    (await _driven(session)).conversation.approvals.answer(request_id, given)
    return session.id


@_action
async def cancel(session: Session, force: bool = False) -> str:
    """`force` confirms that a terminal's process is to be interrupted."""
    runner = await supervisor.load(session.id)
    if runner and not (runner.state.ended and session.process):
        tree = [runner, *runner.open_descendants()]
        await runner.abort(Reason.CANCELLED, "Cancelled by you.")
        await _wait_for_transcripts(tree)
    elif not session.is_active:
        pass
    elif standing.is_native_subagent(session):
        await _cancel_native_subagent(session)
    else:
        await _interrupt_terminal(session, force)
    return session.id


async def _cancel_native_subagent(session: Session) -> None:
    host = await index_client.read(lambda: standing.host_of(session))
    runner = await supervisor.load(host.id) if host else None
    agent, name = runner and runner.conversation.agent, session.native_id or ""
    reason = await index_client.read(lambda: standing.why_not_cancel_subagent(session))
    if reason or not (runner and agent):
        raise Conflict(reason or "The subagent has ended")
    await agent.cancel_subagent(name)
    with suppress(TimeoutError):
        async with asyncio.timeout(_SUBAGENT_CANCEL_SECONDS):
            while (await index_client.get(session.id)).is_active:
                await asyncio.sleep(0.1)
                await index_client.driven_session(runner.state, store=True)
    if name in runner.state.subagents:
        raise Conflict("The subagent was asked to stop, and is still running. Cancel its parent.")


async def _interrupt_terminal(session: Session, confirmed: bool) -> None:
    target = await asyncio.to_thread(terminal.target, session)
    if not confirmed:
        raise Conflict(
            f"This session runs in a terminal, in process {target.pid} ({target.command}). "
            'To interrupt that process, send "force": true.'
        )
    await asyncio.to_thread(terminal.interrupt, session, target.pid)
    await index_client.refreshed(session)


async def _driven(session: Session) -> Runner:
    runner = await supervisor.load(session.id)
    if runner is None:
        raise Conflict(
            standing.why_not_drive(session) or "Sessionyard does not run this session; resume it."
        )
    return runner


async def _drivable(session: Session, force: bool) -> Runner:
    """Its runner, taking the session over if it was started elsewhere."""
    runner = await supervisor.load(session.id)
    if not (runner and runner.conversation.agent):
        session = await index_client.refreshed(session)
        runner = await supervisor.load(session.id)
    messaging.require_resumable(session, runner, force)
    return runner or starting.take_over(session)
