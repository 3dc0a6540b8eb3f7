"""The parts of a Gemini message, its tools' results and its token counts. Qwen Code shares them."""

import re
from collections.abc import Callable

import msgspec

from sessions_app.core.entries import Entry, FileEdit, Image, Json, Kind
from sessions_app.core.items import Usage
from sessions_app.readers.fields import INJECTED_TAGS, count, mapping, objects, opening_tag, text

_WRAPPER = opening_tag(
    rf"session_context|hook_context|loaded_context|qwen:[a-z-]{{1,60}}|{INJECTED_TAGS}"
)
_INJECTED = (
    "This is the Gemini CLI. We are setting up",
    "This is the Qwen Code. We are setting up",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "System: Please continue.",
    "System: Potential loop detected",
    "[System: You previously generated thoughts",
    "[System Note: Conversation History Truncated",
    "[Message from parent agent]:",
)
_REFERENCED_FILES = "--- Content from referenced files ---"
_UNTRUSTED = re.compile(r"<untrusted_context[^<>]*>\n(.*)\n</untrusted_context>\s*", re.DOTALL)
_SHELL = "run_shell_command"
_SHELL_START = re.compile(r"(?:\A|^Directory: .*\n)(?:Output|Stdout): ", re.MULTILINE)
_SHELL_FIELDS = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code", "Error", "Stderr")
_EMPTY_VALUES = ("(empty)", "(none)")


def as_parts(content: object) -> list[Json]:
    """Content is a string, a part, or a list of either."""
    members = content if isinstance(content, list) else [content]
    return objects([{"text": each} if isinstance(each, str) else each for each in members])


def plain_text(content: object, thought: bool = False) -> str:
    chosen = (part for part in as_parts(content) if bool(part.get("thought")) == thought)
    return "".join(text(part.get("text")) for part in chosen)


def images(parts: list[Json]) -> list[Image]:
    blobs = (mapping(part.get("inlineData")) for part in parts)
    return [
        Image(media_type, text(blob.get("data")))
        for blob in blobs
        if (media_type := text(blob.get("mimeType"))).startswith("image/")
    ]


def model_entries(content: list[Json], call: Callable[[Json], Entry]) -> list[Entry]:
    """A model's thoughts, its reply, and the entry that `call` makes of each function call."""
    bodies = ((Kind.THINKING, plain_text(content, thought=True)), (Kind.REPLY, plain_text(content)))
    found = [Entry(kind, body) for kind, body in bodies if body.strip()]
    return found + list(map(call, objects([part.get("functionCall") for part in content])))


def user_entries(content: object, displayed: str = "") -> list[Entry]:
    """Injected text and the prompt. `displayed` is what was typed, where that was expanded."""
    parts = as_parts(content)
    typed, context, referenced = [], [], ""
    for part in parts:
        body = text(part.get("text"))
        if referenced:
            referenced += body
            continue
        body, marker, rest = body.partition(_REFERENCED_FILES)
        referenced = marker + rest
        wrapped, body = _split_leading_wrappers(body)
        context += wrapped
        if body.lstrip().startswith(_INJECTED):
            context.append(body)
        elif body.strip():
            typed.append(body.rstrip() if marker else body)
    prompt = "\n".join(typed)
    if displayed and displayed.strip() != prompt.strip():
        referenced, prompt = f"{prompt}\n{referenced}".strip(), displayed
    found = [Entry(Kind.CONTEXT, body) for body in context]
    attached = [] if any("functionResponse" in part for part in parts) else images(parts)
    if prompt or attached:
        found.append(Entry(Kind.PROMPT, prompt, images=attached))
    if referenced:
        found.append(Entry(Kind.CONTEXT, referenced))
    return found


def _split_leading_wrappers(body: str) -> tuple[list[str], str]:
    """The injected blocks at the start of the text, and the rest."""
    wrapped, position = [], 0
    while opening := _WRAPPER.match(body, position):
        closing = f"</{opening[1]}>"
        end = body.find(closing, opening.end())
        position = len(body) if end < 0 else end + len(closing)
        wrapped.append(body[opening.start() : position].strip())
    return wrapped, body[position:].lstrip() if wrapped else body


def result(call_id: str, content: object, outcome: Json, path: str = "") -> Entry:
    """Build a call's result from its response parts and the `outcome` stored beside them."""
    parts = as_parts(content)
    responses = objects([part.get("functionResponse") for part in parts])
    # A call's result can hold the responses to its whole batch.
    response = next((each for each in responses if each.get("id") == call_id), None)
    response = response or (responses[0] if responses else {})
    body, display = mapping(response.get("response")), outcome.get("resultDisplay")
    output = "\n".join(filter(None, (_response_text(body), plain_text(parts)))) or text(display)
    if wrapped := _UNTRUSTED.fullmatch(output):
        output = wrapped[1]
    entry = Entry(
        Kind.RESULT,
        output,
        call_id=call_id,
        failed=bool(body.get("error")) or outcome.get("status") in ("error", "cancelled"),
        images=images(parts + objects(response.get("parts"))),
        changes=_changes(mapping(display), path),
    )
    entry.overwrote = output.startswith("Successfully overwrote file") and not entry.changes
    if _SHELL in (response.get("name"), outcome.get("name")):
        _read_shell_report(entry)
    return entry


def _response_text(body: Json) -> str:
    output = body.get("error") or body.get("output", body.get("content", body))
    if isinstance(output, str):
        return output
    return plain_text(output) or (msgspec.json.encode(output).decode() if output else "")


def _changes(display: Json, path: str) -> list[FileEdit]:
    path, patch = text(display.get("filePath")) or path, text(display.get("fileDiff"))
    if not path or "\n@@" not in patch:
        return []
    is_new = display.get("isNewFile", not display.get("originalContent", True))
    return [FileEdit(path, patch=patch, action="create" if is_new else "edit")]


def _read_shell_report(entry: Entry) -> None:
    """Take the output and the exit code from the report that the model got."""
    start = _SHELL_START.search(entry.text)
    if not start:
        return
    output, fields = entry.text[start.end() :], {}
    for name in _SHELL_FIELDS:  # from the end, since the output may hold such lines too
        before, found, value = output.rpartition(f"\n{name}: ")
        if found and ("\n" not in value.rstrip() or name == "Stderr"):
            output, fields[name] = before, "" if value in _EMPTY_VALUES else value.rstrip()
    code = fields.get("Exit Code", "")
    if re.fullmatch(r"-?\d{1,9}", code):
        entry.exit_code = int(code)
    elif fields.keys() == {"Process Group PGID"} and not entry.failed:
        entry.exit_code = 0  # later releases state only a code that is not 0
    lines = ["" if output in _EMPTY_VALUES else output, fields.get("Stderr")]
    lines += [f"{name}: {fields[name]}" for name in ("Error", "Signal") if fields.get(name)]
    entry.text = "\n".join(filter(None, lines))
    entry.failed |= bool(entry.exit_code or fields.get("Signal"))


def usage(key: str, counts: Json, names: tuple[str, str, str, str, str]) -> Usage:
    """`names` are those of the input, cached, output, thought and total counts."""
    sent, cached, output, thoughts, total = (count(counts.get(name)) for name in names)
    # Some providers count the thoughts within the output, which the total reveals.
    if not 0 < total < sent + output + thoughts:
        output += thoughts
    return Usage(key, input=max(sent - cached, 0), cache_read=cached, output=output)
