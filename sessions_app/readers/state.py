"""Helpers for a reader's state, which is stored after every read and so must stay small."""

import zlib
from typing import TypeVar

KeyT = TypeVar("KeyT")
ValueT = TypeVar("ValueT")

MAX_REWIND_PROMPTS = 500  # how far back a rewind is followed


def checksum(text: str) -> int:
    """Stands in for a text in the state. Surrounding white space is ignored."""
    return zlib.crc32(text.strip().encode())


def remember(memory: dict[KeyT, ValueT], key: KeyT, value: ValueT, limit: int = 128) -> None:
    """Add an item, and drop the oldest one if that passes the limit."""
    memory[key] = value
    if len(memory) > limit:
        del memory[next(iter(memory))]


def subagent_key(root_session: str, agent_id: str) -> str:
    """An agent's id may be unique only within its root session."""
    return f"{root_session}/{agent_id}"
