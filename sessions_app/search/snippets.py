"""Find a query's words in a text, as the index would, and cut a snippet around them."""

import re
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Protocol

import regex

from sessions_app.core.text import CAMEL_BOUNDARY, UNSPACED
from sessions_app.search.query import Phrase

Snippet = list[tuple[str, bool]]  # pieces of text, and whether each is a match

_BEFORE, _AFTER, _LONGEST_MATCH = 70, 170, 4000
_MATCHING_SECONDS = 0.5
# Of a script that has spaces. A class that named the others would take 15 ms to compile.
_LETTER = r"(?-i:(?=[^\W_])[\x00-\u0dff\u0e80-\u1fff])"
_PART = f"(?-i:{CAMEL_BOUNDARY})"
_WORD_END = f"(?:(?!{_LETTER})|{_PART})"
_UNSPACED = re.compile(f"[{UNSPACED}]")


class Finder(Protocol):
    def first(
        self, text: str, start: int = 0, stop: int | None = None
    ) -> tuple[int, int] | None: ...

    def all(
        self, text: str, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[int, int]]: ...


class Matcher:
    """Finds any of some phrases, whatever the case and the accents.

    A phrase can cost its length at each word of a text, so all searches of one matcher share a
    time limit. After it nothing more is found: a hit is still listed, without its highlight.
    """

    def __init__(self, phrases: Sequence[Phrase]) -> None:
        patterns = sorted(map(_phrase_pattern, phrases), key=len, reverse=True)
        self._pattern = regex.compile("|".join(patterns), regex.IGNORECASE) if patterns else None
        self._seconds_left = _MATCHING_SECONDS

    def first(self, text: str, start: int = 0, stop: int | None = None) -> tuple[int, int] | None:
        if self._pattern is None or self._seconds_left <= 0:
            return None
        found, began = None, time.thread_time()
        with suppress(TimeoutError):
            found = self._pattern.search(text, start, stop, timeout=self._seconds_left)
        self._seconds_left -= time.thread_time() - began
        return found.span() if found else None

    def all(self, text: str, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, int]]:
        while span := self.first(text, start, stop):
            yield span
            start = max(span[1], start + 1)


def snippet(text: str, matcher: Finder) -> Snippet:
    first = matcher.first(text)
    at, end = first or (0, 0)
    start, stop = max(at - _BEFORE, 0), min(end, at + _LONGEST_MATCH) + _AFTER
    # From the start of the match's own line, where that is near; else from that of a word.
    if line_start := text.rfind("\n", start, at) + 1:
        start = line_start
    elif start:
        start = text.find(" ", start - 1, at) + 1 or start
    lead = "…" if start and text[start - 1] != "\n" else ""
    pieces, position = [(lead, False)], start
    for begins, ends in matcher.all(text, at, stop) if first else ():
        pieces += [(text[position:begins], False), (text[begins:ends], True)]
        position = ends
    pieces.append((text[position:stop] + ("…" if stop < len(text) else ""), False))
    return [(re.sub(r"\s+", " ", piece), found) for piece, found in pieces if piece]


def _phrase_pattern(phrase: Phrase) -> str:
    body = r"[\W_]*".join("".join(map(_any_accent, _bare(token))) for token in phrase.tokens)
    opening = "" if _UNSPACED.match(phrase.tokens[0]) else f"(?:(?<!{_LETTER})|{_PART})"
    if _UNSPACED.match(phrase.tokens[-1]):
        return opening + body
    return opening + body + (f"{_LETTER}*?{_WORD_END}" if phrase.prefix else _WORD_END)


def _bare(token: str) -> str:
    return "".join(_base(letter) for letter in token.lower() if not "\u0300" <= letter <= "\u036f")


def _base(letter: str) -> str:
    base = unicodedata.normalize("NFD", letter)[0]
    return base if base.isascii() else letter


@cache
def _any_accent(letter: str) -> str:
    latin = map(chr, (*range(0xC0, 0x250), *range(0x1E00, 0x1F00)))
    forms = "".join(form for form in latin if _base(form) == letter)
    return f"[{letter}{forms}][\u0300-\u036f]*" if forms else re.escape(letter)
