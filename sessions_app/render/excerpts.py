"""Shorten text for display: excerpts of long output, one-line previews and tool arguments."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sessions_app.core.entries import Json
from sessions_app.core.text import one_line

MAX_CHUNK_CHARS = 200_000  # of what one click on "show more" adds

_CHARS_PER_LINE = 120
_AROUND_MATCH_LINES = 5
_SMALLEST_OMISSION = 400  # characters; less is not worth a click


class Excerpt(NamedTuple):
    start: int
    stop: int
    shown: bool


def excerpt(
    text: str, head_lines: int, tail_lines: int, matches: Iterable[int] = ()
) -> list[Excerpt]:
    """Split the text into shown and omitted spans.

    Shown are its head, its tail, and a few lines around each offset in `matches`.
    """
    wanted = [(0, _forward(text, 0, head_lines)), (_back(text, len(text), tail_lines), len(text))]
    for match in matches:
        lines = _AROUND_MATCH_LINES
        wanted.append((_back(text, match, lines), _forward(text, match, lines + 1)))
    spans = [Excerpt(0, 0, True)]
    for start, stop in sorted(wanted):
        last = spans[-1]
        if start - last.stop < _SMALLEST_OMISSION and text.count("\n", last.stop, start) < 8:
            spans[-1] = last._replace(stop=max(stop, last.stop))
        else:
            spans += [Excerpt(last.stop, start, False), Excerpt(start, stop, True)]
    return [span for span in spans if span.stop > span.start]


def next_chunk(text: str, start: int, stop: int) -> list[Excerpt]:
    """The first part of an omitted span, and what is then still omitted."""
    stop = min(stop, len(text))
    if stop - start <= MAX_CHUNK_CHARS:
        return [Excerpt(start, stop, True)]
    limit = start + MAX_CHUNK_CHARS
    cut = text.rfind("\n", limit - MAX_CHUNK_CHARS // 2, limit) + 1 or limit
    return [Excerpt(start, cut, True), Excerpt(cut, stop, False)]


def _forward(text: str, position: int, lines: int) -> int:
    limit = min(len(text), position + lines * _CHARS_PER_LINE)
    for _ in range(lines):
        position = text.find("\n", position, limit) + 1 or limit
    return position


def _back(text: str, position: int, lines: int) -> int:
    limit = max(0, position - lines * _CHARS_PER_LINE)
    for _ in range(lines):
        position = text.rfind("\n", limit, max(limit, position - 1)) + 1 or limit
    return position


_PREVIEWED_CHARS = 4000
_HEADING = re.compile(r"^(?:#{1,6} +(.+?)|\*\*([^*\n]+?)\*\*):? *\n+(?=.)", re.MULTILINE)
_MARKDOWN_SIGNS = re.compile(r"\*\*|`|(?<!\S)#{1,6} ")
_SUMMARY = re.compile(r"<summary>([^<]+)</summary>")
_WRAPPER = re.compile(r"<([A-Za-z][\w:-]*)>\s*(?=<\w)")
_TAG = re.compile(r"</?[A-Za-z][\w:-]*(?: [^<>]*)?>")
_MAX_ARGUMENT_DEPTH = 6


def preview(text: str) -> str:
    """The opening of some Markdown, in which a heading does not run into its paragraph."""
    text = _HEADING.sub(lambda h: f"{(h[1] or h[2]).rstrip(':')}: ", text[:_PREVIEWED_CHARS])
    return _MARKDOWN_SIGNS.sub("", one_line(text))


def context_preview(text: str) -> str:
    """What an agent's program injects is mostly XML, whose tags would fill the line."""
    text = text[:_PREVIEWED_CHARS].lstrip()
    if not text.startswith("<"):
        return preview(text)
    if summary := _SUMMARY.search(text):
        return preview(summary[1])
    wrapper = _WRAPPER.match(text)
    name = f"{re.sub('[_-]', ' ', wrapper[1]).capitalize()}: " if wrapper else ""
    return preview(name + _TAG.sub(" ", text))


def relative(text: str, directory: str) -> str:
    """The text with its paths made relative to the directory."""
    prefix = directory.rstrip("/") + "/"
    if prefix == "/":
        return text
    return (
        re.sub(rf"(?<![\w./-]){re.escape(prefix)}(?=[\w.])", "", text) if prefix in text else text
    )


def argument_lines(arguments: Json, depth: int = 0) -> Iterator[str]:
    """An outline of names and values, in which a text keeps its line breaks."""
    indent = "  " * depth
    for name, value in arguments.items():
        if isinstance(value, list) and not any(isinstance(each, dict | list) for each in value):
            value = ", ".join(map(str, value))
        if value in (None, ""):
            continue
        if isinstance(value, dict | list) and depth < _MAX_ARGUMENT_DEPTH:
            members = value.items() if isinstance(value, dict) else enumerate(value, 1)
            yield f"{indent}{name}:"
            yield from argument_lines({str(key): each for key, each in members}, depth + 1)
        else:
            text = str(value).lower() if isinstance(value, bool) else str(value)
            yield f"{indent}{name}: " + text.replace("\n", f"\n{indent}  ")
