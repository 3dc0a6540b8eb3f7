"""Fields of an untrusted record. One of the wrong type reads as absent, and the rest is kept."""

import re

from sessions_app.core.entries import Entry, Image, Json
from sessions_app.core.records import milliseconds

_MAX_COUNT = 2**40  # so that any sum of counts fits SQLite's integers
_MAX_DIGITS = len(str(_MAX_COUNT))
_DATA_URL = re.compile(r"data:(image/[\w.+-]{1,40});base64,(?=.)")


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def count(value: object) -> int:
    """Some gateways send their token counts as strings, and agents save them so."""
    if isinstance(value, int | float):
        return int(value) if 0 < value < _MAX_COUNT else 0
    is_digits = isinstance(value, str) and value.isdecimal() and len(value) < _MAX_DIGITS
    return int(str(value)) if is_digits else 0


def exit_code(value: object) -> int | None:
    return value if type(value) is int and abs(value) < _MAX_COUNT else None


def amount(value: object) -> float | None:
    """A recorded cost. Agents write 0 where they know no price."""
    return float(value) if isinstance(value, int | float) and 0 < value < _MAX_COUNT else None


def inline_image(url: object) -> Image | None:
    """The picture in a data: URL. One that any other URL names is never opened."""
    found = _DATA_URL.match(text(url))
    return Image(found[1], found.string[found.end() :]) if found else None


def dated(entries: list[Entry], moment: object) -> list[Entry]:
    """The entries of one record, each with the record's time."""
    time = milliseconds(moment) if entries else None
    for entry in entries:
        entry.time = time
    return entries


TAGS = (
    r"system[-_]reminder|task[-_]notification|(?:sub)?agent[-_](?:notification|message)"
    r"|teammate[-_]message|team_[a-z0-9_]{1,60}|cross[-_]session[-_]message|coordinator-relay"
    r"|channel(?= source=)|slack-ping|remote-review(?:-progress)?"
)
_OPENING = re.compile(rf"\s*<({TAGS})(?: [^<>]{{0,500}})?>")


def is_wrapped(text: str) -> bool:
    """Whether the text begins and ends in such a tag. One that quotes a tag was typed."""
    opening = _OPENING.match(text)
    return opening is not None and text.rstrip().endswith(f"</{opening[1]}>")
