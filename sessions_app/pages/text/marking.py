"""Find a search's matches in a text, and mark them in its HTML."""

import re
from dataclasses import replace
from html import escape, unescape

from django.utils.safestring import SafeString, mark_safe

from sessions_app.pages.text.ansi import blank_escapes
from sessions_app.search.query import parse
from sessions_app.search.snippets import pattern

_TEXT_BETWEEN_TAGS = re.compile(r"(?:^|(?<=>))[^<]+")
_MAX_LOCATED_PHRASES = 5


class Marker:
    def __init__(self, query_text: str = "") -> None:
        self._query = parse(query_text)
        self._any_phrase = pattern(self._query)

    def offsets(self, text: str) -> list[int]:
        """Where each phrase first occurs: a common one would else hide a rare one further on."""
        phrases = self._query.phrases[:_MAX_LOCATED_PHRASES]
        text = blank_escapes(text) if phrases else ""
        patterns = (pattern(replace(self._query, phrases=[phrase])) for phrase in phrases)
        return [match.start() for each in patterns if each and (match := each.search(text))]

    def mark(self, html: SafeString) -> SafeString:
        if (matcher := self._any_phrase) is None:
            return html
        return mark_safe(_TEXT_BETWEEN_TAGS.sub(lambda run: _mark(unescape(run[0]), matcher), html))


def _mark(text: str, matcher: re.Pattern[str]) -> str:
    pieces, position = [], 0
    for match in matcher.finditer(text):
        pieces += [escape(text[position : match.start()]), f"<mark>{escape(match[0])}</mark>"]
        position = match.end()
    return "".join(pieces) + escape(text[position:])
