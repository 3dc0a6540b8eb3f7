"""What a message or a resume sends to a session."""

from collections.abc import Iterable

from agents_app import lifecycle, standing
from agents_app.delegation import context
from agents_app.inputs import ImageInput, MessageInput
from agents_app.profiles import profile
from agents_app.runner import Runner, new_message
from sessions_app.errors import Conflict
from sessions_app.models import Session
from sessions_app.stores.entries import Image
from sessions_app.stores.injected_text import GO_ON, GO_ON_WITHOUT_SUBAGENTS
from sessions_app.stores.journal.schema import SESSIONYARD, Message, Queued, Trigger
from sessions_app.stores.journal.state import State


def compose(text: str, images: Iterable[ImageInput]) -> Message:
    message = new_message(text)
    message.images = [Image(each.media_type, each.data) for each in images]
    return message


def message_of(given: MessageInput) -> Message | None:
    text = given.text if given.text and given.text.strip() else ""
    return compose(text, given.images) if text or given.images else None


def require_resumable(session: Session, runner: Runner | None, force: bool) -> None:
    """Refuse now what would fail later, and a second writer, which only Codex refuses itself."""
    if runner and runner.conversation.agent:
        return
    if reason := standing.why_not_resume(session):
        raise Conflict(reason)
    suspicion = standing.suspected_writer(session)
    if suspicion and not force:
        raise Conflict(f'{suspicion} To go on all the same, send "force": true.')
    if reason := standing.why_not_launch(session, profile(session.agent)):
        raise Conflict(reason)


async def send(runner: Runner, message: Message) -> None:
    _require_interaction(runner.state)
    async with runner.lock:
        if runner.state.ended:
            runner.reopen(Queued(message=message))
        else:
            runner.enqueue(message)


async def resume(runner: Runner, given: MessageInput) -> None:
    state, message = runner.state, message_of(given)
    if message:
        _require_interaction(state)
    async with runner.lock:
        lifecycle.require(state, Trigger.RESUME)
        if message is None and not state.queue:
            message = _go_on(state)
        # The text goes ahead of held messages, but never ahead of the task itself.
        first = state.prompt is not None
        runner.reopen(*([Queued(message=message, first=first)] if message else []))


def _go_on(state: State) -> Message | None:
    """What a resume with no text sends. None if the session has no work left."""
    if not state.last_turn_is_unfinished:
        return new_message(GO_ON_WITHOUT_SUBAGENTS, SESSIONYARD) if state.stopped_children else None
    message = new_message(GO_ON, sender=SESSIONYARD)
    message.settings = state.prompt.settings if state.prompt else None
    if state.prompt and profile(state.opened.agent).forgets_cut_prompt:
        earlier = state.prompt.context if state.prompt.sender == SESSIONYARD else ""
        message.context = earlier or f"You were asked:\n{context.task(state.prompt.text)}"
    return message


def _require_interaction(state: State) -> None:
    if not state.settings.allow_user_interaction:
        raise Conflict(
            "This session was started with allow_user_interaction off, and takes no messages."
        )
