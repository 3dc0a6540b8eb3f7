"""The JSON API for driving sessions. Every route answers with the session."""

from django.http import HttpRequest, JsonResponse

from agents_app.actions import index_client, service
from agents_app.inputs import AnswerInput, CancelInput, Input, MessageInput, StartInput
from sessions_app.http import allow, parse_body
from sessions_app.models import Session
from sessions_app.serializers import session_json


async def _respond(session: Session) -> JsonResponse:
    return JsonResponse(await index_client.read(lambda: session_json(session)))


@allow("POST")
async def start_session(request: HttpRequest) -> JsonResponse:
    return await _respond(await service.start_session(parse_body(request, StartInput)))


@allow("POST")
async def send_message(request: HttpRequest, reference: str) -> JsonResponse:
    session = await service.find(reference)
    return await _respond(await service.send_message(session, parse_body(request, MessageInput)))


@allow("POST")
async def resume(request: HttpRequest, reference: str) -> JsonResponse:
    session = await service.find(reference)
    return await _respond(await service.resume(session, parse_body(request, MessageInput)))


@allow("POST")
async def fork(request: HttpRequest, reference: str) -> JsonResponse:
    session = await service.find(reference)
    return await _respond(await service.fork(session, parse_body(request, MessageInput)))


@allow("POST")
async def cancel(request: HttpRequest, reference: str) -> JsonResponse:
    session = await service.find(reference)
    return await _respond(await service.cancel(session, parse_body(request, CancelInput).force))


@allow("POST")
async def pause(request: HttpRequest, reference: str) -> JsonResponse:
    parse_body(request, Input)
    return await _respond(await service.pause(await service.find(reference)))


@allow("POST")
async def complete(request: HttpRequest, reference: str) -> JsonResponse:
    parse_body(request, Input)
    return await _respond(await service.complete(await service.find(reference)))


@allow("POST")
async def answer(request: HttpRequest, reference: str, request_id: str) -> JsonResponse:
    session, given = await service.find(reference), parse_body(request, AnswerInput)
    return await _respond(await service.answer(session, request_id, given))


@allow("POST")
async def withdraw(request: HttpRequest, reference: str, message_id: str) -> JsonResponse:
    parse_body(request, Input)
    return await _respond(await service.withdraw(await service.find(reference), message_id))
