"""What an agent's hook reports, in one shape for Claude Code, Qwen Code and Gemini CLI. No I/O."""

import json
import secrets
from enum import Enum, auto

from msgspec import Struct

from agents_app.acp.requests import tool_question
from agents_app.runtime.requests import Decision
from sessions_app.core import tool_calls
from sessions_app.core.entries import FileEdit, Json
from sessions_app.journal.schema import Option, UserRequest

ALLOW, DENY = Option("allow", "allow_once", "Allow"), Option("deny", "reject_once", "Deny")
_TITLE_LENGTH = 300


class Change(Enum):
    STARTED = auto()
    ASKED = auto()
    CALL_DECIDED = auto()  # a tool call runs or has run, so its request is answered
    TURN_CHANGED = auto()  # a turn began or ended, so the session's own requests are over
    ENDED = auto()


_CHANGES = {
    "SessionStart": Change.STARTED,
    "SessionEnd": Change.ENDED,
    **dict.fromkeys(("PermissionRequest", "ToolPermission"), Change.ASKED),
    **dict.fromkeys(
        ("PreToolUse", "PostToolUse", "PostToolUseFailure", "AfterTool"), Change.CALL_DECIDED
    ),
    **dict.fromkeys(
        ("UserPromptSubmit", "Stop", "BeforeAgent", "AfterAgent", "idle_prompt"),
        Change.TURN_CHANGED,
    ),
}


class HookEvent(Struct):
    session_id: str
    hook_event_name: str
    notification_type: str = ""
    agent_id: str | None = None  # of the subagent that it concerns
    tool_name: str = ""
    tool_input: Json = {}
    details: Json = {}  # Gemini CLI's description of its dialog
    permission_mode: str | None = None

    @property
    def change(self) -> Change | None:
        return _CHANGES.get(self.notification_type or self.hook_event_name)

    def request(self) -> UserRequest:
        """The request that the event asks or answers, with a new id."""
        request = UserRequest(id=secrets.token_hex(6), title="", options=[ALLOW, DENY])
        if self.details:
            _describe_dialog(request, self.details)
        else:
            _describe_call(request, self.tool_name, self.tool_input)
        request.title = request.title[:_TITLE_LENGTH]
        return request

    def reply(self, decision: Decision) -> str:
        """What a waiting PermissionRequest hook prints."""
        verdict: Json = {"behavior": "deny", "message": "The user denied this."}
        if decision.option_id == ALLOW.id:
            verdict = {"behavior": "allow", "updatedInput": dict(self.tool_input)}
            if decision.answers:
                questions = self.tool_input["questions"]
                verdict["updatedInput"]["answers"] = {
                    questions[int(name)]["question"]: ", ".join(value)
                    if isinstance(value, list)
                    else value
                    for name, value in decision.answers.items()
                }
        output = {"hookEventName": "PermissionRequest", "decision": verdict}
        return json.dumps({"hookSpecificOutput": output})


class HookMessage(Struct):
    """One line from hook.py."""

    version: int
    agent: str
    pid: int
    time: float
    waits: bool
    event: HookEvent


def _describe_call(request: UserRequest, name: str, given: Json) -> None:
    tool, request.changes = tool_calls.describe(name, given)
    request.title = f"{name} {tool.subject}".strip()
    if tool.kind == "command":
        request.title = request.command = tool.subject
    elif isinstance(given.get("questions"), list):
        _describe_questions(request, given["questions"])
    elif isinstance(given.get("plan"), str):
        request.kind, request.title, request.text = "plan", "Approve the plan", given["plan"]
    elif not request.changes:
        request.text = json.dumps(tool.input, ensure_ascii=False, indent=2)


def _describe_dialog(request: UserRequest, details: Json) -> None:
    request.title = str(details.get("title") or "Permission")
    if command := details.get("command"):
        request.title = request.command = str(command)
    elif path := details.get("filePath"):
        request.changes = [FileEdit(str(path), patch=str(details.get("fileDiff") or ""))]
    elif details.get("type") == "ask_user":
        _describe_questions(request, details.get("questions") or [])
    elif details.get("type") == "exit_plan_mode":
        request.kind = "plan"
    else:
        request.text = json.dumps(details, ensure_ascii=False, indent=2)


def _describe_questions(request: UserRequest, questions: list[Json]) -> None:
    request.kind = "question"
    request.questions = [tool_question(number, each) for number, each in enumerate(questions)]
    request.title = request.questions[0].description if questions else request.title
    request.options = [Option(ALLOW.id, ALLOW.kind, "Answer"), Option(DENY.id, DENY.kind, "Skip")]


def is_same_call(one: UserRequest, other: UserRequest) -> bool:
    """Hooks give a request no id, and name a file by a relative path at times."""
    if one.changes and other.changes:
        first, second = one.changes[0].path, other.changes[0].path
        return first.endswith(second) or second.endswith(first)
    return one.title == other.title and one.command == other.command
