"""Texts and arguments, cut down to what a folded line or a glance has room for."""

import re
from collections.abc import Iterator

from sessions_app.stores.entries import Json
from sessions_app.text import one_line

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
