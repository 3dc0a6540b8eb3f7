"""What must be remembered between a transcript's records. Every collection is bounded."""

import zlib
from typing import Literal, TypeVar

from msgspec import Struct

from sessions_app.core.items import Turn

KeyT = TypeVar("KeyT")
ValueT = TypeVar("ValueT")


class ClaudeCodeState(Struct, omit_defaults=True):
    key: str
    cwd: str = ""
    branch: str = ""
    agent_version: str = ""
    model: str = ""
    teammate: str = ""  # name@team, if the session is one
    created: int | None = None
    fork: bool = False
    turn: Turn | None = None
    outcome: Turn | None = None  # of a subagent, from its sidecar
    opening: Literal["", "other", "typed"] = ""  # the best kind of prompt so far

    # The last shown record and the hidden ones since, each with the earlier record that it hangs
    # from if it is on another branch.
    tip: dict[str, str] = {}
    branches: dict[str, str] = {}  # by uuid: the parent of the prompt that followed that record
    prompts: dict[int, bool] = {}  # checksums of their uuids, to know one that is written again

    queued: dict[str, int] = {}  # checksums of undelivered prompts, by their entries' keys
    absorbed: list[str] = []  # those of the keys that were put into the running turn
    tasks: dict[str, tuple[int, str]] = {}  # by open call: its prompt's checksum and description
    sidechains: dict[str, str] = {}  # the session key of recent inline records, by their uuid


def checksum(text: str) -> int:
    return zlib.crc32(text.strip().encode())


def remember(memory: dict[KeyT, ValueT], key: KeyT, value: ValueT, limit: int = 128) -> None:
    memory[key] = value
    if len(memory) > limit:
        del memory[next(iter(memory))]


def subagent_key(root_session: str, agent_id: str) -> str:
    """Early agent ids are too short to be unique outside their session."""
    return f"{root_session}/{agent_id}"
