"""Find a query's words in a text, as the index would, and cut a snippet around them."""

import re
import unicodedata
from functools import cache

from sessions_app.search.query import Phrase, Query
from sessions_app.text import UNSPACED

Snippet = list[tuple[str, bool]]  # pieces of text, and whether each is a match

_BEFORE, _AFTER = 70, 170
# Of a script that has spaces. A class that named the others would take 15 ms to compile.
_LETTER = r"(?-i:(?=[^\W_])[\0-\u0dff\u0e80-\u1fff])"
_UNSPACED = re.compile(f"[{UNSPACED}]")


def pattern(query: Query) -> re.Pattern[str] | None:
    """Matches any of the query's phrases, whatever the case and the accents."""
    phrases = sorted(map(_phrase_pattern, query.phrases), key=len, reverse=True)
    return re.compile("|".join(phrases), re.IGNORECASE) if phrases else None


def snippet(text: str, matcher: re.Pattern[str] | None) -> Snippet:
    first = matcher.search(text) if matcher else None
    at, end = first.span() if first else (0, 0)
    start, stop = max(at - _BEFORE, 0), end + _AFTER
    # From the start of the match's own line, where that is near; else from that of a word.
    if line_start := text.rfind("\n", start, at) + 1:
        start = line_start
    elif start:
        start = text.find(" ", start - 1, at) + 1 or start
    lead = "…" if start and text[start - 1] != "\n" else ""
    pieces, position = [(lead, False)], start
    for match in matcher.finditer(text, at, stop) if matcher and first else ():
        pieces += [(text[position : match.start()], False), (match[0], True)]
        position = match.end()
    pieces.append((text[position:stop] + ("…" if stop < len(text) else ""), False))
    return [(re.sub(r"\s+", " ", piece), found) for piece, found in pieces if piece]


def _phrase_pattern(phrase: Phrase) -> str:
    body = r"[\W_]*".join("".join(map(_any_accent, _bare(token))) for token in phrase.tokens)
    opening = "" if _UNSPACED.match(phrase.tokens[0]) else f"(?<!{_LETTER})"
    if _UNSPACED.match(phrase.tokens[-1]):
        return opening + body
    return opening + body + (f"{_LETTER}*" if phrase.prefix else f"(?!{_LETTER})")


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
