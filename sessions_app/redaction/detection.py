"""Run every detector over a text, skipping those whose keywords it lacks."""

import re
from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick

from sessions_app.redaction.assignments import find_assigned_secrets
from sessions_app.redaction.patterns import PATTERNS
from sessions_app.redaction.private_keys import find_private_keys
from sessions_app.redaction.values import Span, ascii_lower

_KEYWORDS = [(word, each) for each in PATTERNS for word in each.keywords.split()]
_SEARCHER = BytesAhoCorasick([ascii_lower(word) for word, _ in _KEYWORDS])
_PIECE_CHARS = 2**16  # bounds the list of hits, which a hostile text has at every position
_OVERLAP = max(len(word) for word, _ in _KEYWORDS)
_SHORTEST_TEXT = 8


def find_secrets(text: str) -> Iterator[Span]:
    """Spans in no order; they may overlap."""
    if len(text) < _SHORTEST_TEXT:
        return
    lowered = ascii_lower(text)
    for pattern in dict.fromkeys(_KEYWORDS[index][1] for index in _keywords_in(lowered)):
        for found in _compiled(pattern.expression).finditer(text):
            group = found.lastindex or 0
            if pattern.accepts(found[group]):
                yield Span(*found.span(group), pattern.kind)
    yield from find_private_keys(text)
    yield from find_assigned_secrets(text, lowered)


def _keywords_in(lowered: bytes) -> list[int]:
    indexes: set[int] = set()
    for start in range(0, len(lowered), _PIECE_CHARS):
        piece = lowered[start : start + _PIECE_CHARS + _OVERLAP]
        indexes.update(hit[0] for hit in _SEARCHER.find_matches_as_indexes(piece, overlapping=True))
    return sorted(indexes)


@cache
def _compiled(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.ASCII)
