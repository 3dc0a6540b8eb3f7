"""What the buttons and the message box of a session do."""

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse, JsonResponse

from agents_app.actions import index_client, service, terminal
from agents_app.inputs import AnswerInput, Input
from agents_app.runtime.supervisor import supervisor
from agents_app.views import commands
from agents_app.views.control_state import ControlState
from agents_app.views.forms import MessageForm
from agents_app.views.htmx import dialog, done, go_to, parse_form
from sessions_app.core.event_types import EventType
from sessions_app.http import allow, whole_number
from sessions_app.indexing.service import indexer
from sessions_app.journal.schema import UserRequest
from sessions_app.models import Event, Session

ANSWER_PREFIX = "answer:"


class Interruption(Input):
    pid: int


async def _controls(session: Session) -> ControlState:
    return await index_client.read(lambda: ControlState(session))


@allow("POST")
async def cancel(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    if (await _controls(session)).runs_in_terminal:
        target = await sync_to_async(terminal.target)(session)
        return await dialog(request, "interrupt", session=session, target=target)
    return _report(request, await service.cancel(session))


@allow("POST")
async def interrupt(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    outcome = await sync_to_async(terminal.interrupt)(
        session, parse_form(request, Interruption).pid
    )
    indexer.rescan()  # a process that exits need not touch any watched file
    return done(outcome)


@allow("POST")
async def pause(request: HttpRequest, reference: str) -> HttpResponse:
    await service.pause(await service.find(reference))
    return done("Paused. Messages wait until you resume.")


@allow("POST")
async def complete(request: HttpRequest, reference: str) -> HttpResponse:
    return _report(request, await service.complete(await service.find(reference)))


def _report(request: HttpRequest, ended: Session) -> HttpResponse:
    """Its own page says how it ended already."""
    on_its_page = f"/sessions/{ended.id}/" in request.headers.get("HX-Current-URL", "")
    return done("" if on_its_page else ended.evidence)


@allow("POST")
async def resume(request: HttpRequest, reference: str) -> HttpResponse:
    """One click where the session has work left and no other writer; otherwise it asks."""
    session = await service.find(reference)
    controls, message = await _controls(session), MessageForm.read(request).as_input()
    resuming = controls.actions.resume
    at_once = controls.has_work_left and not (resuming.why_not or resuming.risk)
    if not (at_once or "asked" in request.POST):
        return await dialog(request, "resume", session=session, controls=controls)
    await service.resume(session, message)
    return done()


@allow("POST")
async def send(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    controls, message = await _controls(session), MessageForm.read(request).as_input()
    if commands.is_command(message.text or ""):
        return await commands.run(request, session, message.text or "")
    if controls.runs_in_terminal and not message.force:
        return await dialog(request, "resume", session=session, controls=controls, composing=True)
    await service.send_message(session, message)
    return done(sent=True)


@allow("POST")
async def fork(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    forked = await service.fork(session, MessageForm.read(request).as_input())
    from_message_box = "asked" not in request.POST
    return go_to(forked, sent=True) if from_message_box else go_to(forked)


@allow("POST")
async def withdraw(request: HttpRequest, reference: str, message_id: str) -> HttpResponse:
    await service.withdraw(await service.find(reference), message_id)
    return done("Withdrawn")


@allow("GET", "POST")
async def answer(request: HttpRequest, reference: str, request_id: str) -> HttpResponse:
    session = await service.find(reference)
    asked = supervisor.requests.get(session.id, request_id)
    if request.method == "GET":
        return await dialog(request, "request", session=session, asked=asked)
    answers = _answers(request, asked)
    await service.answer(session, request_id, parse_form(request, AnswerInput, answers=answers))
    return done()


def _answers(request: HttpRequest, asked: UserRequest) -> dict[str, str | list[str]]:
    answers: dict[str, str | list[str]] = {}
    for question in asked.questions:
        if values := list(filter(None, request.POST.getlist(ANSWER_PREFIX + question.name))):
            answers[question.name] = values if question.type == "array" else values[0]
    return answers


@allow("GET")
def follow(request: HttpRequest, reference: str) -> HttpResponse:
    """Where a page on this session belongs, after the switches that it missed while it loaded."""
    after = whole_number(request, "after", 0)
    place = {"to_id": reference, "seq": after}
    for event in Event.objects.filter(seq__gt=after, type=EventType.SESSION_SWITCHED).order_by(
        "seq"
    ):
        if event.data.get("from_id") == place["to_id"]:
            place = {"to_id": event.data["to_id"], "seq": event.seq}
    return JsonResponse(place)
