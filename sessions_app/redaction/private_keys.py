"""Find private keys, and the parts of them that `head`, `tail`, `sed` and `grep` print."""

import re
from collections.abc import Iterator

from sessions_app.redaction.values import Span, is_random_looking

PRIVATE_KEY = "private key"
BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{16,}+={0,2}")

_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?----"
_WHOLE = re.compile(
    rf"-----BEGIN {_LABEL}-(?=[\r\n]|[\s\S]{{0,120}}?[A-Za-z0-9+/]{{20}})"
    rf"(?:[^-]++|-(?!----))*+-{{5,6}}END {_LABEL}-"
)
_OPENING = re.compile(rf"BEGIN {_LABEL}|Private-Lines: ")
_CLOSING = re.compile(rf"END {_LABEL}")
_OTHER_LABEL = re.compile(r"-----(?:BEGIN|END) |Public-Lines: ")
# How the base64 of PKCS #1, PKCS #8, SEC 1, Ed25519 and OpenSSH keys begins.
_KEY_START = re.compile(
    r"\+?(?:MII...IBAAK|MII...IBADAN|MHcCAQEE|MIG.AgEAM|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXktdjE)"
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+/]{32,}+={0,2}")
# For a far quicker search than _LONG_RUN's: a table that turns each of its letters into an "a".
_TO_MARKS = re.sub(rb"[A-Za-z0-9+/]", b"a", bytes(range(256)))
_LONG_MARKS = b"a" * 32
_HEX = re.compile(r"\+?[0-9a-fA-F]+")
_LINE_END = re.compile(r"(?<![A-Za-z0-9/])[A-Za-z0-9/][A-Za-z0-9+/]{3,}+={0,2}(?=[\"', +\r]*\Z)")
_LINE_WIDTHS = (64, 70)  # of PEM and of OpenSSH
_NEARBY = 300  # characters: room for a line's prefix, such as grep's file name, and for headers


def find_private_keys(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" in text:
        yield from (Span(*found.span(), PRIVATE_KEY) for found in _WHOLE.finditer(text))
        for closing in _CLOSING.finditer(text):
            yield from _line_ending_at(text, text.rfind("\n", _before(closing), closing.start()))
    for block in _blocks(text):
        if _is_key(text, block):
            for line in block:  # a diff's plus sign is no part of the key
                yield Span(line.start() + line[0].startswith("+"), line.end(), PRIVATE_KEY)
            yield from _short_last_line(text, block[-1].end())


def _before(found: re.Match[str]) -> int:
    return max(0, found.start() - _NEARBY)


def _long_runs(text: str) -> Iterator[re.Match[str]]:
    marks, position = text.encode("ascii", "replace").translate(_TO_MARKS), 0
    while (start := marks.find(_LONG_MARKS, position)) >= 0:
        run = _LONG_RUN.match(text, start)
        assert run
        position = run.end()
        yield run


def _blocks(text: str) -> Iterator[list[re.Match[str]]]:
    """Runs of base64 on consecutive lines, whatever else stands on those lines."""
    block: list[re.Match[str]] = []
    for run in _long_runs(text):
        if _HEX.fullmatch(run[0]) or not (is_random_looking(run[0]) or _KEY_START.match(run[0])):
            continue
        gap = text[block[-1].end() : run.start()] if block else ""
        if len(gap) > _NEARBY or gap.count("\n") > 1 or "----" in gap:
            yield block
            block = []
        block.append(run)
    if block:
        yield block


def _is_key(text: str, block: list[re.Match[str]]) -> bool:
    """By its first bytes, by the nearest label, or else by the width of its lines."""
    before = text[_before(block[0]) : block[0].start()]
    after = text[block[-1].end() : block[-1].end() + _NEARBY]
    if _KEY_START.match(block[0][0]) or _CLOSING.search(after.partition("BEGIN ")[0]):
        return True
    if _OPENING.search(before.rpartition("END ")[2]):
        return True
    if _OTHER_LABEL.search(before) or _OTHER_LABEL.search(after):
        return False  # a certificate or a public key
    widths = (len(line[0]) - line[0].startswith("+") for line in block if line[0][-1] != "=")
    return sum(width in _LINE_WIDTHS for width in widths) > 1


def _short_last_line(text: str, position: int) -> Iterator[Span]:
    lines = text[position : position + _NEARBY].split("\n", 2)
    if len(lines) > 1 and lines[1].rstrip().endswith("="):
        yield from _line_ending_at(text, position + len(lines[0]) + 1 + len(lines[1]))


def _line_ending_at(text: str, end: int) -> Iterator[Span]:
    """The base64 that ends a line, unless it is the last word of code or prose."""
    found = _LINE_END.search(text, max(0, end - _NEARBY), end) if end > 0 else None
    if found and not (found[0].isalpha() and (found[0].islower() or found[0].istitle())):
        yield Span(*found.span(), PRIVATE_KEY)
