"""tasks/<id>/ui_messages.json: the messages of the extension's panel."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct, field

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Facts, Item, SubagentSpawn, Usage
from sessions_app.core.records import LATEST_TIME, milliseconds
from sessions_app.readers.base import Source, UnreadableSource
from sessions_app.readers.documents import Document, DocumentReader
from sessions_app.readers.fields import amount, count, json_object, mapping, objects, text
from sessions_app.readers.files import read_json_value, read_optional_json, read_optional_list
from sessions_app.readers.formats import openai
from sessions_app.readers.formats.cline_tasks import calls, joining
from sessions_app.readers.parsing import convert

_HISTORY, _ITEM = "api_conversation_history.json", "history_item.json"
_ERRORS = ("error", "api_req_failed", "mistake_limit_reached", "condense_context_error")
_NOTICES = {
    "diff_error": "An edit did not match the file",
    "clineignore_error": "An ignore file blocked access",
    "rooignore_error": "An ignore file blocked access",
    "user_feedback_diff": "The user changed the proposed edit",
    "sliding_window_truncation": "Older messages were dropped from the context",
}


class Added(Struct):
    task: bool = False
    stopped: bool = False
    model: str = ""
    result: str | None = None
    failed: bool = False
    output: list[str] = []


class Message(Struct, rename="camel"):
    ts: int
    say: str = ""
    ask: str = ""
    text: str = ""
    reasoning: str = ""
    images: Any = None
    partial: bool = False
    model_info: Json = {}
    context_condense: Json = {}
    added: Added = field(name=joining.ADDED, default_factory=Added)


class TaskReader(DocumentReader):
    version = 1
    documents: ClassVar[tuple[str, ...]] = ("tasks/{key}/ui_messages.json",)
    sidecars: ClassVar[tuple[str, ...]] = (_HISTORY, _ITEM)
    input_has_cache_since: ClassVar[int] = LATEST_TIME  # a task does not record its version

    def load(self, source: Source) -> Document:
        path = Path(source.path)
        panel = read_json_value(path)
        if not isinstance(panel, list):
            raise UnreadableSource("not a list of messages")
        cwd = joining.join(objects(panel), read_optional_list(path.with_name(_HISTORY)))
        item = read_optional_json(path.with_name(_ITEM))
        metadata = read_optional_json(path.with_name("task_metadata.json"))
        header = {
            "cwd": item.get("workspace") or cwd or _listed_directory(path.parent),
            "parent": item.get("parentTaskId"),
            "mode": item.get("mode"),
            "version": _last(metadata, "environment_history").get("cline_version"),
        }
        _name_models(objects(panel), objects(metadata.get("model_usage")))
        return Document(header, panel)

    def parse_context(self, context: Json) -> Iterator[Item]:
        facts = Facts(cwd=text(context.get("cwd")), agent_version=text(context.get("version")))
        facts.agent_version = facts.agent_version or None
        if parent := text(context.get("parent")):
            facts.subagent, facts.parent_key = True, parent
            facts.subagent_type = text(context.get("mode")) or None
        yield facts

    def time_of(self, record: Json) -> int | None:
        return milliseconds(record.get("ts"))

    def parse(self, record: Json) -> Iterator[Item]:
        message: Message = convert(record, Message)
        form = "task" if message.added.task else message.say or message.ask
        if form in ("api_req_started", "api_req_finished", "deleted_api_reqs", "subagent_usage"):
            yield from self._request(message, form)
        elif not message.partial and (call := calls.call(form, message.text)):
            yield from _call(message, call)
        else:
            yield from _said(message, form)

    def _request(self, message: Message, form: str) -> Iterator[Item]:
        info = json_object(message.text)
        read, written = count(info.get("cacheReads")), count(info.get("cacheWrites"))
        sent = count(info.get("tokensIn"))
        has_cache = info.get("apiProtocol") == "openai" or message.ts >= self.input_has_cache_since
        if has_cache and sent >= read + written:
            sent -= read + written
        if failure := text(info.get("streamingFailedMessage")):
            yield Entry(Kind.ERROR, _error_text(failure))
        elif form == "api_req_started":
            yield Facts(turn="cancelled" if info.get("cancelReason") else "open")
        yield Usage(
            "",
            text(message.model_info.get("modelId")) or message.added.model,
            input=sent,
            cache_read=read,
            cache_write=written,
            output=count(info.get("tokensOut")),
            cost=amount(info.get("cost")),
            provider=text(message.model_info.get("providerId")),
            outside_context=not form.startswith("api_req"),
        )


def _said(message: Message, form: str) -> Iterator[Item]:
    """The many forms that only drive the panel show nothing."""
    body = message.text or message.reasoning
    if form in ("task", "user_feedback"):
        yield Entry(Kind.PROMPT, body, images=openai.images(message.images))
    elif form == "condense_context" and message.context_condense:
        yield Entry(Kind.COMPACTION, text(message.context_condense.get("summary")))
        yield Usage("", cost=amount(message.context_condense.get("cost")), outside_context=True)
    elif form in _NOTICES:
        yield Entry(Kind.NOTICE, _NOTICES[form])
    elif not body.strip():
        return
    elif form in ("text", "reasoning"):
        kind, was_stopped = Kind.REPLY if form == "text" else Kind.THINKING, message.added.stopped
        yield Entry(kind, body, cut=was_stopped)
        yield Facts(turn="cancelled" if was_stopped else "open")
    elif form in ("completion_result", "plan_completion_result"):
        yield Entry(Kind.REPLY, body.removesuffix("HAS_CHANGES"))
    elif form in ("followup", "plan_mode_respond", "plan_mode_response", "act_mode_respond"):
        yield Entry(Kind.REPLY, _question(body))
    elif form in _ERRORS:
        yield Entry(Kind.ERROR, _error_text(body))
    elif form == "condense":
        yield Entry(Kind.COMPACTION, body)
    elif form == "tool" and (shown := json_object(body)).get("tool") == "summarizeTask":
        yield Entry(Kind.COMPACTION, text(shown.get("content")))


def _call(message: Message, call: Entry) -> Iterator[Item]:
    call.call_id, added = str(message.ts), message.added
    yield call
    if call.tool and call.tool.name == "new_task":
        yield SubagentSpawn(call.call_id, prompt=text(call.tool.input.get("prompt")))
    output = added.result or "\n".join(added.output) or calls.listing(message.text)
    if output or added.result is not None:
        yield calls.result(call, message.text, output, added.failed)


def _question(body: str) -> str:
    asked = json_object(body)
    options = asked.get("options") or [each.get("answer") for each in objects(asked.get("suggest"))]
    lines = "".join(f"\n- {each}" for each in options) if isinstance(options, list) else ""
    question = text(asked.get("question") or asked.get("response")) if asked else body
    return f"{question}\n{lines}".strip()


def _error_text(body: str) -> str:
    return text(json_object(body).get("message")) or body


def _listed_directory(task: Path) -> object:
    tasks = read_optional_list(task.parents[1] / "state/taskHistory.json")
    listed = next((each for each in tasks if each.get("id") == task.name), {})
    return listed.get("cwdOnTaskInitialization")


def _last(metadata: Json, name: str) -> Json:
    return mapping(next(reversed(objects(metadata.get(name))), None))


def _name_models(panel: list[Json], changes: list[Json]) -> None:
    """Before messages named their model, the metadata noted each change of it."""
    requests = (each for each in panel if changes and each.get("say") == "api_req_started")
    for request in requests:
        # A change is noted just before the request that follows it.
        time = milliseconds(request.get("ts")) or 0
        before = [each for each in changes if (milliseconds(each.get("ts")) or 0) <= time]
        model = text((before or changes[:1])[-1].get("model_id"))
        request.setdefault(joining.ADDED, {}).setdefault("model", model)
