"""Markdown with no raw HTML, no images and no links but those to the web."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from sessions_app.render.ansi import strip_escapes

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore
    from markdown_it.rules_inline import StateInline
    from pygments.lexer import Lexer

# Parsing and highlighting each cost about 3 ms a kilobyte.
MAX_MARKDOWN_CHARS = 40_000
MAX_HIGHLIGHTED_CHARS = 6_000
_MAX_HTML_CHARS = 300_000
# An ordinary link takes a few steps, but each unclosed bracket takes hundreds.
_MAX_LOOKAHEAD_STEPS = 8_000

_TAGS = {
    "a", "blockquote", "br", "code", "em", "h3", "h4", "h5", "h6", "hr", "li", "ol", "p", "pre",
    "s", "span", "strong", "table", "tbody", "td", "th", "thead", "tr", "ul",
}  # fmt: skip
_ATTRIBUTES = {"a": {"href"}, "ol": {"start"}, "span": {"class"}}
_LINK_PREFIXES = ("http://", "https://", "mailto:")


class _TooCostly(Exception):
    pass


def render_markdown(text: str) -> SafeString:
    """Text past a limit is shown whole, but plain."""
    return _plain(text) if len(text) > MAX_MARKDOWN_CHARS else _render(text)


def _plain(text: str) -> SafeString:
    return format_html('<div class="plain">{}</div>', strip_escapes(text))


@lru_cache(maxsize=256)
def _render(text: str) -> SafeString:
    import nh3

    try:
        html = _parser().render(strip_escapes(text), {"steps": 0})
    except _TooCostly:
        return _plain(text)
    # Reference links and sparse tables let a short text expand without bound.
    if len(html) > _MAX_HTML_CHARS:
        return _plain(text)
    return mark_safe(nh3.clean(html, tags=_TAGS, attributes=_ATTRIBUTES))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"breaks": True, "highlight": _highlight}).disable("image")
    parser.core.ruler.push("fit_into_page", _fit_into_page)
    skip_token = parser.inline.skipToken

    def counted_skip(state: "StateInline") -> None:
        state.env["steps"] += 1
        if state.env["steps"] > _MAX_LOOKAHEAD_STEPS:
            raise _TooCostly
        skip_token(state)

    parser.inline.skipToken = counted_skip  # type: ignore[method-assign]
    return parser


def _fit_into_page(state: "StateCore") -> None:
    """Headings go below the page's own; a link to a local file keeps only its text."""
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        is_local = False
        for child in token.children or ():
            if child.type == "link_open":
                is_local = not str(child.attrs["href"]).lower().startswith(_LINK_PREFIXES)
            if is_local and child.type in ("link_open", "link_close"):
                child.hidden = True


def _highlight(code: str, language: str, _attributes: str) -> str:
    """Empty where the code is to be shown plain."""
    lexer = _lexer(language.lower()) if language and len(code) <= MAX_HIGHLIGHTED_CHARS else None
    if lexer is None:
        return ""
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter

    return highlight(code, lexer, HtmlFormatter(nowrap=True))


@lru_cache(maxsize=64)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None
