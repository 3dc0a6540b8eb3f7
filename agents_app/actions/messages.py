"""Builds the messages that go to a session, and sends them or resumes it."""

from collections.abc import Iterable

from agents_app.actions import recap
from agents_app.inputs import ImageInput, MessageInput
from agents_app.profiles.registry import profile
from agents_app.runtime import lifecycle
from agents_app.runtime.runner import Runner, new_message
from sessions_app.core.entries import Image
from sessions_app.core.injected_text import CONTINUE_PROMPT, CONTINUE_WITHOUT_SUBAGENTS_PROMPT
from sessions_app.core.status import Reason
from sessions_app.journal.schema import SESSIONYARD, Queued, QueuedMessage, Trigger
from sessions_app.journal.state import JournalState


def compose(text: str, images: Iterable[ImageInput]) -> QueuedMessage:
    message = new_message(text)
    message.images = [Image(each.media_type, each.data) for each in images]
    return message


def from_input(request: MessageInput) -> QueuedMessage | None:
    text = request.text if request.text and request.text.strip() else ""
    return compose(text, request.images) if text or request.images else None


async def send(runner: Runner, message: QueuedMessage) -> None:
    async with runner.lock:
        if runner.state.ended:
            runner.reopen(Queued(message=message))
        else:
            runner.enqueue(message)


async def resume(runner: Runner, request: MessageInput) -> None:
    state, message = runner.state, from_input(request)
    async with runner.lock:
        lifecycle.require(state, Trigger.RESUME)
        if message is None and not state.queue:
            message = _continuation_message(state)
        # The text goes ahead of held messages, but never ahead of the task itself.
        first = state.prompt is not None
        runner.reopen(*([Queued(message=message, first=first)] if message else []))
    for child in runner.open_children():
        if child.state.reason is Reason.MAX_COST:  # a tree that was paused as one goes on as one
            await resume(child, MessageInput())


def _continuation_message(state: JournalState) -> QueuedMessage | None:
    """What a resume with no text sends. None if the session has no work left."""
    if not state.last_turn_is_unfinished:
        return (
            new_message(CONTINUE_WITHOUT_SUBAGENTS_PROMPT, SESSIONYARD)
            if state.stopped_children
            else None
        )
    message = new_message(CONTINUE_PROMPT, sender=SESSIONYARD)
    message.settings = state.prompt.settings if state.prompt else None
    if state.prompt and profile(state.opened.agent).forgets_interrupted_prompt:
        earlier = state.prompt.context if state.prompt.sender == SESSIONYARD else ""
        message.context = earlier or f"You were asked:\n{recap.task(state.prompt.text)}"
    return message
