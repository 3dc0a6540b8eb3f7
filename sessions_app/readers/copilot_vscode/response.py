"""A turn's response, which VS Code keeps twice.

The panel's parts are always there, but lack most arguments and results. The model's rounds have
them, but only once a turn of Copilot's own agent has ended.
"""

from collections.abc import Iterator

from sessions_app.core.entries import Entry, FileEdit, Json, Kind
from sessions_app.core.items import Facts, InlineSession, Item, SubagentSpawn
from sessions_app.core.records import milliseconds
from sessions_app.readers.copilot_vscode import calls
from sessions_app.readers.fields import mapping, objects, text, uri_path

_INVOCATION = "toolInvocationSerialized"
_INTERNAL_TOOLS = ("vscode_get_terminal_confirmation",)


def entries(parts: list[Json], metadata: Json) -> Iterator[Entry]:
    own = [part for part in parts if not part.get("subAgentInvocationId")]
    if _round_calls(metadata):
        yield from _from_rounds(own, metadata)
    else:
        yield from _from_parts(own)
    if summary := text(mapping(metadata.get("summary")).get("text")):
        yield Entry(Kind.COMPACTION, summary)


def subagents(parts: list[Json], metadata: Json, request_id: str) -> Iterator[Item]:
    """A subagent's calls are among its parent's parts. Nothing may follow these items."""
    started = [
        each for each in _invocations(parts) if calls.details(each).get("kind") == "subagent"
    ]
    full_ids = {_short_id(call): text(call.get("id")) for call in _round_calls(metadata)}
    sessions: list[Item] = []
    for part in started:
        call_id, details = text(part.get("toolCallId")), calls.details(part)
        key, title = f"{request_id}/{call_id}", text(details.get("description"))
        yield SubagentSpawn(full_ids.get(call_id, call_id), key, description=title)
        sessions += [
            InlineSession(key),
            Facts(native_id=call_id, subagent=True, subagent_type=text(details.get("agentName"))),
            Entry(Kind.PROMPT, text(details.get("prompt"))),
            *_from_parts([each for each in parts if each.get("subAgentInvocationId") == call_id]),
            *_said(Kind.REPLY, text(details.get("result"))),
        ]
    yield from sessions


def _round_calls(metadata: Json) -> list[Json]:
    rounds = objects(metadata.get("toolCallRounds"))
    return [call for each in rounds for call in objects(each.get("toolCalls"))]


def _short_id(call: Json) -> str:
    return text(call.get("id")).partition("__vscode")[0]


def _from_rounds(parts: list[Json], metadata: Json) -> Iterator[Entry]:
    results = mapping(metadata.get("toolCallResults"))
    shown = {text(part.get("toolCallId")): part for part in _invocations(parts)}
    for each in objects(metadata.get("toolCallRounds")):
        found = [
            *_said(Kind.THINKING, _thoughts(mapping(each.get("thinking")).get("text"))),
            *_said(Kind.REPLY, text(each.get("response"))),
        ]
        for call in objects(each.get("toolCalls")):
            result = results.get(text(call.get("id")))
            found += calls.from_round(call, result, shown.get(_short_id(call), {}))
        for entry in found:
            entry.time = milliseconds(each.get("timestamp"))
            yield entry


def _invocations(parts: list[Json]) -> list[Json]:
    """A call may be saved again when it completes. The last version takes the first one's place."""
    found = (part for part in parts if part.get("kind") == _INVOCATION)
    return list({text(part.get("toolCallId")) or id(part): part for part in found}.values())


def _from_parts(parts: list[Json]) -> list[Entry]:
    found: list[Entry] = []
    latest = {text(part.get("toolCallId")): part for part in _invocations(parts)}
    markdown = ""
    for part in parts:
        kind, tool = part.get("kind"), text(part.get("toolId"))
        if kind in (None, "markdownContent", "markdownVuln", "inlineReference"):
            markdown += _markdown(part)
            continue
        added: list[Entry] = []
        if kind == "thinking":
            added = _said(Kind.THINKING, _thoughts(part.get("value")))
        elif kind == _INVOCATION and not tool.endswith(("_internal", *_INTERNAL_TOOLS)):
            call_id = text(part.get("toolCallId"))
            current = latest.pop(call_id, None) if call_id else part
            added = calls.from_part(current) if current else []
        elif kind == "textEditGroup":
            added = _edit(part, found)
        if added:
            found += [*_reply(markdown), *added]
            markdown = ""
    return found + _reply(markdown)


def _markdown(part: Json) -> str:
    if part.get("kind") != "inlineReference":
        return text(part.get("value")) or text(mapping(part.get("content")).get("value"))
    target = mapping(part.get("inlineReference"))
    path = uri_path(target.get("uri") or target)
    return f"`{text(part.get('name') or target.get('name')) or path.rpartition('/')[2]}`"


def _reply(markdown: str) -> list[Entry]:
    """The panel draws each edit in an empty code fence."""
    body = markdown.replace("\n````\n", "\n```\n").replace("\n```\n\n```\n", "\n")
    return _said(Kind.REPLY, body.strip()) if body.strip("`\n ") else []


def _edit(group: Json, earlier: list[Entry]) -> list[Entry]:
    """The edit goes to the call before it. The older edit mode made no calls, so it gets one."""
    path, batches = uri_path(group.get("uri")), group.get("edits")
    written = (
        [edit for each in batches for edit in objects(each)] if isinstance(batches, list) else []
    )
    new = "".join(text(edit.get("text")) for edit in written)
    changes = [FileEdit(path, new=new)] if path and new else []
    call = next((entry for entry in reversed(earlier) if entry.tool), None)
    if call and call.tool and call.tool.kind == "edit":
        call.tool.subject = call.tool.subject or path
        call.changes = [*call.changes, *changes]
        return []
    return calls.bare_edit(path, changes) if changes else []


def _thoughts(value: object) -> str:
    return "".join(map(text, value)) if isinstance(value, list) else text(value)


def _said(kind: Kind, body: str) -> list[Entry]:
    return [Entry(kind, body)] if body.strip() else []
