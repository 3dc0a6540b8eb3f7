"""Terminal output as HTML. Colours become classes, since the pages allow no inline style."""

import re
from collections.abc import Iterator
from html import escape

from django.utils.safestring import SafeString, mark_safe

_ESCAPE = re.compile(
    r"\x1b\[(?P<style>[0-9;:]{0,64})m"
    r"|\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]"  # cursor movement and the like
    r"|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"  # titles and links
    r"|\x1b[()][0-9A-Z]"
    r"|\r(?=\n)"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
)
_EFFECTS = {1: "bold", 2: "dim", 3: "italic", 4: "underline"}
_RESETS = {22: ("bold", "dim"), 23: ("italic",), 24: ("underline",), 39: ("ink",), 49: ("paper",)}


def strip_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)


def blank_escapes(text: str) -> str:
    """Offsets stay as they are, and no colour code is glued to the word after it."""
    return _ESCAPE.sub(lambda escape: " " * len(escape[0]), text)


def render_ansi(text: str) -> SafeString:
    style: dict[str, str] = {}
    pieces = []
    # Splitting yields text and, between texts, a style's parameters or None.
    parts = _ESCAPE.split(text)
    for parameters, run in zip([None, *parts[1::2]], parts[::2], strict=True):
        if parameters is not None:
            _apply(parameters, style)
        if run and style:
            pieces.append(f'<span class="{" ".join(style.values())}">{escape(run)}</span>')
        else:
            pieces.append(escape(run))
    return mark_safe("".join(pieces))


def _apply(parameters: str, style: dict[str, str]) -> None:
    codes = (int(code or 0) for code in re.split("[;:]+", parameters))
    for code in codes:
        if code == 0:
            style.clear()
        elif code in _EFFECTS:
            style[_EFFECTS[code]] = f"ansi-{_EFFECTS[code]}"
        elif code in _RESETS:
            for name in _RESETS[code]:
                style.pop(name, None)
        elif code // 10 in (3, 9):
            style["ink"] = f"ansi-{_colour(code, codes)}"
        elif code // 10 in (4, 10):
            style["paper"] = f"ansi-on-{_colour(code, codes)}"


def _colour(code: int, following: Iterator[int]) -> int:
    """The nearest of the eight basic colours, whose bits are red, green and blue."""
    if code % 10 != 8:
        return code % 10
    if next(following, 5) == 2:
        channels = [next(following, 0) for _ in range(3)]
    else:
        index = next(following, 7)
        if not 16 <= index < 232:
            return index % 8 if index < 16 else 7
        channels = [(index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6]
    return sum(1 << bit for bit, level in enumerate(channels) if level > max(channels) * 0.6)
