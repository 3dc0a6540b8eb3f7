"""Helpers for untrusted records: typed access to fields, and detection of injected text.

A field of the wrong type reads as absent, so that the rest of its record is still shown.
"""

import re
from urllib.parse import unquote

from sessions_app.core.entries import Entry, Image, Json, Kind
from sessions_app.core.items import MAX_COUNT
from sessions_app.core.records import decode, decode_value, milliseconds

_MAX_DIGITS = len(str(MAX_COUNT))
_NUMBERS = (int, float)  # `int | float` would be built again for every field
_URI = re.compile(r"[\w+.-]+://[^/]*(/[^?#]*).*")
_DATA_URL = re.compile(r"data:(image/[\w.+-]{1,40});base64,(?=.)")


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def json_object(value: object) -> Json:
    """An object that is stored as JSON text, as in a database's column. Empty if it is damaged."""
    data = value.encode(errors="replace") if isinstance(value, str) else value
    return (decode(data) or {}) if isinstance(data, bytes) else mapping(data)


def json_value(value: object) -> object:
    """The same for any JSON value. None if it is damaged."""
    data = value.encode(errors="replace") if isinstance(value, str) else value
    return decode_value(data) if isinstance(data, bytes) else data


def count(value: object) -> int:
    """Some gateways send their token counts as strings, and agents save them so."""
    if value is None:
        return 0
    if isinstance(value, _NUMBERS):
        return int(value) if 0 < value < MAX_COUNT else 0
    is_digits = isinstance(value, str) and value.isdecimal() and len(value) < _MAX_DIGITS
    return int(str(value)) if is_digits else 0


def exit_code(value: object) -> int | None:
    return value if type(value) is int and abs(value) < MAX_COUNT else None


def amount(value: object) -> float | None:
    """A recorded cost. Agents write 0 where they know no price."""
    return float(value) if isinstance(value, _NUMBERS) and 0 < value < MAX_COUNT else None


def inline_image(url: object) -> Image | None:
    """Decode a data: URL. Any other URL is ignored, and never fetched."""
    found = _DATA_URL.match(text(url))
    return Image(found[1], found.string[found.end() :]) if found else None


def uri_path(uri: object) -> str:
    """The path of a URI, given as text or as the object that VS Code saves."""
    found = _URI.fullmatch(text(uri))
    path = unquote(found[1]) if found else text(mapping(uri).get("path"))
    return path[1:] if path[2:3] == ":" else path  # a Windows drive


def with_time(entries: list[Entry], timestamp: object) -> list[Entry]:
    """Set each entry's time to the record's timestamp."""
    time = milliseconds(timestamp) if entries else None
    for entry in entries:
        entry.time = time
    return entries


# The tags that programs and other agents put around text that they send under the user's role.
INJECTED_TAGS = (
    r"system[-_]reminder|task[-_]notification|(?:sub)?agent[-_](?:notification|message)"
    r"|teammate[-_]message|team_[a-z0-9_]{1,60}|cross[-_]session[-_]message|coordinator-relay"
    r"|channel(?= source=)|slack-ping|remote-review(?:-progress)?"
)


def opening_tag(names: str) -> re.Pattern[str]:
    """Matches an opening tag with one of these names, which is its first group."""
    return re.compile(rf"\s*<({names})(?: [^<>]{{0,500}})?>")


_OPENING = opening_tag(INJECTED_TAGS)
_CLOSING_AT_END = re.compile(rf"</({INJECTED_TAGS})>\Z")


def split_injected(text: str) -> tuple[str, str]:
    """Split off the injected blocks that begin a text. Return them, and what the user typed.

    A tag in the middle of a prompt is only quoted, and so is one that is never closed.
    """
    position = 0
    while opening := _OPENING.match(text, position):
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        if end < 0:
            break
        position = end + len(closing)
    if not position:
        return "", text
    typed = text[position:].strip()
    # A block's body may quote its own closing tag, which then is not the end of it.
    last = _CLOSING_AT_END.search(typed[-100:])
    if last and f"<{last[1]}" not in typed:
        return text, ""
    return text[:position], typed


def user_entries(*texts: str, images: list[Image] | None = None) -> list[Entry]:
    """Entries for a user-role message's parts: any injected blocks as context, then the prompt."""
    pieces = list(map(split_injected, texts))
    found = [Entry(Kind.CONTEXT, injected) for injected, _ in pieces if injected]
    prompt = "\n\n".join(typed for _, typed in pieces if typed)
    return [*found, Entry(Kind.PROMPT, prompt, images=images or [])] if prompt or images else found
