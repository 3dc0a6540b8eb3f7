"""What the user does in a review: comments, "viewed" marks, and the project's check."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseStopPolling

from agents_app.actions import index_client, service
from agents_app.actions.review import checks, comments, looks, notes
from agents_app.actions.review.subject import Subject
from agents_app.inputs import CommentInput, MessageInput, ReviewInput
from agents_app.views.control_state import ControlState
from agents_app.views.forms import CommentForm, CommentTextForm, MessageForm, ViewedForm
from agents_app.views.htmx import dialog, done, trigger
from sessions_app.http import require_safe_or_post
from sessions_app.queries import find_session


def _listed_subject(reference: str) -> Subject:
    subject = Subject(find_session(reference))
    subject.reuse_listing()
    return subject


async def load_subject(reference: str) -> Subject:
    return await index_client.read_slowly(lambda: Subject(find_session(reference)))


@require_POST
def record_look(request: HttpRequest, reference: str) -> HttpResponse:
    looks.record(_listed_subject(reference))
    return done()


@require_POST
def mark_viewed(request: HttpRequest, reference: str) -> HttpResponse:
    subject, form = _listed_subject(reference), ViewedForm.read(request).cleaned_data
    subject.require_file(form["path"])
    with notes.editing(subject.folder) as own:
        own.viewed[form["path"]] = form["version"]
    return done()


@require_POST
def add_comment(request: HttpRequest, reference: str) -> HttpResponse:
    fields = CommentForm.read(request).cleaned_data
    quote = fields.pop("quote")
    comments.add(_listed_subject(reference), CommentInput(**fields), quote)
    return done(published=True)


@require_POST
def change_comment(request: HttpRequest, reference: str, comment_id: str) -> HttpResponse:
    text = CommentTextForm.read(request).cleaned_data["text"]
    comments.change(_listed_subject(reference), comment_id, text)
    return done(published=True)


@require_safe_or_post
async def send_review(request: HttpRequest, reference: str) -> HttpResponse:
    subject = await load_subject(reference)
    if request.method == "GET":
        controls = await index_client.read(lambda: ControlState(subject.session))
        return await dialog(request, "review", subject=subject, sending=controls.actions.message)
    message = MessageForm.read(request).as_input()
    await comments.send(subject.session, ReviewInput(text=message.text or "", force=message.force))
    return done("Sent to the agent", published=True)


@require_POST
async def run_check(request: HttpRequest, reference: str) -> HttpResponse:
    await checks.checks.start(await load_subject(reference))
    return done(published=True)


@require_POST
async def cancel_check(request: HttpRequest, reference: str) -> HttpResponse:
    await checks.checks.cancel((await load_subject(reference)).folder)
    return done(published=True)


@require_POST
async def report_check(request: HttpRequest, reference: str) -> HttpResponse:
    subject = await load_subject(reference)
    text = await index_client.read_slowly(lambda: checks.failure_report(checks.state_of(subject)))
    await service.send_message(subject.session, MessageInput(text=text))
    return done("Sent to the agent", published=True)


@require_safe
def check_output(request: HttpRequest, reference: str) -> HttpResponse:
    check = checks.checks.running(Subject(find_session(reference)).folder)
    if check is None:
        return trigger(HttpResponseStopPolling(headers={"HX-Reswap": "none"}), published=True)
    return render(request, "agents/review/check_output.html", {"check": check})
