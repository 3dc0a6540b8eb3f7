"""Carry an owner's answer, Cancel or message to the machine, at most once, and record it."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from http import HTTPStatus
from typing import cast
from uuid import UUID

from channels.db import database_sync_to_async
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.core import hub
from sessions_app.core.entries import Json
from sessions_app.core.errors import TooLarge, UserError
from sessions_app.core.text import counted, one_line
from team_app.models import Action, Machine, StoredSession
from team_app.protocol import ActionKind, Command, Outcome
from team_app.server import events, machines, ownership

MAX_MESSAGE_CHARACTERS = 200_000
_WAIT_SECONDS = 30
_FRESH = timedelta(seconds=10)  # an action that arrives later than this would be a surprise

State = Action.State


def why_not(machine: Machine) -> str:
    """Why its owner cannot steer this machine now; empty if they can."""
    if machine.revoked_at:
        return f"{machine.name} was revoked."
    if not machine.allow_control:
        return f"{machine.name} did not join with --allow-control."
    return "" if machine.link else f"{machine.name} is offline."


async def perform(reference: str, kind: ActionKind, arguments: Json) -> None:
    """As the viewer. Returns once the machine has done it, and raises its refusal."""
    with hub.subscribe() as subscription:
        action = await database_sync_to_async(_request)(reference, kind, arguments)
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                while action.state != State.FAILED and _topic(action.id) not in (
                    await subscription.changes() or ()
                ):
                    pass
    action = await database_sync_to_async(_conclude)(action.id)
    if action.state != State.DONE:
        unknown = f"{action.machine_name} did not confirm it. Look at the session before you retry."
        refusal = UserError(action.error or unknown)
        refusal.status = action.status or HTTPStatus.GATEWAY_TIMEOUT
        raise refusal


def _topic(action_id: int) -> str:
    return f"action:{action_id}"


@transaction.atomic
def _request(reference: str, kind: ActionKind, arguments: Json) -> Action:
    session = ownership.own_session(reference, "steer it")
    machine = session.machine
    action = Action(
        user_id=machine.owner_id,
        machine=machine,
        machine_name=machine.name,
        session_id=session.id,
        local_id=session.local_id,
        kind=kind,
        summary=_summary(session, kind, arguments),
        arguments=arguments,
    )
    if reason := why_not(machine):
        action.state, action.error, action.arguments = State.FAILED, reason, {}
        action.status = HTTPStatus.CONFLICT if machine.allow_control else HTTPStatus.FORBIDDEN
    action.save()
    events.record([events.wake(machines.topic(machine.id))])
    return action


def _summary(session: StoredSession, kind: ActionKind, arguments: Json) -> str:
    """For the record, which outlives the session, so it holds none of its text."""
    if "\0" in "".join(map(str, arguments.values())):
        raise UserError("The text must not hold a NUL character.")
    if kind == "message":
        if not arguments["text"].strip():
            raise UserError("text must not be empty")
        if len(arguments["text"]) > MAX_MESSAGE_CHARACTERS:
            raise TooLarge(f"A message may have at most {MAX_MESSAGE_CHARACTERS:,} characters.")
        return f"Sent a message of {counted(len(arguments['text']), 'character')}"
    if kind == "cancel":
        return "Cancelled"
    chosen = (
        option["kind"].replace("_", " ")
        for request in session.pending_permissions
        for option in request["options"]
        if (request["id"], option["id"]) == (arguments["request_id"], arguments["option_id"])
    )
    return one_line(f"Answered a request: {next(chosen, 'an unknown option')}")


def _conclude(action_id: int) -> Action:
    _give_up(Action.objects.filter(id=action_id))
    return Action.objects.get(id=action_id)


def expire() -> None:
    _give_up(Action.objects.filter(created_at__lt=timezone.now() - _FRESH))


def _give_up(actions: QuerySet[Action]) -> None:
    actions.filter(state=State.WAITING).update(
        state=State.FAILED,
        arguments={},
        status=HTTPStatus.SERVICE_UNAVAILABLE,
        error="The machine could not be reached, so nothing was done.",
    )


@transaction.atomic
def take_commands(machine_id: int, link: UUID) -> list[Command]:
    """They count as sent before they are, since losing one is safer than doing it twice."""
    if not machines.is_linked(machine_id, link):
        raise machines.LinkEnded
    waiting = Action.objects.filter(
        machine=machine_id, state=State.WAITING, created_at__gte=timezone.now() - _FRESH
    )
    taken = list(waiting.select_for_update().order_by("id"))
    Action.objects.filter(id__in=[each.id for each in taken]).update(state=State.SENT, arguments={})
    return [
        Command(each.id, each.local_id, cast(ActionKind, each.kind), each.arguments)
        for each in taken
    ]


@transaction.atomic
def note_outcome(machine_id: int, outcome: Outcome) -> None:
    is_done = outcome.status < HTTPStatus.BAD_REQUEST
    sent = Action.objects.filter(id=outcome.command_id, machine=machine_id, state=State.SENT)
    state = State.DONE if is_done else State.FAILED
    if sent.update(state=state, status=outcome.status, error=outcome.error):
        events.record([events.wake(_topic(outcome.command_id))])
