"""An agent's permission requests and questions, as the user sees and answers them."""

import json
import secrets
from collections.abc import Mapping

from agents_app.acp.tool_calls import AcpToolCall
from sessions_app.core.entries import Json
from sessions_app.journal.schema import Option, Question, UserRequest

_TITLE_LENGTH = 300
_FORM_OPTIONS = [Option("accept", "allow_once", "Answer"), Option("decline", "reject_once", "Skip")]


def permission_request(call: AcpToolCall, options: list[Json]) -> UserRequest:
    request = UserRequest(
        id=secrets.token_hex(6),
        title=call.title[:_TITLE_LENGTH],
        options=[Option(str(o["optionId"]), str(o["kind"]), str(o["name"])) for o in options],
        command=call.command,
        changes=call.changes,
        text=call.text,
    )
    if questions := call.meta.get("qwenQuestions"):
        request.kind = "question"
        request.questions = [tool_question(n, each) for n, each in enumerate(questions)]
    elif call.kind == "switch_mode":
        request.kind = "plan"
        request.text = str(call.input.get("plan") or call.text)
    elif call.input and not (request.command or request.changes):
        request.text = json.dumps(call.input, ensure_ascii=False, indent=2)
    return request


def permission_answer(option_id: str | None, answers: Mapping[str, object]) -> Json:
    if option_id is None:
        return {"outcome": {"outcome": "cancelled"}}
    answer: Json = {"outcome": {"outcome": "selected", "optionId": option_id}}
    if answers:  # Qwen Code's questions
        answer["answers"] = {
            name: ", ".join(value) if isinstance(value, list) else value
            for name, value in answers.items()
        }
    return answer


def form_request(params: Json) -> UserRequest:
    if params.get("mode", "form") != "form":
        raise ValueError("only forms were offered")
    form = params.get("requestedSchema") or {}
    message = str(params["message"])
    return UserRequest(
        id=secrets.token_hex(6),
        kind="question",
        title=message[:_TITLE_LENGTH],
        text=message if len(message) > _TITLE_LENGTH else "",
        options=_FORM_OPTIONS,
        questions=[
            Question(
                name=name,
                type=str(field.get("type") or "string"),
                title=str(field.get("title") or name),
                description=str(field.get("description") or ""),
                choices=_choices(field.get("items") or field),
                required=name in (form.get("required") or []),
                default=_as_form_values(field.get("default")),
            )
            for name, field in (form.get("properties") or {}).items()
        ],
    )


def form_answer(option_id: str | None, answers: Mapping[str, object]) -> Json:
    if option_id == "accept":
        return {"action": "accept", "content": answers}
    return {"action": option_id or "cancel"}


def _as_form_values(default: object) -> list[str]:
    values = default if isinstance(default, list) else [default]
    return [
        each if isinstance(each, str) else json.dumps(each) for each in values if each is not None
    ]


def _choices(field: Json) -> dict[str, str]:
    titled = field.get("oneOf") or field.get("anyOf") or []
    plain = {str(value): str(value) for value in field.get("enum") or []}
    return plain | {
        str(each["const"]): _label(each.get("title") or each["const"], each) for each in titled
    }


def _label(title: object, choice: Json) -> str:
    description = choice.get("description")
    return f"{title}: {description}" if description and description != title else str(title)


def tool_question(number: int, question: Json) -> Question:
    """One question of the tool with which most agents ask the user."""
    return Question(
        name=str(number),
        type="array" if question.get("multiSelect") or question.get("multiple") else "string",
        title=str(question.get("header") or ""),
        description=str(question["question"]),
        choices={
            str(each["label"]): _label(each["label"], each)
            for each in question.get("options") or []
        },
    )
