"""Transcripts' text, made fit for search, for a line and for a terminal.

A change to what `indexed_text` gives needs a new CACHE_VERSION.
"""

import re
import string
from functools import lru_cache

from sessions_app.stores.entries import Entry, Kind

LINE_LENGTH = 200
TOKENIZER = "unicode61 remove_diacritics 2"
PROSE_KINDS = frozenset((Kind.PROMPT, Kind.REPLY, Kind.THINKING))
# Scripts written without spaces (Thai, kana, Han) and Hangul: each character becomes a token.
UNSPACED = "\u0e01-\u0e30\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# UTF-8 without these bytes has none of those scripts, which is far quicker to see than to search.
_OTHER_BYTES = bytes(set(range(256)) - {0xE0, *range(0xE3, 0xEE), 0xF0})
_TERMINAL_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\))")
# Control characters but tab and newline, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DATA_URL = re.compile(r";base64,[A-Za-z0-9+/=]{200,}")
# Where the parts of a name meet: read|Offset, HTTP|Server, utf8|Decode.
CAMEL_BOUNDARY = "(?:(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]))"
_CAMEL_BOUNDARY = re.compile(CAMEL_BOUNDARY)
# In a text reduced to "a", "A", "0" and spaces, a pattern starts with a literal, and so is fast.
_SHAPES = dict.fromkeys(string.ascii_lowercase, "a") | dict.fromkeys(string.ascii_uppercase, "A")
_SHAPES |= dict.fromkeys(string.digits, "0")
_TO_SHAPE = "".join(_SHAPES.get(chr(byte), " ") for byte in range(256)).encode()
_CAMEL_TAIL = re.compile(rb"A(?:(?<=aA)|(?<=[A0]A)a)[^ ]*")
_LONGEST_NAME = 64


def without_escapes(text: str) -> str:
    """A colour code would else be glued to the word that follows it."""
    return _TERMINAL_ESCAPE.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """With nothing left that a terminal would obey."""
    return _UNPRINTABLE.sub("", without_escapes(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def at_least(count: int, is_incomplete: bool) -> str:
    """A count of which a part may be unknown: 3, 3+, or ? if nothing is known."""
    if not is_incomplete:
        return f"{count:,}"
    return f"{count:,}+" if count else "?"


def spaced(text: str) -> str:
    if text.isascii() or not text.encode(errors="replace").translate(None, _OTHER_BYTES):
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)


def plain_text(entry: Entry) -> str:
    text = without_escapes(entry.searchable_text())
    return _DATA_URL.sub(";base64,", text) if ";base64," in text else text


def indexed_text(entry: Entry) -> bytes:
    return searchable(plain_text(entry))


def searchable(text: str) -> bytes:
    """The text, then the parts of each camelCase name in it, so that whole and part are found."""
    encoded = spaced(text).encode(errors="replace")
    shape = encoded.translate(_TO_SHAPE)
    names = dict.fromkeys(
        encoded[shape.rfind(b" ", 0, tail.start()) + 1 : tail.end()]
        for tail in _CAMEL_TAIL.finditer(shape)
        if tail.end() - tail.start() < _LONGEST_NAME
    )
    return b"\n".join((encoded, *map(_indexed_parts, names))) if names else encoded


def camel_parts(name: str) -> list[str]:
    return _CAMEL_BOUNDARY.split(name)


@lru_cache(maxsize=8192)
def _indexed_parts(name: bytes) -> bytes:
    """Empty for a random id or for base64, whose parts are tiny and would only swell the index."""
    parts = camel_parts(name.decode()) if len(name) <= _LONGEST_NAME else []
    is_random = len(parts) > 4 and len(name) < 3 * len(parts)
    return b"" if is_random else " ".join(parts).encode()


def one_line(text: str) -> str:
    line = " ".join(without_escapes(text[: 8 * LINE_LENGTH]).split())
    return line if len(line) <= LINE_LENGTH else line[: LINE_LENGTH - 1].rstrip() + "…"
