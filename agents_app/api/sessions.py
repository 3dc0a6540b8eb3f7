"""Start and control sessions. Every route answers with the session."""

from django.http import HttpRequest
from ninja import Router

from agents_app.actions import continuation, index_client, scheduled_resumes, service
from agents_app.inputs import (
    AnswerInput,
    AttemptsInput,
    CancelInput,
    ContinueInput,
    EmptyInput,
    MessageInput,
    ScheduleInput,
    StartInput,
)
from sessions_app.api.schemas import Output, SessionOut
from sessions_app.api.sessions import router as shared_paths
from sessions_app.core.entries import Json
from sessions_app.models import Session
from sessions_app.serializers import rfc3339, session_json

router = Router(tags=["sessions"])

SESSION = "/sessions/{reference}"


class AttemptsOut(Output):
    sessions: list[SessionOut]


class ScheduledOut(SessionOut):
    resumes_at: str


async def serialize(session: Session) -> Json:
    return await index_client.read(lambda: session_json(session))


@shared_paths.post("/sessions", response=SessionOut)
async def start_session(request: HttpRequest, body: StartInput) -> Json:
    """Answers at once, while the agent starts."""
    return await serialize(await service.start_session(body))


@shared_paths.post(f"{SESSION}/messages", response=SessionOut)
async def send_message(
    request: HttpRequest, reference: str, body: MessageInput = MessageInput()
) -> Json:
    return await serialize(await service.send_message(await service.find(reference), body))


@router.post(f"{SESSION}/resume", response=SessionOut)
async def resume(request: HttpRequest, reference: str, body: MessageInput = MessageInput()) -> Json:
    return await serialize(await service.resume(await service.find(reference), body))


@router.post(f"{SESSION}/fork", response=SessionOut)
async def fork(request: HttpRequest, reference: str, body: MessageInput = MessageInput()) -> Json:
    return await serialize(await service.fork(await service.find(reference), body))


@router.post("/attempts", response=AttemptsOut)
async def start_attempts(request: HttpRequest, body: AttemptsInput) -> Json:
    return {"sessions": [await serialize(each) for each in await service.start_each(body)]}


@router.post(f"{SESSION}/continue", response=SessionOut)
async def continue_session(request: HttpRequest, reference: str, body: ContinueInput) -> Json:
    """Answers with the new session."""
    return await serialize(await continuation.continue_session(await service.find(reference), body))


@router.post(f"{SESSION}/schedule", response=ScheduledOut)
async def schedule_resume(
    request: HttpRequest, reference: str, body: ScheduleInput = ScheduleInput()
) -> Json:
    session = await service.find(reference)
    resume = await scheduled_resumes.schedule(session, body)
    return await serialize(session) | {"resumes_at": rfc3339(resume.at)}


@router.post(f"{SESSION}/unschedule", response=SessionOut)
async def unschedule_resume(
    request: HttpRequest, reference: str, body: EmptyInput = EmptyInput()
) -> Json:
    session = await service.find(reference)
    await scheduled_resumes.cancel(session)
    return await serialize(session)


@router.post(f"{SESSION}/cancel", response=SessionOut)
async def cancel(request: HttpRequest, reference: str, body: CancelInput = CancelInput()) -> Json:
    return await serialize(await service.cancel(await service.find(reference), body.force))


@router.post(f"{SESSION}/end-program", response=SessionOut)
async def end_program(
    request: HttpRequest, reference: str, body: CancelInput = CancelInput()
) -> Json:
    session = await service.find(reference)
    await service.end_terminal_program(session, body.force)
    return await serialize(await service.find(session.id))


@router.post(f"{SESSION}/show-in-terminal", response=SessionOut)
async def show_in_terminal(
    request: HttpRequest, reference: str, body: EmptyInput = EmptyInput()
) -> Json:
    session = await service.find(reference)
    await service.show_in_terminal(session)
    return await serialize(session)


@router.post(f"{SESSION}/pause", response=SessionOut)
async def pause(request: HttpRequest, reference: str, body: EmptyInput = EmptyInput()) -> Json:
    return await serialize(await service.pause(await service.find(reference)))


@router.post(f"{SESSION}/complete", response=SessionOut)
async def complete(request: HttpRequest, reference: str, body: EmptyInput = EmptyInput()) -> Json:
    return await serialize(await service.complete(await service.find(reference)))


@router.post(SESSION + "/permissions/{request_id}", response=SessionOut)
async def answer_request(
    request: HttpRequest, reference: str, request_id: str, body: AnswerInput
) -> Json:
    return await serialize(await service.answer(await service.find(reference), request_id, body))


@router.post(SESSION + "/queue/{message_id}/withdraw", response=SessionOut)
async def withdraw_message(
    request: HttpRequest, reference: str, message_id: str, body: EmptyInput = EmptyInput()
) -> Json:
    return await serialize(await service.withdraw(await service.find(reference), message_id))
