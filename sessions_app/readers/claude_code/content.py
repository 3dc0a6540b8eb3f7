"""The entries of one Claude Code record."""

import re
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from sessions_app.core.entries import Entry, FileEdit, Json, Kind
from sessions_app.core.text import without_escapes
from sessions_app.readers.base import CONTEXT
from sessions_app.readers.claude_code import user_text
from sessions_app.readers.fields import count, exit_code, mapping, objects, text, with_time
from sessions_app.readers.formats import anthropic
from sessions_app.readers.formats.anthropic import blocks, plain_text

SYNTHETIC_MODEL = "<synthetic>"
_FILLER = ("", "No response requested.", "(no content)")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\b")
_TYPED_ORIGINS = (None, "human", "prompt", "bash")
_LEAD = "team-lead"
_UPDATED = re.compile(r"The file [^\n]{1,4096} has been updated")
_NOTICES = ("informational", "away_summary", "model_fallback", "model_refusal_fallback")


def entries(record: Json) -> list[Entry]:
    if CONTEXT in record:
        return _saved_output(mapping(record[CONTEXT]))
    parse = _PARSERS.get(text(record.get("type")))
    return with_time(parse(record), record.get("timestamp")) if parse else []


def teammate_name(record: Json) -> str:
    """name@team, by which the lead knows the teammate that wrote the record."""
    name, team = text(record.get("agentName")), text(record.get("teamName"))
    return f"{name}@{team}" if name and team and name != _LEAD else ""


def _assistant(record: Json) -> list[Entry]:
    message = record["message"]
    model = text(message.get("model"))
    if model == SYNTHETIC_MODEL or record.get("isApiErrorMessage"):
        body = plain_text(message.get("content"))
        kind = Kind.ERROR if record.get("isApiErrorMessage") else Kind.NOTICE
        return [] if body in _FILLER else [Entry(kind, body)]
    found = []
    for block in blocks(message.get("content")):
        is_result = text(block.get("type")).endswith("_tool_result")
        if entry := _result(block, {}) if is_result else anthropic.assistant_block(block):
            entry.model = model
            entry.cut = bool(record.get("isAbortedMidStream"))
            found.append(entry)
    return found


def _user(record: Json) -> list[Entry]:
    content = record["message"]["content"]
    if record.get("isCompactSummary"):
        return [Entry(Kind.COMPACTION, plain_text(content))]
    results = [block for block in objects(content) if block.get("type") == "tool_result"]
    if not results:
        return _user_entries(content, record)
    # The details are the record's, so with several results their owner is unknown.
    details = mapping(record.get("toolUseResult")) if len(results) == 1 else {}
    found = [_result(block, details) for block in results]
    return found if len(results) == len(content) else found + _user_entries(content, record)


def _user_entries(content: object, envelope: Json) -> list[Entry]:
    """Split user-role content into prompts, notices and injected context."""
    origin = mapping(envelope.get("origin")).get("kind") or envelope.get("commandMode")
    injected = envelope.get("isMeta") or origin not in _TYPED_ORIGINS
    kind = Kind.CONTEXT if injected else Kind.PROMPT
    pieces = [
        (kind if found is Kind.PROMPT else found, piece)
        for block in blocks(content)
        if block.get("type") == "text"
        for found, piece in user_text.split(text(block.get("text")))
    ]
    found = [
        Entry(shared, "\n\n".join(piece for _, piece in run))
        for shared, run in groupby(pieces, key=itemgetter(0))
    ]
    if images := anthropic.images(content):
        if not any(entry.kind is kind for entry in found):
            found.append(Entry(kind))
        next(entry for entry in found if entry.kind is kind).images = images
    is_assigned = teammate_name(envelope) and "<teammate-message" in plain_text(content)
    is_task = (envelope.get("isSidechain") or is_assigned) and not envelope.get("parentUuid")
    if is_task and found and all(entry.kind is Kind.CONTEXT for entry in found):
        found[-1].kind = Kind.PROMPT  # a subagent's task, though it comes in a wrapper
    return found


def _result(block: Json, details: Json) -> Entry:
    entry = anthropic.result(block)
    if entry.failed:
        entry.text = entry.text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
        if stated := _EXIT_CODE.match(entry.text):
            entry.exit_code = int(stated[1])
    elif (hunks := details.get("structuredPatch")) and (path := text(details.get("filePath"))):
        entry.changes = [FileEdit(path, patch="\n".join(map(_hunk, objects(hunks))))]
    elif details.get("type") == "update" and isinstance(details.get("originalFile"), str):
        old, new = details["originalFile"], text(details.get("content"))
        entry.changes = [FileEdit(text(details.get("filePath")), old, new)]
    else:  # a subagent's file has no details
        entry.overwrote = details.get("type") == "update" or bool(_UPDATED.match(entry.text))
    return entry


def _hunk(hunk: Json) -> str:
    old, new = (
        f"{count(hunk.get(side + 'Start'))},{count(hunk.get(side + 'Lines'))}"
        for side in ("old", "new")
    )
    lines = hunk.get("lines")
    return "\n".join([f"@@ -{old} +{new} @@", *map(text, lines if isinstance(lines, list) else ())])


def _saved_output(context: Json) -> list[Entry]:
    if "result" not in context:
        return []
    entry = _result(mapping(context["result"]), {})
    entry.exit_code = exit_code(context.get("exit_code"))
    return [entry]


def _system(record: Json) -> list[Entry]:
    subtype, body = text(record.get("subtype")), text(record.get("content"))
    if subtype == "compact_boundary":
        return [Entry(Kind.COMPACTION)]
    if subtype == "api_error":
        return [Entry(Kind.ERROR, _api_error(record))]
    if subtype == "local_command":
        pieces = user_text.split(body)
        return [Entry(Kind.NOTICE if kind is Kind.PROMPT else kind, each) for kind, each in pieces]
    kind = Kind.NOTICE if subtype in _NOTICES else Kind.CONTEXT
    if record.get("level") == "error":
        kind = Kind.ERROR
    return [Entry(kind, without_escapes(body))] if body else []


def _api_error(record: Json) -> str:
    error = mapping(record.get("error"))
    status = count(error.get("status"))
    while inner := mapping(error.get("error")):
        error = inner
    body = f"API error {status}" if status else "API error"
    if message := text(error.get("message")):
        body += f": {message}"
    if attempt := count(record.get("retryAttempt")):
        body += f" (retry {attempt} of {count(record.get('maxRetries'))})"
    return body


def _attachment(record: Json) -> list[Entry]:
    """Most attachments are the same in every session: tool lists, the date, the system prompt."""
    attachment = mapping(record.get("attachment"))
    attachment_type = attachment.get("type")
    if attachment_type == "queued_command":
        return _user_entries(attachment.get("prompt"), attachment)
    if attachment_type == "file":
        file = mapping(mapping(attachment.get("content")).get("file"))
        heading = f"Attached {text(attachment.get('filename'))}"
        return [Entry(Kind.CONTEXT, f"{heading}\n\n{text(file.get('content'))}".strip())]
    if attachment_type in ("hook_additional_context", "hook_system_message", "hook_success"):
        content = attachment.get("content")
        body = "\n".join(map(text, content)) if isinstance(content, list) else text(content)
        return [Entry(Kind.CONTEXT, body)] if body else []
    return []


def _queued(record: Json) -> list[Entry]:
    if record.get("operation") != "enqueue":
        return []
    return [
        entry for entry in _user_entries(record.get("content"), {}) if entry.kind is Kind.PROMPT
    ]


_PARSERS: dict[str, Callable[[Json], list[Entry]]] = {
    "assistant": _assistant,
    "user": _user,
    "system": _system,
    "attachment": _attachment,
    "queue-operation": _queued,
}
