"""Find a search's matches in a text, and mark them in its HTML."""

import re
from html import escape, unescape

from django.utils.safestring import SafeString, mark_safe

from sessions_app.render.ansi import blank_escapes
from sessions_app.search.query import parse
from sessions_app.search.snippets import Matcher

_TEXT_BETWEEN_TAGS = re.compile(r"(?:^|(?<=>))[^<]+")
_MAX_LOCATED_PHRASES = 5


class Highlighter:
    def __init__(self, query_text: str = "") -> None:
        self._query = parse(query_text)
        self._any_phrase = Matcher(self._query.phrases)

    def offsets(self, text: str) -> list[int]:
        """Where each phrase first occurs: a common one would else hide a rare one further on."""
        phrases = self._query.phrases[:_MAX_LOCATED_PHRASES]
        text = blank_escapes(text) if phrases else ""
        return [span[0] for phrase in phrases if (span := Matcher([phrase]).first(text))]

    def mark(self, html: SafeString) -> SafeString:
        if not self._query.phrases:
            return html
        matcher = self._any_phrase
        return mark_safe(_TEXT_BETWEEN_TAGS.sub(lambda run: _mark(unescape(run[0]), matcher), html))


def _mark(text: str, matcher: Matcher) -> str:
    pieces, position = [], 0
    for start, stop in matcher.all(text):
        pieces += [escape(text[position:start]), f"<mark>{escape(text[start:stop])}</mark>"]
        position = stop
    return "".join(pieces) + escape(text[position:])
