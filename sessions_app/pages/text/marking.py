"""Mark a search's matches in rendered HTML."""

import re
from html import escape, unescape

from django.utils.safestring import SafeString, mark_safe

_TEXT_BETWEEN_TAGS = re.compile(r"(?:^|(?<=>))[^<]+")


def mark_matches(html: SafeString, pattern: re.Pattern[str] | None) -> SafeString:
    if pattern is None:
        return html
    return mark_safe(_TEXT_BETWEEN_TAGS.sub(lambda run: _mark(unescape(run[0]), pattern), html))


def _mark(text: str, pattern: re.Pattern[str]) -> str:
    pieces, position = [], 0
    for match in pattern.finditer(text):
        pieces += [escape(text[position : match.start()]), f"<mark>{escape(match[0])}</mark>"]
        position = match.end()
    return "".join(pieces) + escape(text[position:])
