"""Aider's store: .aider.chat.history.md in each project, with all of its runs."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, FileEdit, Json, Kind
from sessions_app.core.items import Facts, Item, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers.aider import history
from sessions_app.readers.base import Source, UnreadableSource
from sessions_app.readers.documents import Document, DocumentReader, Listing
from sessions_app.readers.fields import amount, text
from sessions_app.readers.files import file_source, read_text
from sessions_app.readers.state import checksum

_COUNT = re.compile(r"(\d[\d,]{0,12}(?:\.\d+)?)(k?) (sent|received|cache write|cache hit)")
_COST = re.compile(r"Cost: \$(\d+\.\d+) (?:message|request)")
_VERSION = re.compile(r"Aider v(\S+)")
_ERROR = re.compile(r"litellm\.\w*(?:Error|Timeout)|The LLM did not conform to the edit format")
_THINKING = re.compile(r"\A<(thinking-content-\w+)>(.*?)</\1>", re.DOTALL)


class User(Struct, tag="user"):
    text: str
    timestamp: int | None = None


class Assistant(Struct, tag="assistant"):
    text: str


class Program(Struct, tag="program"):
    lines: list[str]
    model: str = ""
    edits: dict[str, list[FileEdit]] = {}


class AiderReader(DocumentReader):
    version = 1
    collections = (".",)
    record_type = User | Assistant | Program

    def list_sessions(self, path: Path) -> Iterable[Listing]:
        runs = _runs(path, file_source(path).signature)
        latest = next(reversed(runs), "")
        for key, run in runs.items():
            if "\n#### " in run.text:
                yield Listing(key, checksum(run.text), None if key == latest else run.started)

    def load(self, source: Source) -> Document:
        path = Path(source.path)
        run = _runs(path, file_source(path).signature)[source.key]
        typed = path.with_name(".aider.input.history")
        times = history.typed_lines(read_text(typed)) if typed.is_file() else []
        header = {"cwd": str(path.parent), "started": run.started}
        return Document(header, history.records(run, times))

    def parse_context(self, context: Json) -> Iterator[Item]:
        started = milliseconds(context.get("started"))
        yield Facts(cwd=text(context.get("cwd")), created=started, time=started)

    def parse(self, record: User | Assistant | Program) -> Iterator[Item]:
        match record:
            case User() if record.text != "<blank>":
                is_command = record.text.startswith(("/", "!"))
                yield Entry(Kind.NOTICE if is_command else Kind.PROMPT, record.text)
            case Assistant():
                if thought := _THINKING.match(record.text):
                    yield Entry(Kind.THINKING, thought[2].strip())
                yield Entry(Kind.REPLY, record.text[thought.end() if thought else 0 :].strip())
            case Program():
                yield from _output(record)


@lru_cache(maxsize=1)
def _runs(path: Path, signature: str) -> dict[str, history.Run]:
    """A run has no id, so it is named by its project and its start."""
    log = read_text(path)
    runs = history.runs(log)
    if log.strip() and not runs:
        raise UnreadableSource("not a chat history of Aider")
    return {f"{path.parent.name}-{name}": run for name, run in runs.items()}


def _output(record: Program) -> Iterator[Item]:
    others: list[str] = []
    for number, line in enumerate(record.lines):
        if line.startswith("Tokens: "):
            yield _usage(" ".join(record.lines[number : number + 2]), record.model)
        elif entries := _events(line, record):
            yield from _folded(others)
            yield from entries
            others = []
        elif not _COST.match(line):
            others.append(line)
        if version := _VERSION.match(line):
            yield Facts(agent_version=version[1])
    yield from _folded(others)


def _folded(lines: list[str]) -> list[Entry]:
    return [Entry(Kind.CONTEXT, body)] if (body := "\n".join(lines).strip()) else []


def _events(line: str, record: Program) -> list[Item]:
    if _ERROR.match(line):
        return [Entry(Kind.ERROR, line)]
    if line == "^C KeyboardInterrupt":
        return [Entry(Kind.INTERRUPTION)]
    path = line.removeprefix("Applied edit to ")
    if path != line:
        call = tool_calls.call("edit", {"path": path}, line)
        call.changes = record.edits.get(path, [])
    elif line.startswith("Running "):
        call = tool_calls.call("shell", {"command": line.removeprefix("Running ")}, line)
    else:
        return []
    result = Entry(Kind.RESULT, line if path != line else "", call_id=line)
    # A whole file replaces one that is there, unless the user was asked to create it.
    was_created = any("new file" in each for each in record.lines)
    result.overwrote = not was_created and any(each.action == "create" for each in call.changes)
    return [call, result, Facts(turn="completed")]


def _usage(report: str, model: str) -> Usage:
    """Aider rounds its counts from 1,000 up, so its own cost is kept."""
    counts = {
        name: round(float(number.replace(",", "")) * (1000 if thousands else 1))
        for number, thousands, name in reversed(_COUNT.findall(report))
    }
    read, written = counts.get("cache hit", 0), counts.get("cache write", 0)
    cost = amount(float(found[1])) if (found := _COST.search(report)) else None
    return Usage(
        "",
        model,
        input=max(counts.get("sent", 0) - read - written, 0),
        cache_read=read,
        cache_write=written,
        output=counts.get("received", 0),
        cost=cost,
        final_cost=cost is not None,
    )
