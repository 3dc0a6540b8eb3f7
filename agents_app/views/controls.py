"""What the buttons and the message box of a session do."""

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_POST, require_safe

from agents_app.actions import index_client, service, terminal_sessions
from agents_app.actions.end_program import target
from agents_app.runtime.supervisor import supervisor
from agents_app.views import commands
from agents_app.views.control_state import ControlState
from agents_app.views.forms import AnswerForm, EndProgramForm, MessageForm
from agents_app.views.htmx import dialog, done, go_to
from sessions_app.core.event_types import EventType
from sessions_app.http import HtmxRequest, require_safe_or_post
from sessions_app.links import session_url
from sessions_app.models import Event, Session
from sessions_app.views.parameters import Parameters, Position


class FollowParameters(Parameters):
    after: Position = 0  # an event's seq


async def _controls(session: Session) -> ControlState:
    return await index_client.read(lambda: ControlState(session))


@require_POST
async def cancel(request: HtmxRequest, reference: str) -> HttpResponse:
    session = await service.cancel(await service.find(reference))
    return done("Its turn was stopped.") if session.is_active else _report(request, session)


@require_safe_or_post
async def end_program(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    if request.method == "GET":
        process = await sync_to_async(target)(session)
        return await dialog(request, "end-program", session=session, target=process)
    pid = EndProgramForm.read(request).cleaned_data["pid"]
    return done(await service.end_terminal_program(session, confirmed=True, pid=pid))


@require_POST
async def show_in_terminal(request: HttpRequest, reference: str) -> HttpResponse:
    pane = await service.show_in_terminal(await service.find(reference))
    return done(f"Selected {pane} in tmux")


@require_POST
async def pause(request: HttpRequest, reference: str) -> HttpResponse:
    await service.pause(await service.find(reference))
    return done("Paused. Messages wait until you resume.")


@require_POST
async def complete(request: HtmxRequest, reference: str) -> HttpResponse:
    return _report(request, await service.complete(await service.find(reference)))


def _report(request: HtmxRequest, ended: Session) -> HttpResponse:
    """Show a toast with the outcome, except on the session's own page, which shows it anyway."""
    on_its_page = session_url(ended.id) in (request.htmx.current_url or "")
    return done("" if on_its_page else ended.evidence)


@require_POST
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


@require_POST
async def send(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    controls, message = await _controls(session), MessageForm.read(request).as_input()
    if commands.is_command(message.text or ""):
        return await commands.run(request, session, message.text or "")
    sending = controls.actions.message
    if controls.runs_in_terminal and (sending.why_not or sending.risk) and not message.force:
        return await dialog(request, "resume", session=session, controls=controls, composing=True)
    await service.send_message(session, message)
    return done(sent=True)


@require_POST
async def fork(request: HttpRequest, reference: str) -> HttpResponse:
    session = await service.find(reference)
    forked = await service.fork(session, MessageForm.read(request).as_input())
    from_message_box = "asked" not in request.POST
    return go_to(forked, sent=True) if from_message_box else go_to(forked)


@require_POST
async def withdraw(request: HttpRequest, reference: str, message_id: str) -> HttpResponse:
    await service.withdraw(await service.find(reference), message_id)
    return done("Withdrawn")


@require_safe_or_post
async def answer(request: HttpRequest, reference: str, request_id: str) -> HttpResponse:
    session = await service.find(reference)
    asked = supervisor.requests.get(terminal_sessions.request_key(session), request_id)
    if request.method == "GET":
        return await dialog(request, "request", session=session, asked=asked)
    form = AnswerForm.read(request, questions=asked.questions)
    await service.answer(session, request_id, form.as_input())
    return done()


@require_safe
def follow(request: HttpRequest, reference: str) -> HttpResponse:
    """The session to show after the automatic switches that a page missed while it loaded."""
    after = FollowParameters.read(request.GET).after
    place = {"to_id": reference, "seq": after}
    for event in Event.objects.filter(seq__gt=after, type=EventType.SESSION_SWITCHED).order_by(
        "seq"
    ):
        if event.data.get("from_id") == place["to_id"]:
            place = {"to_id": event.data["to_id"], "seq": event.seq}
    return JsonResponse(place)
