"""Look for secrets behind escapes, base64 and hexadecimal, and report where they are written."""

import binascii
import html
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from sessions_app.redaction.runs import SHORTEST_TEXT, encoded_runs
from sessions_app.redaction.values import Span

Finder = Callable[[str], Iterable[Span]]

_MAX_LAYERS = 3
_ESCAPE = re.compile(
    r"""\\(?:\\{0,15}+(?:["'/nrt]|u[0-9a-fA-F]{4})|[\\$!&#@`])"""
    r"|%(?:[2-7][0-9a-fA-F]|0[9aAdD]|[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){1,3})"
    r"|&(?:quot|amp|apos|lt|gt|#\d{2,3}|#x[0-9a-fA-F]{2});"
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_HEX = re.compile(r"(?:0x)?((?:[0-9a-fA-F]{2}){8,}+)")
_TO_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")
_PRINTABLE = bytes(range(32, 127)) + b"\t\r\n"


class Encoded(NamedTuple):
    """What there is to decode in a text."""

    has_escapes: bool
    runs: tuple[tuple[int, int], ...]  # the start and stop of each that stands for text


def encoded_parts(text: str) -> Encoded:
    has_escapes = ("\\" in text or "%" in text or "&" in text) and bool(_ESCAPE.search(text))
    return Encoded(has_escapes, tuple(run.span() for run in encoded_runs(text) if decoded(run[0])))


def find_in_any_encoding(
    text: str, find: Finder, parts: Encoded | None = None, layers: int = _MAX_LAYERS
) -> Iterator[Span]:
    """What `find` finds in the text, and in each decoded form of it.

    An escaped secret is reported exactly. A run of base64 or hexadecimal that holds one is
    reported whole. Each layer at most doubles the work, so the whole stays linear.
    `parts` spares the search for them, where the caller has made it before.
    """
    yield from find(text)
    if not layers:
        return
    has_escapes, runs = parts or encoded_parts(text)
    if has_escapes:
        unescaped = _Unescaped(text)
        for start, stop, kind in find_in_any_encoding(unescaped.text, find, layers=layers - 1):
            yield Span(unescaped.original(start), unescaped.original(stop), kind)
    for start, stop in runs:
        inner = decoded(text[start:stop])
        for span in list(find_in_any_encoding(inner, find, layers=layers - 1))[:1]:
            yield Span(start, stop, span.kind)


def decoded(run: str) -> str:
    """The text that a run of base64 or hexadecimal stands for; empty if it stands for none."""
    if digits := _HEX.fullmatch(run):
        return _as_text(bytes.fromhex(digits[1]))
    if run.islower() or run.isupper() or not run.isascii():
        return ""
    letters = run.encode().translate(_TO_STANDARD_BASE64, b"\r\n=")
    for skipped in range(4):  # the run may begin with something else, such as a URL's path
        try:
            if text := _as_text(binascii.a2b_base64(letters[skipped:] + b"==")):
                return text
        except binascii.Error:
            continue
    return ""


def unescaped(text: str) -> str:
    return _ESCAPE.sub(_character, text)


def _as_text(data: bytes) -> str:
    """All of it if it is UTF-8, else its printable end, if that is the larger part."""
    text = data.decode(errors="ignore")  # quicker than to catch the error
    if len(text.encode()) == len(data):
        return text if len(data) >= SHORTEST_TEXT else ""
    tail = data[len(data.rstrip(_PRINTABLE)) :]
    return tail.decode() if len(tail) >= max(2 * SHORTEST_TEXT, len(data) // 2) else ""


def _character(escape: re.Match[str]) -> str:
    written = escape[0]
    if written[0] == "%":
        return unquote(written)
    if written[0] == "&":
        return html.unescape(written)
    name = written.lstrip("\\") or "\\"
    return chr(int(name[1:], 16)) if name[0] == "u" else _CONTROLS.get(name, name)


class _Unescaped:
    """A text without its backslash, percent and HTML escapes, and the way back to it."""

    def __init__(self, text: str) -> None:
        self._positions, self._shifts = array("q", [0]), array("q", [0])
        self.text = _ESCAPE.sub(self._replace, text)

    def original(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._positions, position) - 1]

    def _replace(self, escape: re.Match[str]) -> str:
        character = _character(escape)
        shift = self._shifts[-1] + len(escape[0]) - len(character)
        self._positions.append(escape.end() - shift)
        self._shifts.append(shift)
        return character
