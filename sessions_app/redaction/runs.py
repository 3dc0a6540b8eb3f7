"""Find the runs of base64 and hexadecimal that may stand for text.

Nearly every long run is a name or a path. One expression rules most of them out, which is many
times quicker than to decode each. It must pass whatever `encodings.decoded` can read.
"""

import re
import string
from collections.abc import Iterator
from functools import cache

_RUN = re.compile(
    # A long run may be wrapped over several lines.
    r"(?<![\w+/-])(?:[\w+/-]{60,76}+\r?\n(?=[\w+/-]++={0,2}\r?$))*+"
    r"(?:[\w+/-]{11,}+|(?<=\n)[\w+/-]++(?==))={0,2}",
    re.ASCII | re.MULTILINE,
)
# A line that continues a wrapped run, or is the short end of one.
_WRAPPED = re.compile(
    r"\n(?=[\w+/-]++(?:=|\r?$))(?:[\w+/-]{8,10}=|(?<=[\w+/-]{60}\n)|(?<=[\w+/-]{60}\r\n))",
    re.ASCII | re.MULTILINE,
)
_ALPHABET = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
# A table that leaves only letters of standard base64, and spaces.
_TO_LETTERS = bytes(byte if byte in _ALPHABET else ord(" ") for byte in range(256))
_TO_LETTERS = bytes.maketrans(b"-_", b"+/").translate(_TO_LETTERS)

SHORTEST_TEXT = 6  # bytes; twice as many where they follow something else
_ASCII, _CONTINUATION = range(0x80), range(0x80, 0xC0)
_FIRST_BYTES = (_ASCII, range(0xC2, 0xE0), range(0xE0, 0xF0), range(0xF0, 0xF5))  # of UTF-8


def encoded_runs(text: str) -> Iterator[re.Match[str]]:
    if _WRAPPED.search(text):
        yield from _RUN.finditer(text)
        return
    letters = b" %b " % text.encode("ascii", "replace").translate(_TO_LETTERS)
    for space in _before_likely_run().finditer(letters):
        if run := _RUN.match(text, space.start()):  # the first space shifts it onto the run
            yield run


@cache
def _before_likely_run() -> re.Pattern[bytes]:
    hexadecimal = "(?:0x)?[0-9a-fA-F]{16,}+ "
    lower_case = "[0-9+/]*+[a-z][^A-Z ]*+ "
    utf8_start = f"[^ ]{{0,3}}?{_utf8(0, 0)}"
    nine_bytes = "".join(_byte(index, _ASCII) for index in range(9))
    ascii_end = "|".join(f"(?<={nine_bytes}{'.' * more})" for more in range(4))
    base64 = f"(?!{lower_case})(?:{utf8_start}|[^ ]{{16,}}+(?:{ascii_end}))"
    return re.compile(f" (?=[^ ]{{11}})(?={hexadecimal}|{base64})".encode())


def _utf8(index: int, owed: int) -> str:
    """The base64 of a text's first bytes, from `index` on. `owed` bytes complete a character."""
    if index == SHORTEST_TEXT:
        return ""
    if owed:
        return _byte(index, _CONTINUATION) + _utf8(index + 1, owed - 1)
    choices = (_byte(index, first) + _utf8(index + 1, n) for n, first in enumerate(_FIRST_BYTES))
    return f"(?:{'|'.join(choices)})"


@cache
def _byte(index: int, values: range) -> str:
    """The letter that holds the high bits of such a byte; of every third, the next letter too."""

    def letters(mask: int, shift: int) -> str:
        bits = {value >> shift & mask for value in values}
        return f"[{bytes(each for n, each in enumerate(_ALPHABET) if n & mask in bits).decode()}]"

    if index % 3 == 0:
        return letters(0b111111, 2)
    return letters(0b1111, 4) if index % 3 == 1 else letters(0b11, 6) + letters(0b111111, 0)
