"""The requests of Codex's daemon, as the user sees and answers them. No I/O."""

import json
import secrets
from collections.abc import Callable

from agents_app.acp.requests import form_answer, form_request, tool_question
from agents_app.runtime.requests import Decision
from sessions_app.core.entries import FileEdit, Json
from sessions_app.journal.schema import Option, UserRequest

FILE_CHANGE = "item/fileChange/requestApproval"
_ALLOW, _DENY = Option("accept", "allow_once", "Allow"), Option("decline", "reject_once", "Deny")
_TITLE_LENGTH = 300

Reply = Callable[[Decision], Json]


def describe(method: str, params: Json, changes: list[Json]) -> tuple[UserRequest, Reply] | None:
    """The request, and how to word an answer to it. None for one that is not for the user."""
    request = UserRequest(id=secrets.token_hex(6), title="", options=[_ALLOW, _DENY])
    request.text = str(params.get("reason") or "")
    if method == "item/commandExecution/requestApproval":
        request.command = str(params.get("command") or "")
        request.title = (request.command or "Run a command")[:_TITLE_LENGTH]
        if network := params.get("networkApprovalContext"):
            request.text += f"\nNetwork access: {json.dumps(network)}"
        return request, _approval
    if method == FILE_CHANGE:
        request.changes = list(map(_edit, changes))
        request.title = f"Edit {', '.join(e.path for e in request.changes) or 'files'}"
        request.title = request.title[:_TITLE_LENGTH]
        return request, _approval
    if method == "item/permissions/requestApproval":
        wanted = {name: value for name, value in params["permissions"].items() if value}
        request.title = "Grant more permissions for this turn"
        request.text += f"\n{json.dumps(wanted, indent=2)}"
        return request, lambda decision: {
            "permissions": wanted if decision.option_id == _ALLOW.id else {},
            "scope": "turn",
        }
    if method == "item/tool/requestUserInput":
        return _questions(request, params["questions"])
    if method == "mcpServer/elicitation/request":
        form = form_request(params)
        if not form.questions:  # the approval of an MCP tool's call
            form.kind, form.options = "permission", [_ALLOW, _DENY]
            form.text = json.dumps((params.get("_meta") or {}).get("tool_params", {}), indent=2)
        return form, lambda decision: form_answer(decision.option_id, decision.answers)
    return None


def _approval(decision: Decision) -> Json:
    return {"decision": decision.option_id}


def _edit(change: Json) -> FileEdit:
    path, text = change["path"], change["diff"]
    match change["kind"]["type"]:
        case "add":
            return FileEdit(path, new=text, action="create")
        case "delete":
            return FileEdit(path, old=text, action="delete")
    return FileEdit(path, patch=text)


def _questions(request: UserRequest, questions: list[Json]) -> tuple[UserRequest, Reply]:
    request.kind = "question"
    request.questions = [tool_question(number, each) for number, each in enumerate(questions)]
    request.title = request.questions[0].description[:_TITLE_LENGTH]
    request.options = [
        Option(_ALLOW.id, _ALLOW.kind, "Answer"),
        Option(_DENY.id, _DENY.kind, "Skip"),
    ]
    return request, lambda decision: {
        "answers": {
            questions[int(number)]["id"]: {"answers": [answer]}
            for number, answer in decision.answers.items()
        }
    }
