"""Join a task's two files.

`ui_messages.json` has the timeline and the usage, and is never shortened to fit the context. It
lacks most tool results: they are in the text of the next request, or in the API history.
"""

import heapq
import re
from collections.abc import Iterator
from typing import NamedTuple

from sessions_app.core.entries import Json, ToolKind
from sessions_app.core.records import milliseconds
from sessions_app.readers.fields import json_object, mapping, text
from sessions_app.readers.formats import anthropic
from sessions_app.readers.formats.cline_tasks import calls

ADDED = "sessionyard"  # the key of what is added to a message
OUTPUTS = ("command_output", "mcp_server_response", "subtask_result", "codebase_search_result")
_HEADING = re.compile(
    r"^\[(\w{1,40})(?: (?:for|to|in) (?s:(?!\n\[\w+[ \]]).){0,8000}?)?\] Result:\s*", re.MULTILINE
)
_AFTER_RESULT = re.compile(
    r"\n\s*(?:<environment_details>|# (?i:todo list|task_progress)|\[Tool[ \]]|Loading\.\.\.\Z)"
)
_DIRECTORY = re.compile(r"^# Current Work(?:ing|space) Directory \((.+)\) Files$", re.MULTILINE)
_MODEL = re.compile(r"<model>([^<\n]{1,200})</model>")
_NO_CALL = ("attempt_completion", "ask_followup_question", "plan_mode_respond", "act_mode_respond")


class Result(NamedTuple):
    tool: str
    text: str
    failed: bool = False


class _Joiner:
    def __init__(self) -> None:
        self.cwd = ""
        self.request: Json = {}
        self.stopped = False
        self.earlier: list[tuple[ToolKind, Json]] = []  # unanswered calls of the request before
        self.latest: list[tuple[ToolKind, Json]] = []
        self.tool_names: dict[str, str] = {}

    def panel_message(self, message: Json) -> None:
        form, body = text(message.get("say") or message.get("ask")), text(message.get("text"))
        if form == "api_req_started":
            info = json_object(body)
            self.request, self.stopped = message, info.get("cancelReason") == "user_cancelled"
            self.earlier, self.latest = self.latest or self.earlier, []
            request = text(info.get("request"))
            self.answer(list(_results_in(request)), request)
        elif form in OUTPUTS and self.latest:
            outputs = _additions(self.latest[-1][1]).setdefault("output", [])
            outputs += [body] if body else []
        elif form in ("text", "reasoning") and self.stopped:
            _additions(message)["stopped"] = True
        elif not message.get("partial") and (call := calls.call(form, body)) and call.tool:
            self.latest.append((call.tool.kind, message))

    def api_message(self, message: Json) -> None:
        results, texts = [], []
        for block in anthropic.blocks(message.get("content")):
            if block.get("type") == "tool_use":
                self.tool_names[text(block.get("id"))] = text(block.get("name"))
            elif block.get("type") == "tool_result":
                name = self.tool_names.get(text(block.get("tool_use_id")), "")
                body = _HEADING.sub("", anthropic.plain_text(block.get("content")), count=1)
                results.append(Result(name, body, bool(block.get("is_error"))))
            elif message.get("role") == "user":
                texts.append(text(block.get("text")))
        request = "\n\n".join(texts)
        self.answer([*results, *_results_in(request)], request)

    def answer(self, results: list[Result], request: str) -> None:
        """A result names only its tool, so it goes to the first waiting call of that kind."""
        details = request.rpartition("<environment_details>")[2]
        if not self.cwd and (directory := _DIRECTORY.search(details)):
            self.cwd = directory[1]
        if model := _MODEL.search(details):
            _additions(self.request)["model"] = model[1]
        for result in (each for each in results if each.tool not in _NO_CALL):
            kind = calls.kind_of(result.tool)
            for waiting, call in (*self.earlier, *self.latest):
                if waiting == kind and "result" not in call.get(ADDED, ()):
                    _additions(call).update(result=result.text, failed=result.failed)
                    break


def join(panel: list[Json], history: list[Json]) -> str:
    """Add to each of the panel's messages what it lacks. Returns the task's directory."""
    joiner = _Joiner()
    for message in panel:
        message.pop(ADDED, None)
    if panel and panel[0].get("say") == "text":  # the task had no form of its own at first
        _additions(panel[0])["task"] = True
    timed = (message for message in history if message.get("ts"))
    for message in heapq.merge(panel, timed, key=lambda each: milliseconds(each.get("ts")) or 0):
        (joiner.api_message if "role" in message else joiner.panel_message)(message)
    return joiner.cwd


def _additions(message: Json) -> Json:
    return mapping(message.setdefault(ADDED, {}))


def _results_in(request: str) -> Iterator[Result]:
    _, *pieces = _HEADING.split(request)
    for tool, body in zip(pieces[::2], pieces[1::2], strict=True):
        yield Result(tool, _AFTER_RESULT.split(body, maxsplit=1)[0].rstrip())
