"""A session's open requests to the user, and the answers that release them."""

import asyncio
from dataclasses import dataclass, field

import msgspec

from agents_app import lifecycle
from agents_app.inputs import AnswerInput
from agents_app.journal import Journal
from sessions_app.errors import Conflict, Refusal
from sessions_app.stores.journal.schema import Answered, Asked, Phase, Question, Request, Trigger

_TYPES: dict[str, type] = {"number": float, "integer": int, "boolean": bool}


@dataclass(frozen=True)
class Decision:
    option_id: str | None = None  # None: the request was withdrawn
    answers: dict[str, object] = field(default_factory=dict)


class Approvals:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._waiting: dict[str, asyncio.Future[Decision]] = {}
        self.accepting = True  # false while a turn is being stopped

    async def ask(self, request: Request) -> Decision:
        state = self._journal.state
        if not self.accepting or not lifecycle.allows(state, Trigger.ASK):
            return Decision()
        decided = self._waiting[request.id] = asyncio.Future[Decision]()
        self._journal.append(Asked(request=request))
        self._journal.append(lifecycle.move(state, Trigger.ASK, "The agent waits for your answer"))
        try:
            return await decided
        finally:
            self._settle(request.id, Decision())  # the agent may have taken it back

    def answer(self, request_id: str, given: AnswerInput) -> None:
        request = next((r for r in self._journal.state.requests if r.id == request_id), None)
        if request is None or request_id not in self._waiting:
            raise Conflict(f"The request {request_id!r} is not waiting for an answer")
        option = next((each for each in request.options if each.id == given.option_id), None)
        if option is None:
            choices = ", ".join(each.id for each in request.options)
            raise Refusal(f"Unknown option_id {given.option_id!r}; the choices are {choices}")
        questions = request.questions if option.kind.startswith("allow") else []
        values = {each.name: _value(each, given.answers.get(each.name)) for each in questions}
        answers = {name: value for name, value in values.items() if value is not None}
        self._settle(request_id, Decision(option.id, answers))

    def withdraw_all(self) -> None:
        for request_id in list(self._waiting):
            self._settle(request_id, Decision())

    def _settle(self, request_id: str, decision: Decision) -> None:
        decided = self._waiting.pop(request_id, None)
        if decided is None:
            return
        if not decided.done():
            decided.set_result(decision)
        state = self._journal.state
        self._journal.append(Answered(request_id=request_id, option_id=decision.option_id))
        if state.phase is not Phase.NEEDS_YOU or self._waiting:
            return
        if state.pid is None:
            self._journal.append(lifecycle.move(state, Trigger.START, "Starting the agent"))
        else:
            trigger = Trigger.WORK if state.in_turn else Trigger.REST
            self._journal.append(lifecycle.move(state, trigger, f"Process {state.pid} is alive"))


def _value(question: Question, given: object) -> object:
    """The answer in the type that the agent asked for; None for no answer."""
    label = question.title or question.name
    if given in (None, "", []):
        if question.required:
            raise Refusal(f"{label} needs an answer")
        return None
    chosen = given if isinstance(given, list) else [str(given)]
    if question.choices and not question.choices.keys() >= set(chosen):
        raise Refusal(f"The choices for {label} are {', '.join(question.choices)}")
    if question.type == "array":
        return chosen
    try:
        return msgspec.convert(given, _TYPES.get(question.type, str), strict=False)
    except msgspec.ValidationError:
        raise Refusal(f"{label} must be of type {question.type}") from None
