"""Turn a store's bytes into JSON records that are safe to store and to serve."""

import json
import re
from datetime import UTC, datetime
from itertools import islice

import msgspec

from sessions_app.stores.entries import Json

_decode = msgspec.json.Decoder(dict).decode
# Whole escapes are matched, so that an escaped backslash before "u0000" is left alone.
_ESCAPE = re.compile(
    r"\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(?P<unsafe>u0000|ud[89a-f]\w\w)|.)", re.IGNORECASE
)
_SALVAGE_TRIES = 64
LATEST_TIME = 253_402_214_400_000  # the year 9999, past which no date can be printed


def decode(line: bytes) -> Json | None:
    """The object in a line or a whole file, or None. NUL and lone surrogates become U+FFFD."""
    try:
        if b"\\u0000" not in line:
            return _decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    text = line.decode("utf-8-sig", errors="replace")
    try:
        return _decode(_ESCAPE.sub(lambda found: "\ufffd" if found["unsafe"] else found[0], text))
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None


def salvage(line: bytes) -> list[bytes]:
    """Split a damaged line into its pieces, so that a whole record among them is kept."""
    if b"\0" in line:
        pieces = [piece for piece in re.split(rb"\0+", line) if piece.strip()]
        return [b"\0", *(part for piece in pieces for part in _unglue(piece))]
    return _unglue(line)


def _unglue(line: bytes) -> list[bytes]:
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
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return None
        value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000
    if isinstance(value, int | float) and 0 < value < LATEST_TIME:
        return round(value)
    return None
