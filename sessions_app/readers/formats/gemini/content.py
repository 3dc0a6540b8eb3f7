"""The entries of one record of a chat. Each names its message, and has a key within that."""

from collections import Counter

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.records import milliseconds
from sessions_app.readers.fields import mapping, objects, text
from sessions_app.readers.formats.gemini import parts

MODEL_TYPES = ("gemini", "qwen")
NOTICE_KINDS = {"info": Kind.NOTICE, "warning": Kind.NOTICE, "error": Kind.ERROR}
# Inserted as model replies to keep the turns alternating.
_FILLER = (
    "Got it. Thanks for the additional context!",
    "Got it. Thanks for the context!",
    "[The previous response was interrupted before it completed.]",
)
_CANCELLED = ("Request cancelled.", "User cancelled the request.")
_FINISHED = ("success", "error", "cancelled")


def messages(record: Json) -> list[Json]:
    """The messages that a record states in full."""
    if "id" in record:
        return [record]
    return objects(mapping(record.get("$set", record)).get("messages"))


def entries(record: Json) -> list[Entry]:
    if "$rewindTo" in record:  # shown only if the replay finds that the prompt had no answer
        return [Entry(Kind.NOTICE, "The model gave no answer, and Gemini CLI dropped the prompt")]
    found = [entry for message in messages(record) for entry in _message(message)]
    for update in objects(mapping(record.get("$patch")).get("updates")):
        # An update does not say whose message it changes, so it is read both ways.
        found += _message(update | {"type": "user"}) + _message(update | {"type": "gemini"})
    return found


def _message(message: Json) -> list[Entry]:
    type_name, content = text(message.get("type")), message.get("content")
    if type_name == "user":
        found = _user(message)
    elif type_name in MODEL_TYPES:
        found = _model(message)
    elif type_name in NOTICE_KINDS and (body := parts.plain_text(content).strip()):
        found = [Entry(Kind.INTERRUPTION if body in _CANCELLED else NOTICE_KINDS[type_name], body)]
    else:
        return []
    message_id, time = text(message.get("id")), milliseconds(message.get("timestamp"))
    counts: Counter[Kind] = Counter()
    for entry in found:
        counts[entry.kind] += 1
        entry.message, entry.time = message_id, entry.time or time
        if message_id:
            entry.key = f"{message_id} {entry.kind} {entry.call_id or counts[entry.kind]}"
    return found


def _user(message: Json) -> list[Entry]:
    content = parts.as_parts(message.get("content"))
    body = parts.plain_text(content)
    if (
        body.lstrip().startswith(("<state_snapshot>", "<scratchpad>"))
        and "<state_snapshot>" in body
    ):
        return [Entry(Kind.COMPACTION, body)]
    responses = [part for part in content if "functionResponse" in part]
    if responses:
        ids = [text(mapping(part["functionResponse"]).get("id")) for part in responses]
        return [parts.result(each, part, {}) for each, part in zip(ids, responses, strict=True)]
    return parts.user_entries(content, parts.plain_text(message.get("displayContent")))


def _model(message: Json) -> list[Entry]:
    content, found = message.get("content"), []
    thoughts = "\n\n".join(map(_thought, objects(message.get("thoughts"))))
    if thoughts := thoughts or parts.plain_text(content, thought=True):
        found.append(Entry(Kind.THINKING, thoughts))
    body = parts.plain_text(content)
    if body.strip() and body not in _FILLER:
        found.append(Entry(Kind.REPLY, body))
    for index, call in enumerate(objects(message.get("toolCalls"))):
        found += _call(call, text(call.get("id")) or str(index))
    for entry in found:
        entry.model = "" if entry.kind is Kind.RESULT else text(message.get("model"))
    return found


def _thought(thought: Json) -> str:
    subject, description = text(thought.get("subject")), text(thought.get("description"))
    description = description.strip().removeprefix("\\n\\n").strip()  # as early releases wrote it
    return f"**{subject}:** {description}" if subject else description


def _call(call: Json, call_id: str) -> list[Entry]:
    entry = tool_calls.call(text(call.get("name")), call.get("args"), call_id)
    if entry.tool and call.get("agentId"):
        entry.tool.kind = "subagent"  # a subagent can be a tool of its own name
    if not call.get("result") and call.get("status") not in _FINISHED:
        return [entry]
    path = entry.changes[0].path if entry.changes else ""
    result = parts.result(call_id, call.get("result"), call, path)
    result.time = milliseconds(call.get("timestamp"))
    return [entry, result]
