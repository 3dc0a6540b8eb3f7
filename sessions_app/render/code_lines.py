"""Lines of a source file as HTML, with syntax highlighting and marked words."""

import re
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from rapidfuzz.distance import Indel

if TYPE_CHECKING:
    from pygments.lexer import Lexer

Token = tuple[str, str]  # Pygments' class, and the text
Span = tuple[int, int]

_MAX_LEXED_CHARS = 40_000  # lexing costs about 3 ms a kilobyte
_MAX_LINE_CHARS = 1000  # a longer line is minified code or data
_MIN_SHARED = 0.4  # of two lines' text; with less in common, marks would only be noise
_WORD = re.compile(r"\w+|\s+|.")


class CodeLines:
    def __init__(self, path: str, lines: Sequence[str]) -> None:
        name = PurePosixPath(path).name
        self._lexer, self._lines = _lexer(name), lines
        self._tokens: dict[int, list[Token]] = {}
        self._budget = 2 * _MAX_LEXED_CHARS

    def prepare(self, first: int, last: int) -> None:
        """Lex these lines, which count from 1.

        Lexing starts at the top of the file where that is cheap, since the lines may begin inside
        a string or a comment. Lines beyond the budget stay plain.
        """
        if self._lexer is None or last in self._tokens:
            return
        if sum(map(len, self._lines)) <= _MAX_LEXED_CHARS:
            first, last = 1, len(self._lines)
        shown = (
            line if len(line) <= _MAX_LINE_CHARS else "" for line in self._lines[first - 1 : last]
        )
        text = "\n".join(shown)
        if len(text) <= self._budget:
            self._budget -= len(text)
            self._tokens.update(enumerate(_lex(self._lexer, text), first))

    def html(self, number: int, marked: Sequence[Span] = ()) -> str:
        line, tokens = self._lines[number - 1], self._tokens.get(number, [])
        if "".join(text for _, text in tokens) != line:
            tokens = [("", line)]
        pieces, position = [], 0
        for style, text in tokens:
            end = position + len(text)
            cuts = sorted(
                {position, end, *(n for span in marked for n in span if position < n < end)}
            )
            for start, stop in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
                piece = escape(line[start:stop], quote=False)
                if style:
                    piece = f'<span class="{style}">{piece}</span>'
                is_marked = any(low <= start < high for low, high in marked)
                pieces.append(f"<mark>{piece}</mark>" if is_marked else piece)
            position = end
        return "".join(pieces)


def changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """Where two versions of a line differ, in each of them. Nothing if they are unrelated."""
    if max(len(old), len(new)) > _MAX_LINE_CHARS:
        return [], []
    before, after = _WORD.findall(old), _WORD.findall(new)
    removed: list[Span] = []
    added: list[Span] = []
    shared = 0
    for step in Indel.opcodes(before, after):
        if step.tag == "equal":
            shared += len("".join(before[step.src_start : step.src_end]).strip())
        else:
            removed.append(_span(before, step.src_start, step.src_end))
            added.append(_span(after, step.dest_start, step.dest_end))
    if 2 * shared < _MIN_SHARED * (len(old.strip()) + len(new.strip())):
        return [], []
    return removed, added


def _span(words: list[str], first: int, stop: int) -> Span:
    return sum(map(len, words[:first])), sum(map(len, words[:stop]))


@lru_cache(maxsize=8)
def _lex(lexer: "Lexer", text: str) -> list[list[Token]]:
    from pygments.token import STANDARD_TYPES

    lines: list[list[Token]] = [[]]
    for kind, value in lexer.get_tokens(text):
        for index, part in enumerate(value.split("\n")):
            if index:
                lines.append([])
            if part:
                style = STANDARD_TYPES.get(kind, "")
                lines[-1].append(("" if style in ("w", "n", "p", "o") else style, part))
    return lines[: text.count("\n") + 1]


@lru_cache(maxsize=256)
def _lexer(name: str) -> "Lexer | None":
    from pygments.lexers import find_lexer_class_for_filename

    found = find_lexer_class_for_filename(name)
    return found(stripnl=False) if found else None
