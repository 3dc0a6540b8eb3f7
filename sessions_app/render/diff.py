"""A unified diff as HTML."""

from collections.abc import Iterable
from html import escape

from django.utils.safestring import SafeString, mark_safe

from sessions_app.render.ansi import strip_escapes

_TAGS = {"+": ("<ins>", "</ins>"), "-": ("<del>", "</del>"), "@": ('<div class="hunk">', "</div>")}


def render_diff(lines: Iterable[str]) -> SafeString:
    """Takes hunk headers and their lines, without a file header."""
    rendered = []
    for line in lines:
        opening, closing = _TAGS.get(line[:1], ("<div>", "</div>"))
        rendered.append(opening + escape(strip_escapes(line).removesuffix("\r")) + closing)
    return mark_safe(f'<div class="diff">{"".join(rendered)}</div>')
