"""Prepare transcript text for the search index, for one-line display and for terminals.

A change to the result of `indexed_text` needs a new CACHE_VERSION.
"""

import re
import string

from sessions_app.core.entries import Entry, Kind

LINE_LENGTH = 200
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
# For `searchable`, which works on bytes: tables that give each byte's class, and that keep words.
_CLASSES = dict.fromkeys(string.ascii_lowercase, "a") | dict.fromkeys(string.ascii_uppercase, "A")
_CLASSES |= dict.fromkeys(string.digits, "0")
_TO_CLASSES = "".join(_CLASSES.get(chr(byte), " ") for byte in range(256)).encode()
_TO_WORDS = bytes(byte if chr(byte) in _CLASSES else ord(" ") for byte in range(256))
_TO_GAPS = bytes(ord(" ") if byte == ord("!") else 0 for byte in range(256))
# Each match skips all words up to the next one with a capital, which is far quicker than trying
# each. It captures that word if it is camelCase. Longer ones are base64 or the like.
_NEXT_CAMEL_NAME = re.compile(
    rb"[^A-Z]* (?:(?=[^ ]{1,64}+ )"
    rb"([A-Z0-9]*+(?:[a-z][a-z0-9]*+[A-Z]|(?<=[^ ][A-Z])[a-z])[^ ]*+)|[^ ]*+)"
)


def without_escapes(text: str) -> str:
    """Remove terminal escape sequences, which would otherwise stick to the next word."""
    return _TERMINAL_ESCAPE.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """Remove escape sequences and control characters, so that the text is safe to print."""
    return _UNPRINTABLE.sub("", without_escapes(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def at_least(count: int, is_incomplete: bool) -> str:
    """A count of which a part may be unknown: 3, 3+, or ? if nothing is known."""
    if not is_incomplete:
        return f"{count:,}"
    return f"{count:,}+" if count else "?"


def spaced(text: str) -> str:
    """Put spaces around each character of an UNSPACED script, so that each is a search token."""
    if text.isascii() or not text.encode(errors="replace").translate(None, _OTHER_BYTES):
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)


def plain_text(entry: Entry) -> str:
    text = without_escapes(entry.searchable_text())
    return _DATA_URL.sub(";base64,", text) if ";base64," in text else text


def indexed_text(entry: Entry) -> bytes:
    return searchable(plain_text(entry))


def searchable(text: str) -> bytes:
    """The text, then the parts of each camelCase name in it, so that whole and part are found.

    All indexed text passes through here, so no step loops over words in Python.
    """
    encoded = spaced(text).encode(errors="replace")
    found = _NEXT_CAMEL_NAME.findall(b" %b " % encoded.translate(_TO_WORDS))
    names = b" ".join(filter(None, dict.fromkeys(found)))
    return b"%b %b" % (encoded, _split_names(names)) if names else encoded


def camel_parts(name: str) -> list[str]:
    return _CAMEL_BOUNDARY.split(name)


def _split_names(names: bytes) -> bytes:
    """Put a space at each CAMEL_BOUNDARY, several times faster than that pattern would."""
    marked = names.translate(_TO_CLASSES)
    for classes, with_mark in ((b"aA", b"a!"), (b"AAa", b"A!a"), (b"0Aa", b"0!a")):
        marked = marked.replace(classes, with_mark)
    # Before each byte goes a space if it is marked, else a NUL that is then dropped.
    spread = bytearray(2 * len(names))
    spread[0::2], spread[1::2] = marked.translate(_TO_GAPS), names
    return bytes(spread.translate(None, b"\0"))


def one_line(text: str) -> str:
    line = " ".join(without_escapes(text[: 8 * LINE_LENGTH]).split())
    return line if len(line) <= LINE_LENGTH else line[: LINE_LENGTH - 1].rstrip() + "…"
