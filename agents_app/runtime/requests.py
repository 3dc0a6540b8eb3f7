"""The requests that wait for the user's answer, by session, whoever started it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import msgspec

from agents_app.inputs import AnswerInput
from sessions_app.core.errors import Conflict, UserError
from sessions_app.journal.schema import Question, UserRequest

_TYPES: dict[str, type] = {"number": float, "integer": int, "boolean": bool}


@dataclass(frozen=True)
class Decision:
    option_id: str | None = None  # None: the request was withdrawn
    answers: dict[str, object] = field(default_factory=dict)


# Carries an answer to a terminal. If it raises, the request stays open.
Delivery = Callable[[Decision], Awaitable[None]]


@dataclass
class _OpenRequest:
    request: UserRequest
    on_close: Callable[[Decision], None]
    deliver: Delivery | None
    is_being_delivered: bool = False


class RequestBroker:
    """Each request is closed exactly once: by the first answer, or by being withdrawn."""

    def __init__(self) -> None:
        self._open: dict[str, dict[str, _OpenRequest]] = {}

    def add(
        self,
        session_id: str,
        request: UserRequest,
        on_close: Callable[[Decision], None],
        deliver: Delivery | None = None,
    ) -> None:
        self._open.setdefault(session_id, {})[request.id] = _OpenRequest(request, on_close, deliver)

    def pending(self, session_id: str) -> list[UserRequest]:
        return [each.request for each in list(self._open.get(session_id, {}).values())]

    def get(self, session_id: str, request_id: str) -> UserRequest:
        return self._find(session_id, request_id).request

    async def answer(self, session_id: str, request_id: str, answer: AnswerInput) -> None:
        waiting = self._find(session_id, request_id)
        decision = _decision(waiting.request, answer)
        if waiting.deliver:
            waiting.is_being_delivered = True
            try:
                await waiting.deliver(decision)
            finally:
                waiting.is_being_delivered = False
        self._close(session_id, request_id, decision)

    def withdraw(self, session_id: str, request_id: str) -> None:
        self._close(session_id, request_id, Decision())

    def withdraw_all(self, session_id: str) -> None:
        for request in self.pending(session_id):
            self.withdraw(session_id, request.id)

    def _close(self, session_id: str, request_id: str, decision: Decision) -> None:
        requests = self._open.get(session_id, {})
        if closed := requests.pop(request_id, None):
            if not requests:
                del self._open[session_id]
            closed.on_close(decision)

    def _find(self, session_id: str, request_id: str) -> _OpenRequest:
        found = self._open.get(session_id, {}).get(request_id)
        if found is None or found.is_being_delivered:
            raise Conflict(f"The request {request_id!r} is not waiting for an answer")
        return found


def _decision(request: UserRequest, answer: AnswerInput) -> Decision:
    if not request.options:
        raise Conflict("This request can be answered only in the agent's terminal.")
    option = next((each for each in request.options if each.id == answer.option_id), None)
    if option is None:
        choices = ", ".join(each.id for each in request.options)
        raise UserError(f"Unknown option_id {answer.option_id!r}; the choices are {choices}")
    questions = request.questions if option.kind.startswith("allow") else []
    values = {each.name: _convert_answer(each, answer.answers.get(each.name)) for each in questions}
    return Decision(option.id, {name: value for name, value in values.items() if value is not None})


def _convert_answer(question: Question, answer: object) -> object:
    """The answer in the type that the agent asked for; None for no answer."""
    label = question.title or question.name
    if answer in (None, "", []):
        if question.required:
            raise UserError(f"{label} needs an answer")
        return None
    chosen = answer if isinstance(answer, list) else [str(answer)]
    if question.choices and not question.choices.keys() >= set(chosen):
        raise UserError(f"The choices for {label} are {', '.join(question.choices)}")
    if question.type == "array":
        return chosen
    try:
        return msgspec.convert(answer, _TYPES.get(question.type, str), strict=False)
    except msgspec.ValidationError:
        raise UserError(f"{label} must be of type {question.type}") from None
