"""What the buttons and the message box of a session do."""

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse, JsonResponse

from agents_app import service, terminal
from agents_app.controls import commands
from agents_app.controls.buttons import Buttons
from agents_app.controls.exchange import dialog, done, go_to, parse_form
from agents_app.controls.forms import MessageForm
from agents_app.inputs import AnswerInput, Input
from sessions_app.errors import Conflict
from sessions_app.http import allow, whole_number
from sessions_app.indexing.service import indexer
from sessions_app.models import Event, Session
from sessions_app.stores.journal.schema import Request

ANSWER_PREFIX = "answer:"


class Interruption(Input):
    pid: int


@allow("POST")
async def cancel(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    if Buttons(session).runs_elsewhere:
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
    buttons, message = Buttons(session), MessageForm.read(request).as_input()
    at_once = buttons.has_work_left and not (buttons.why_not_resume or buttons.suspected_writer)
    if not (at_once or "asked" in request.POST):
        return await dialog(request, "resume", session=session, buttons=buttons)
    await service.resume(session, message)
    return done()


@allow("POST")
async def send(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    buttons, message = Buttons(session), MessageForm.read(request).as_input()
    if commands.is_command(message.text or ""):
        return await commands.run(request, session, message.text or "")
    if not (buttons.driven_and_open or message.force) and (
        buttons.why_not_resume or buttons.suspected_writer
    ):
        return await dialog(request, "resume", session=session, buttons=buttons, composing=True)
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
    state = Buttons(session).state
    asked = (
        next((each for each in state.requests if each.id == request_id), None) if state else None
    )
    if asked is None:
        raise Conflict("The agent no longer waits for this answer.")
    if request.method == "GET":
        return await dialog(request, "request", session=session, asked=asked)
    answers = _answers(request, asked)
    await service.answer(session, request_id, parse_form(request, AnswerInput, answers=answers))
    return done()


def _answers(request: HttpRequest, asked: Request) -> dict[str, str | list[str]]:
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
    for event in Event.objects.filter(seq__gt=after, type="session_switched").order_by("seq"):
        if event.data.get("from_id") == place["to_id"]:
            place = {"to_id": event.data["to_id"], "seq": event.seq}
    return JsonResponse(place)
