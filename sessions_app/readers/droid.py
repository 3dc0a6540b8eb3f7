"""Droid's store: <project>/<id>.jsonl, with the model and the totals in <id>.settings.json."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Json, Kind, PlanStep
from sessions_app.core.items import Facts, Item, Title, Turn, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers.base import Source
from sessions_app.readers.fields import count, mapping, split_injected, text
from sessions_app.readers.files import read_optional_json
from sessions_app.readers.formats import anthropic
from sessions_app.readers.jsonl import JsonlReader
from sessions_app.readers.parsing import GENERATED_TITLE, GIVEN_TITLE

_TOOLS = tool_calls.ToolNames(
    tools={"execute": "bash", "create": "write", "applypatch": "patch", "fetchurl": "webfetch"},
    arguments={"old_str": "old_string", "new_str": "new_string", "changes": "edits"}
    | dict.fromkeys(("directory_path", "folder"), "dir_path"),
)
_EXIT_CODE = re.compile(r"\s*\[Process exited with code (-?\d{1,9})\]\s*\Z")
_DIRECTORY = re.compile(r"^(?:% pwd\n|Current folder: )(\S.*)", re.MULTILINE)
_FILE = re.compile(r"Contents of .+ \(lines \d+.\d+ of \d+\):\n")
_STEP = re.compile(r"^\s*(?:\d+\.|-)? ?\[(\w+)\] (.+)", re.MULTILINE)
_CUSTOM_MODEL = re.compile(r"custom:(.+?)(?:-\d)?")
_INTERRUPTIONS = ("Request interrupted by user", "Request cancelled by user")
_ENDINGS: dict[str, Turn] = {
    "completed": "completed",
    "spec_handoff": "completed",
    "cancelled": "cancelled",
    "permission_rejected": "cancelled",
}


class SessionStart(Struct, tag="session_start", rename="camel"):
    cwd: str = ""
    session_title: str = ""
    is_session_title_manually_set: bool = False
    title: str = ""  # the first prompt, until a newer version replaces it
    session_title_auto_stage: Any = None
    calling_session_id: str = ""
    calling_tool_use_id: str = ""


class Content(Struct, rename="camel"):
    role: str
    content: Any = None
    visibility: str = ""
    model_id: str = ""


class Message(Struct, tag="message"):
    message: Content
    timestamp: Any = None


class Compaction(Struct, tag="compaction_state", rename="camel"):
    summary_text: str = ""
    timestamp: Any = None


class Outcome(Struct, tag="agent_turn_outcome"):
    reason: str = ""


Record = SessionStart | Message | Compaction | Outcome


class DroidReader(JsonlReader):
    version = anthropic.FORMAT_VERSION
    logs = ("**/{key}.jsonl",)
    sidecars = ("{stem}.settings.json",)
    record_type = Record
    ignored_types = ("todo_state", "session_end")

    def context(self, source: Source) -> Json:
        settings = read_optional_json(self.sidecar_paths(Path(source.path))[0])
        names = ("model", "tokenUsage", "providerLockTimestamp")
        return {name: settings[name] for name in names if name in settings}

    def parse_context(self, context: Json) -> Iterator[Item]:
        totals = mapping(context.get("tokenUsage"))
        yield Usage(
            "",
            _model(text(context.get("model"))),
            milliseconds(context.get("providerLockTimestamp")),
            input=count(totals.get("inputTokens")),
            cache_read=count(totals.get("cacheReadTokens")),
            cache_write=count(totals.get("cacheCreationTokens")),
            output=count(totals.get("outputTokens")),
        )

    def parse(self, record: Record) -> Iterable[Item]:
        match record:
            case SessionStart():
                return _start(record)
            case Message():
                return _message(record.message)
            case Compaction():
                return [Entry(Kind.COMPACTION, record.summary_text)]
            case Outcome():
                return [Facts(turn=_ENDINGS.get(record.reason, "error"))]


def _model(name: str) -> str:
    """A model of the user's own is saved with a prefix, and with its place in their list."""
    return found[1] if (found := _CUSTOM_MODEL.fullmatch(name)) else name


def _start(start: SessionStart) -> Iterator[Item]:
    yield Facts(cwd=start.cwd)
    if parent := start.calling_session_id:
        yield Facts(subagent=True, parent_key=parent, call_id=start.calling_tool_use_id or None)
    if start.is_session_title_manually_set:
        yield Title(start.session_title or start.title, GIVEN_TITLE)
    elif start.session_title not in ("", "New Session"):
        yield Title(start.session_title, GENERATED_TITLE)
    elif start.session_title_auto_stage:
        yield Title(start.title, GENERATED_TITLE)


def _message(message: Content) -> Iterator[Item]:
    is_user = message.role == "user"
    body = anthropic.plain_text(message.content) if is_user else ""
    if body.strip(" []") in _INTERRUPTIONS:
        yield Entry(Kind.INTERRUPTION)
    elif is_user and message.visibility == "user_only":
        yield Entry(Kind.ERROR if "Error" in body[:30] else Kind.NOTICE, body)
    else:
        blocks = anthropic.blocks(message.content)
        added = [each for each in blocks if is_user and _is_added(each, message)]
        if context := anthropic.plain_text(added):
            yield Entry(Kind.CONTEXT, context)
        if directory := _DIRECTORY.search(context):  # the first format has it nowhere else
            yield Facts(cwd=directory[1])
        own = [each for each in blocks if each not in added]
        for entry in anthropic.entries(message.role, own, _TOOLS):
            entry.model = _model(message.model_id)
            yield _result(entry) if entry.kind is Kind.RESULT else _with_steps(entry)


def _is_added(block: Json, message: Content) -> bool:
    """Whether the program put this text under the user's role."""
    body = text(block.get("text"))
    is_reminder = body.startswith("<system-reminder>") and not split_injected(body)[1]
    return bool(body and (message.visibility == "llm_only" or is_reminder or _FILE.match(body)))


def _result(entry: Entry) -> Entry:
    if stated := _EXIT_CODE.search(entry.text[-100:]):
        entry.text, entry.exit_code = entry.text.removesuffix(stated[0]), int(stated[1])
    entry.failed |= entry.text.startswith('{"success":false')
    return entry


def _with_steps(entry: Entry) -> Entry:
    """Newer versions write a plan as a numbered list."""
    if entry.tool and entry.tool.kind == "plan" and not entry.tool.steps:
        listed = _STEP.findall(text(entry.tool.input.get("todos")))
        entry.tool.steps = [PlanStep(step, status) for status, step in listed]
        entry.tool.subject = tool_calls.progress(entry.tool.steps)
    return entry
