"""A transcript's text inside Markdown that we write.

Emphasis, lists and code survive. HTML, links, images and headings do not, so the text can
neither load anything nor pass for a part of the document.
"""

import re
from collections.abc import Iterator

from sessions_app.core.text import one_line, printable

_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)([^`]*+)")
_HEADING = re.compile(r"\s*+#{1,6} (.+)")
_BLOCK_MARK = re.compile(r"^([\s>*+-]*?)(#|[=-]+\s*$)")
# In a table a bar ends a code span early, so a span with one is taken as plain text.
_CODE_SPAN = re.compile(r"(?<!`)(`[^`|]++`)(?!`)")
_ACTIVE = re.compile(r"[\\`]|~(?=~)|(?<=~)~|(?<=\])[(:]|&(?=#?\w{1,32};)")


def code(text: str) -> str:
    """One line, as a code span."""
    line = printable(one_line(text)) or " "
    ticks = "`" * (_longest_ticks(line) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def fenced(text: str, language: str = "") -> str:
    text = printable(text).rstrip("\n")
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def inline(text: str) -> str:
    return _escaped(printable(one_line(text)))


def quote(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in prose(text).split("\n"))


def prose(text: str) -> str:
    return "\n".join(_blocks(iter(printable(text).strip().split("\n"))))


def _blocks(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if opening := _FENCE.fullmatch(line):
            body = []
            for inner in lines:
                if inner.strip().startswith(opening[1]):
                    break
                body.append(inner)
            language = opening[2].strip()
            yield fenced("\n".join(body), language if language.isalnum() else "")
        elif heading := _HEADING.fullmatch(line):
            yield f"**{_escaped(heading[1].strip('* '))}**\n"
        else:
            escaped = _escaped(line)
            yield _BLOCK_MARK.sub(r"\1\\\2", escaped[:80]) + escaped[80:]


def _escaped(line: str) -> str:
    pieces = _CODE_SPAN.split(line)
    pieces[::2] = [_ACTIVE.sub(r"\\\g<0>", each).replace("<", "&lt;") for each in pieces[::2]]
    return "".join(pieces)


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
