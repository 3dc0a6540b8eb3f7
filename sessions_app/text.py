"""Transcripts' text, made fit for search, for a line and for a terminal.

A change to what `indexed_text` gives needs a new CACHE_VERSION.
"""

import re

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


def without_escapes(text: str) -> str:
    """A colour code would else be glued to the word that follows it."""
    return _TERMINAL_ESCAPE.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """With nothing left that a terminal would obey."""
    return _UNPRINTABLE.sub("", without_escapes(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spaced(text: str) -> str:
    if text.isascii() or not text.encode(errors="replace").translate(None, _OTHER_BYTES):
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)


def plain_text(entry: Entry) -> str:
    text = without_escapes(entry.searchable_text())
    return _DATA_URL.sub(";base64,", text) if ";base64," in text else text


def indexed_text(entry: Entry) -> bytes:
    return spaced(plain_text(entry)).encode(errors="replace")


def one_line(text: str) -> str:
    line = " ".join(without_escapes(text[: 8 * LINE_LENGTH]).split())
    return line if len(line) <= LINE_LENGTH else line[: LINE_LENGTH - 1].rstrip() + "…"
