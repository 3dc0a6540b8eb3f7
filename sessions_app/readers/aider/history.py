"""Aider's Markdown log, as records. Each start of the program is a run, and a run is a session.

The user's lines begin with "####" and the program's with ">"; all else is the model's. Both kinds
end in two spaces, which tells them from a reply's own headings and quotations.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby, takewhile
from typing import NamedTuple

import msgspec

from sessions_app.core.entries import Json
from sessions_app.readers.aider.replies import edits_to

_START = re.compile(r"^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) *$", re.MULTILINE)
_TYPED = re.compile(r"^# (\d{4}-[\d :.-]+)\n((?:\+.*\n?)+)", re.MULTILINE)
_MODEL = re.compile(r"(?:Main model|Models?): (\S+)")
_MODE_COMMAND = re.compile(r"/(?:ask|code|architect|context)\s+(?=\S)")
_MAX_OUTPUT_LINES = 200


class Run(NamedTuple):
    started: int | None
    text: str


def runs(log: str) -> dict[str, Run]:
    """By the time of their start, with a number for those that began in the same second."""
    found: dict[str, Run] = {}
    _, *pieces = _START.split(log)
    for start, text in zip(pieces[::2], pieces[1::2], strict=True):
        name = re.sub("[-:]", "", start).replace(" ", "-")
        found[f"{name}-{len(found)}" if name in found else name] = Run(_local_time(start), text)
    return found


def typed_lines(input_history: str) -> list[tuple[int, str]]:
    """What the user typed, with its time, which the log itself lacks."""
    return [
        (_local_time(time) or 0, lines[1:].replace("\n+", "\n").strip())
        for time, lines in _TYPED.findall(input_history)
    ]


def records(run: Run, typed: list[tuple[int, str]]) -> list[Json]:
    found: list[Json] = []
    model, reply, earliest = "", "", run.started or 0
    for role, group in groupby(_classified(run.text.split("\n")), key=lambda each: each[0]):
        lines = [line for _, line in group]
        text = "\n".join(lines).strip("\n")
        if role == "user":
            time = next((at for at, line in typed if at > earliest and line == text.strip()), None)
            earliest = time or earliest
            prompt = {
                "type": "user",
                "text": _MODE_COMMAND.sub("", text, count=1),
                "timestamp": time,
            }
            # /ask and its like log their text a second time.
            is_echo = not time and found and found[-1] | {"timestamp": None} == prompt
            found += [] if is_echo else [prompt]
        elif role == "assistant" and text.strip():
            reply = text
            found.append({"type": "assistant", "text": text})
        elif role == "program":
            model = next((m[1] for m in map(_MODEL.match, reversed(lines)) if m), model)
            found.append({"type": "program", "lines": lines, "model": model} | _edits(lines, reply))
    return found


def _edits(output: list[str], reply: str) -> Json:
    paths = (line[16:] for line in output if line.startswith("Applied edit to "))
    return {"edits": {path: msgspec.to_builtins(edits_to(path, reply)) for path in paths}}


def _classified(lines: list[str]) -> Iterator[tuple[str, str]]:
    has_marks = any(line.startswith("> ") and line.endswith("  ") for line in lines)  # or trimmed
    role, output_ends = "program", -1
    for number, line in enumerate(lines):
        is_marked = line.endswith("  ") or not has_marks
        if number <= output_ends or (role == "program" and line.startswith("Cost: $")):
            yield role, line.rstrip()
        elif line.startswith("#### ") and is_marked:
            role = "user"
            yield role, line[5:].removesuffix("  ")
        elif line.startswith("> ") and (is_marked or role != "assistant" or "> Tokens: " in line):
            role = "program"
            output_ends = number if is_marked else _end_of_output(lines, number)
            yield role, line[2:].rstrip()
        else:
            role = "assistant"
            yield role, line


def _end_of_output(lines: list[str], start: int) -> int:
    """Of a message with several lines, only the first has the mark and only the last the spaces."""
    following = lines[start + 1 : start + _MAX_OUTPUT_LINES]
    body = list(takewhile(lambda line: not line.startswith(("#### ", "> ")), following))
    ends = [number for number, line in enumerate(body, 1) if line.endswith("  ")]
    # A reply ends in an empty line, so without one all of it is the message.
    return start + (len(body) if len(body) in ends else min(ends, default=0))


def _local_time(text: str) -> int | None:
    with suppress(ValueError, OverflowError):
        return round(datetime.fromisoformat(text).timestamp() * 1000)
    return None
