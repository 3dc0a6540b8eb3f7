"""Carry out the server's commands, if this machine's owner has allowed them."""

import logging
from http import HTTPStatus

import msgspec
from pydantic import ValidationError

from agents_app.actions import service
from agents_app.inputs import AnswerInput, MessageInput
from sessions_app.core import clock, paths
from sessions_app.core.errors import UserError, describe_validation_error
from sessions_app.redaction.masker import Masker
from team_app import protocol
from team_app.machine.membership import Membership
from team_app.protocol import Command, Outcome

logger = logging.getLogger(__name__)


async def carry_out(member: Membership, command: Command) -> Outcome:
    # The server checks this too, but only the machine's own word counts.
    if not member.allow_control:
        why = "This machine did not join with --allow-control."
        return Outcome(command.id, HTTPStatus.FORBIDDEN, why)
    try:
        _record(member, command)
        await _act(command)
    except ValidationError as error:
        return _failed(command, HTTPStatus.BAD_REQUEST, describe_validation_error(error))
    except UserError as error:
        return _failed(command, error.status, str(error))
    except Exception:
        logger.exception("An action from the team server failed")
        return _failed(command, HTTPStatus.BAD_GATEWAY, "It failed. The machine's log says why.")
    return Outcome(command.id)


async def _act(command: Command) -> None:
    """Nothing is ever forced: what needs a confirmation needs it on the machine."""
    session, given = await service.find(command.session_id), command.arguments
    match command.kind:
        case "cancel":
            await service.cancel(session)
        case "message":
            await service.send_message(session, MessageInput(text=given.get("text")))
        case "answer":
            answer = {name: given[name] for name in ("option_id", "answers") if name in given}
            request_id = str(given.get("request_id"))
            await service.answer(session, request_id, AnswerInput.model_validate(answer))


def _failed(command: Command, status: int, why: str) -> Outcome:
    return Outcome(command.id, status, Masker("redacted").text(why)[: protocol.MAX_LINE])


def _record(member: Membership, command: Command) -> None:
    """The machine keeps a record of its own, which the server cannot change."""
    line = {
        "version": 1,
        "time": clock.now(),
        "server": member.url,
        "session_id": command.session_id,
        "action": command.kind,
    }
    with (paths.team() / "actions.jsonl").open("ab") as file:
        file.write(msgspec.json.encode(line) + b"\n")
