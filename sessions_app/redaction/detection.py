"""Run every detector over a text, skipping those whose keywords it lacks."""

import re
from array import array
from collections.abc import Iterator, Sequence
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from sessions_app.redaction.assignments import NAME_STARTS, find_assigned_secrets
from sessions_app.redaction.patterns import PATTERNS
from sessions_app.redaction.private_keys import find_private_keys
from sessions_app.redaction.values import Span, ascii_lower

_KEYWORDS = [(word, each) for each in PATTERNS for word in each.keywords.split()]
_WORDS = [*(word for word, _ in _KEYWORDS), *NAME_STARTS]
_SEARCHER = BytesAhoCorasick(list(map(ascii_lower, _WORDS)), implementation=Implementation.DFA)
_PIECE_CHARS = 2**16  # bounds the list of hits, which a hostile text has at every position
_OVERLAP = max(map(len, _WORDS))
_SHORTEST_TEXT = 8


def find_secrets(text: str) -> Iterator[Span]:
    """Spans in no order; they may overlap."""
    if len(text) < _SHORTEST_TEXT:
        return
    keywords, names = _keywords_and_names(text)
    for pattern in dict.fromkeys(_KEYWORDS[index][1] for index in keywords):
        for found in _compiled(pattern.expression).finditer(text):
            group = found.lastindex or 0
            if pattern.accepts(found[group]):
                yield Span(*found.span(group), pattern.kind)
    yield from find_private_keys(text)
    yield from find_assigned_secrets(text, names)


def _keywords_and_names(text: str) -> tuple[list[int], Sequence[int]]:
    """In one pass: the indexes of its keywords, and the positions where a name may begin."""
    keywords: set[int] = set()
    names = array("q")
    for offset in range(0, len(text), _PIECE_CHARS):
        piece = ascii_lower(text[offset : offset + _PIECE_CHARS + _OVERLAP])
        starts = set()
        for index, start, _ in _SEARCHER.find_matches_as_indexes(piece, overlapping=True):
            if index < len(_KEYWORDS):
                keywords.add(index)
            elif start < _PIECE_CHARS:
                starts.add(offset + start)
        names.extend(sorted(starts))
    return sorted(keywords), names


@cache
def _compiled(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.ASCII)
