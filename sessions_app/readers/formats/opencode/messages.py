"""A message's own fields, which each generation keeps in another place."""

from sessions_app.core.entries import Json
from sessions_app.core.records import milliseconds
from sessions_app.readers.fields import mapping, text


def flattened(info: Json) -> Json:
    """The earliest files keep under `metadata` what later ones have at the top."""
    metadata = mapping(info.get("metadata"))
    return info if "time" in info else metadata | mapping(metadata.get("assistant")) | info


def role(info: Json) -> str:
    return text(info.get("role")) or text(info.get("type"))


def model(info: Json) -> str:
    nested = mapping(info.get("model"))
    return text(info.get("modelID")) or text(nested.get("id")) or text(nested.get("modelID"))


def provider(info: Json) -> str:
    return text(info.get("providerID")) or text(mapping(info.get("model")).get("providerID"))


def time(info: Json, moment: str = "created") -> int | None:
    return milliseconds(mapping(info.get("time")).get(moment))


def was_cancelled(info: Json) -> bool:
    error = mapping(info.get("error"))
    return error.get("name") == "MessageAbortedError" or error.get("type") == "aborted"


def error_text(error: object) -> str:
    fields = mapping(error)
    message = mapping(fields.get("data")).get("message") or fields.get("message")
    return text(error) or text(message) or text(fields.get("name")) or text(fields.get("type"))


def message_context(info: Json, part: Json, parts: list[Json]) -> Json:
    """The message fields that a part's record needs, to be shown on its own."""
    info = flattened(info)
    known = {"id": info["id"], "role": role(info), "time": time(info)}
    if known["role"] == "assistant":
        known |= {"model": model(info), "cut": was_cancelled(info)}
    is_summary = info.get("summary") is True and part.get("type") == "text"
    if is_summary and part is next(each for each in parts if each.get("type") == "text"):
        known["summarises"] = text(info.get("parentID")) or info["id"]
    call_id = text(mapping(part.get("toolInvocation")).get("toolCallId"))
    if details := mapping(info.get("tool")).get(call_id):
        known["tool"] = details
    return known


def content_fingerprint(parts: list[Json]) -> list[object]:
    """Values that a fork's copy of a message shares with the original, whose ids all differ."""
    return [part.get("callID") or part.get("text") for part in parts]


def count_ready_parts(info: Json, parts: list[Json | None]) -> int:
    """How many of a message's parts can be shown in their final order.

    A text is stored empty, and filled in only after the call that follows it has begun.
    """
    info = flattened(info)
    if role(info) != "assistant" or time(info, "completed") or info.get("error"):
        return len(parts)
    ready = len(parts)
    for place, part in reversed(list(enumerate(map(mapping, parts)))):
        is_empty = not (text(part.get("text")).strip() or time(part, "end"))
        if part.get("type") in ("text", "reasoning") and is_empty and time(part, "start"):
            ready = place + 1
        elif part.get("text") or mapping(part.get("state")).get("status") in ("completed", "error"):
            break  # finished work shows, even if a crash left the text empty
    return ready
