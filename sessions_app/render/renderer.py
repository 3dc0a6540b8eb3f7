"""Blocks as HTML, for the server's pages and for a page that is saved to disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from django.template.loader import get_template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from sessions_app.links import cached_reverse
from sessions_app.render.ansi import render_ansi
from sessions_app.render.blocks import Block, BlockSection
from sessions_app.render.diff import render_diff
from sessions_app.render.excerpts import Excerpt, excerpt
from sessions_app.render.highlight import Highlighter
from sessions_app.render.markdown import render_markdown

# Lines of head and of tail.
_SHOWN_LINES = {"diff": (60, 4), "plain": (30, 6)}
_USUAL_LINES = (10, 8)
_LONG_PROMPT_LINES = 18
_LONG_PROMPT_CHARS = 1600
_NO_MARKS = Highlighter()


@dataclass(frozen=True)
class Renderer:
    """Offline, all text is inline and nothing refers to the server."""

    offline: bool = False
    prefix: str = ""  # of ids, where one page holds several sessions
    at: int | None = None  # the entry that the user came for
    marker: Highlighter = _NO_MARKS  # of what they searched for

    def blocks(self, blocks: Iterable[Block]) -> Iterator[str]:
        """A run of abandoned blocks goes into one fold."""
        for abandoned, run in groupby(blocks, lambda block: block.row.abandoned):
            if abandoned:
                members = list(run)
                context = {
                    "id": f"{self.prefix}fold-{members[0].row.seq}",
                    "seq": members[0].row.seq,
                    "count": len(members),
                    "open": any(map(self._is_target, members)),
                    "content": joined(map(self.block, members)),
                }
                yield get_template("pages/transcript/abandoned.html").render(context)
            else:
                yield from map(self.block, run)

    def block(self, block: Block) -> str:
        is_target = self._is_target(block)
        context = {
            "block": block,
            "id": f"{self.prefix}e{block.row.seq}",
            "prefix": self.prefix,
            "offline": self.offline,
            "target": is_target,
            "body": joined(
                self.section(section, "" if self.offline else section_url(block, number), is_target)
                for number, section in enumerate(block.sections)
            ),
        }
        if block.report:
            return get_template("pages/transcript/report.html").render(context)
        if block.kind in ("prompt", "reply"):
            context["clamped"] = not (self.offline or is_target) and _is_long_prompt(block)
            return get_template("pages/transcript/message.html").render(context)
        return get_template("pages/transcript/line.html").render(context)

    def section(self, section: BlockSection, url: str, is_target: bool = False) -> str:
        marker = self.marker if is_target else _NO_MARKS
        if section.style == "prose":
            content = marker.mark(render_markdown(section.text))
        else:
            head, tail = _SHOWN_LINES.get(section.style, _USUAL_LINES)
            spans = excerpt(section.text, head, tail, marker.offsets(section.text))
            content = joined(self.span(section, span, url, marker) for span in spans)
        label = section.label and format_html('<div class="label">{}</div>', section.label)
        return format_html('{}<div class="section {}">{}</div>', label, _class(section), content)

    def span(
        self, section: BlockSection, span: Excerpt, url: str, marker: Highlighter = _NO_MARKS
    ) -> str:
        if span.shown:
            return marker.mark(_text(section, span))
        lines = section.text.count("\n", span.start, span.stop)
        amount = f"{lines:,} more lines" if lines > 1 else f"{span.stop - span.start:,} characters"
        if self.offline:
            fold = '<details><summary class="omitted">Show {}</summary>{}</details>'
            return format_html(fold, amount, _text(section, span))
        return format_html(
            '<button class="omitted" type="button" hx-get="{}?start={}&amp;stop={}" '
            'hx-swap="outerHTML">Show {}</button>',
            *(url, span.start, span.stop, amount),
        )

    def _is_target(self, block: Block) -> bool:
        return self.at is not None and self.at in (block.row.seq, block.row.pair)


def joined(rendered: Iterable[str]) -> SafeString:
    return mark_safe("".join(rendered))


def section_url(block: Block, number: int) -> str:
    return cached_reverse("entry-section", block.session.id, block.row.seq, number)


def _class(section: BlockSection) -> str:
    return "prose" if section.style == "prose" else f"as-{section.style}"


def _text(section: BlockSection, span: Excerpt) -> SafeString:
    text = section.text[span.start : span.stop].removesuffix("\n")
    if section.style == "diff":
        return render_diff(text.split("\n"))
    # A parser drops a newline that directly follows <pre>, so the text's own is safe after one.
    return format_html("<pre>\n{}</pre>", render_ansi(text))


def _is_long_prompt(block: Block) -> bool:
    text = block.entry.text
    is_long = len(text) > _LONG_PROMPT_CHARS or text.count("\n") > _LONG_PROMPT_LINES
    return is_long and block.kind == "prompt"
