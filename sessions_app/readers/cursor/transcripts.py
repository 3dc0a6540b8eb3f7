"""The agent's transcripts, as JSONL or as text. They have calls, but no results, ids or usage."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Facts, Item, SubagentSpawn, UnknownRecord
from sessions_app.readers.base import CONTEXT
from sessions_app.readers.cursor import tools
from sessions_app.readers.directories import directory_named
from sessions_app.readers.fields import json_value, mapping, text, user_entries
from sessions_app.readers.files import read_optional_json
from sessions_app.readers.formats import anthropic

_SEPARATORS = re.compile(r"[^A-Za-z0-9]+")
_TIMESTAMP = re.compile(r"<timestamp>\w+, ([^<(]{10,40}) \(UTC(?:([+-]\d\d?)(?::(\d\d))?)?\)<\S+>")
_ROLE = re.compile(r"^(user|assistant):[ \t]*$\n?", re.MULTILINE)
_MARKER = re.compile(r"^\[(Tool call|Tool result|Thinking)\] ?", re.MULTILINE)
_ARGUMENT = re.compile(r"^  ([\w-]+)(?:: ?|=)", re.MULTILINE)
# In a file's text, an indented name starts an argument only if it is one of these.
_FILE_TEXTS = ("contents", "old_string", "new_string", "patch", "prompt")
_AFTER_FILE_TEXT = (*_FILE_TEXTS, "path", "replace_all", "subagent_type")
_UNINDENTED = re.compile(r"\n(?=\S)")


def context(path: Path, modified: int) -> Json:
    """An older transcript has no times, so that of its file is kept with it."""
    with path.open("rb") as file:
        start = file.read(2**16)
    has_no_times = b"</user_query>" in start and b"<timestamp>" not in start
    project = next(each.parent for each in path.parents if each.name == "agent-transcripts")
    trusted = read_optional_json(project / ".workspace-trusted")
    return {
        "project": project.name,
        "lastUpdatedAt": modified if has_no_times else None,
        "cwd": trusted.get("workspacePath") or _existing_directory(project.name),
        "parent": path.parents[1].name if path.parent.name == "subagents" else None,
    }


def project_in(record: Json) -> str:
    return text(mapping(record.get(CONTEXT)).get("project"))


def directory_in(entries: list[Entry], project: str) -> str:
    """The start of a call's path that has the project's name, as on another machine."""
    inputs = (value for entry in entries if entry.tool for value in entry.tool.input.values())
    for path in (value for value in inputs if isinstance(value, str) and len(value) < 1000):
        for end in re.finditer(r"[/\\]|\Z", path):
            start = path[: end.start()]
            if _encoded(start).lower() == project.lower() and start != project:
                return start
    return ""


def _encoded(path: str) -> str:
    return _SEPARATORS.sub("-", path).strip("-")


@lru_cache(maxsize=256)
def _existing_directory(project: str) -> str | None:
    return directory_named(project, _encoded)


def parse(record: Json) -> Iterator[Item]:
    content = mapping(record.get("message")).get("content")
    if record.get("role") == "user":
        yield from _prompt(anthropic.plain_text(content))
    elif record.get("role") == "assistant":
        yield from _reply(content)
    elif record.get("type") != "turn_ended":
        yield UnknownRecord(text(record.get("type") or record.get("role")) or "(no type)")
    elif record.get("status") == "aborted":
        yield Entry(Kind.INTERRUPTION)
    elif record.get("status") == "error":
        yield Entry(Kind.ERROR, text(record.get("error")))
    else:
        yield Facts(turn="completed")


def _prompt(body: str) -> Iterator[Entry]:
    before, is_tagged, rest = body.partition("<user_query>")
    typed, _, after = (
        rest.rpartition("</user_query>") if "</user_query>" in rest else (rest, "", "")
    )
    attached = _TIMESTAMP.sub("", before + after).strip() if is_tagged else ""
    found = [Entry(Kind.CONTEXT, attached)] if attached else []
    for entry in (*found, *user_entries((typed if is_tagged else body).strip())):
        entry.time = _time_in(before)
        yield entry


def _time_in(body: str) -> int | None:
    if found := _TIMESTAMP.search(body):
        hours, minutes = found[2] or "+0", found[3] or "0"
        offset = timedelta(hours=int(hours), minutes=int(hours[0] + minutes))
        with suppress(ValueError):
            local = datetime.strptime(found[1], "%b %d, %Y, %I:%M %p").replace(tzinfo=UTC)
            return round((local - offset).timestamp() * 1000)
    return None


def _reply(content: object) -> Iterator[Item]:
    for number, block in enumerate(anthropic.blocks(content)):
        if not (entry := anthropic.assistant_block(block, tools.NAMES)):
            continue
        entry.text = entry.text.removesuffix("[REDACTED]").strip()  # it stands for reasoning
        if entry.text or entry.tool:
            yield entry
        if entry.tool:
            task = text(entry.tool.input.get("prompt"))
            entry.call_id = entry.call_id or f"{number} {entry.tool.subject[:100]}"
            if entry.tool.kind == "subagent":
                yield SubagentSpawn(entry.call_id, prompt=task, description=entry.tool.subject)
            yield Entry(Kind.RESULT, call_id=entry.call_id)


def from_text(transcript: str) -> list[Json]:
    """The older text form, as the records of the newer one."""
    _, *pieces = _ROLE.split(transcript)
    return [
        {"role": role, "message": {"content": body if role == "user" else list(_blocks(body))}}
        for role, body in zip(pieces[::2], pieces[1::2], strict=True)
    ]


def _blocks(body: str) -> Iterator[Json]:
    first, *pieces = _MARKER.split(body)
    yield {"type": "text", "text": first}
    for marker, rest in zip(pieces[::2], pieces[1::2], strict=True):
        if marker == "Tool call":
            name, _, arguments = rest.partition("\n")
            yield {"type": "tool_use", "name": name.strip(), "input": _arguments(arguments)}
            continue
        marked, *said = _UNINDENTED.split(rest, maxsplit=1)
        if marker == "Thinking":
            yield {"type": "thinking", "thinking": marked.strip()}
        yield {"type": "text", "text": "".join(said)}


def _arguments(body: str) -> object:
    starts: list[re.Match[str]] = []
    for found in _ARGUMENT.finditer(body):
        is_in_file = starts and starts[-1][1] in _FILE_TEXTS
        is_new = all(found[1] != each[1] for each in starts)
        if is_new and (not is_in_file or found[1] in _AFTER_FILE_TEXT):
            starts.append(found)
    if not starts or tool_calls.patch_changes(body[: starts[0].start()]):
        return body.strip()
    ends = [*(each.start() for each in starts[1:]), len(body)]
    given = {
        each[1]: body[each.end() : end].rstrip("\n") for each, end in zip(starts, ends, strict=True)
    }
    return given | {name: json_value(given[name]) for name in ("todos", "paths") if name in given}
