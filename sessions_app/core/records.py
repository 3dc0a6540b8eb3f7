"""Turn a store's bytes into JSON records that are safe to store and to serve."""

import json
import re
from codecs import BOM_UTF8
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice

import msgspec

from sessions_app.core.entries import Json

_decode = msgspec.json.Decoder(dict).decode
# Whole escapes are matched, so that an escaped backslash before "u0000" is left alone.
_ESCAPE = re.compile(
    r"\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(?P<unsafe>u0000|ud[89a-f]\w\w)|.)", re.IGNORECASE
)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)
_SALVAGE_TRIES = 64
# A decoded value takes up to 200 bytes, however few it has as text.
MAX_VALUES = 500_000
_BYTES_FOR_EACH_FURTHER_VALUE = 32
_KEPT_DEPTH = 100  # of a record that is nested too deeply to decode
# What code raises on a record of an unexpected shape.
SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)
TOO_DEEP = "(nested too deeply to show)"
LATEST_TIME = 253_402_214_400_000  # the year 9999, past which no date can be printed


def decode(line: bytes) -> Json | None:
    """The object in a line or a whole file; None if it is damaged or has too many values.

    NUL and lone surrogates become U+FFFD, and what is nested too deeply becomes a note.
    """
    if _has_too_many_values(line):
        return None
    try:
        return _decode_repaired(line) if b"\\u0000" in line else _decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return _decode_repaired(line)


def _decode_repaired(line: bytes) -> Json | None:
    text = line.decode("utf-8-sig", errors="replace")
    text = _ESCAPE.sub(lambda found: "\ufffd" if found["unsafe"] else found[0], text)
    try:
        try:
            return _decode(text)
        except RecursionError:
            return _decode(_without_deep_values(text))
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None


def decode_value(data: bytes) -> object:
    """Like `decode`, for a file that may hold an array."""
    wrapped = decode(b'{"":' + data.removeprefix(BOM_UTF8) + b"}")
    return wrapped[""] if wrapped and len(wrapped) == 1 else None


def _has_too_many_values(line: bytes) -> bool:
    """Counts the commas and opening brackets outside strings, without decoding anything."""
    if len(line) <= MAX_VALUES:
        return False
    limit = max(MAX_VALUES, len(line) // _BYTES_FOR_EACH_FURTHER_VALUE)
    if sum(map(line.count, b",[{")) <= limit:
        return False
    line = line.replace(b"\\\\", b"").replace(b'\\"', b"")
    values = in_string = 0
    for start in range(0, len(line), 2**20):
        pieces = line[start : start + 2**20].split(b'"')
        values += sum(map(b"".join(pieces[in_string::2]).count, b",[{"))
        if values > limit:
            return True
        in_string = (in_string + len(pieces) - 1) % 2
    return False


def _without_deep_values(text: str) -> str:
    pieces, depth, kept_from = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in "[{":
            depth += 1
            if depth == _KEPT_DEPTH:
                pieces += [text[kept_from : token.start()], f'"{TOO_DEEP}"']
        elif token[0] in "]}":
            if depth == _KEPT_DEPTH:
                kept_from = token.end()
            depth -= 1
    return "".join(pieces) + text[kept_from:]


def salvage(line: bytes) -> list[bytes]:
    """Split a damaged line into its pieces, so that a whole record among them is kept."""
    if _has_too_many_values(line):
        return [line]
    if b"\0" in line:
        pieces = [piece for piece in re.split(rb"\0+", line) if piece.strip()]
        return [b"\0", *(part for piece in pieces for part in _split_joined_records(piece))]
    return _split_joined_records(line)


def _split_joined_records(line: bytes) -> list[bytes]:
    """Split a line in which a torn write and a whole record ended up together."""
    text = line.decode(errors="surrogateescape").rstrip()
    for opening in islice(re.finditer(r'\{"', text), _SALVAGE_TRIES):
        start = opening.start()
        try:
            _, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        # An object in the middle is a member of the cut-off record, not a record.
        if start == 0 or end == len(text):
            pieces = (text[:start], text[start:end], text[end:])
            return [piece.encode(errors="surrogateescape") for piece in pieces if piece.strip()]
    return [line]


def milliseconds(value: object) -> int | None:
    """A store's time, given as ISO 8601 text or epoch milliseconds; None if it is neither."""
    if isinstance(value, str):
        return _parse_time(value)
    return round(value) if isinstance(value, int | float) and 0 < value < LATEST_TIME else None


@lru_cache(maxsize=1)  # a record's time is asked for by its entries, and again by its usage
def _parse_time(text: str) -> int | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000
    return round(value) if 0 < value < LATEST_TIME else None
