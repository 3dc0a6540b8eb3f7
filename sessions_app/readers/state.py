"""Helpers for a reader's state, which is stored after every read and so must stay small."""

import zlib
from typing import TypeVar

from msgspec import Struct

from sessions_app.core.entries import Entry
from sessions_app.core.items import AbandonMessage, Facts, Item, Turn

KeyT = TypeVar("KeyT")
ValueT = TypeVar("ValueT")

MAX_REWIND_PROMPTS = 500  # how far back a rewind is followed


class SessionState(Struct, omit_defaults=True):
    """What most readers gather from many records, and report once after each read."""

    key: str
    cwd: str = ""
    branch: str = ""
    agent_version: str = ""
    created: int | None = None
    model: str = ""
    turn: Turn | None = None

    def note(
        self, cwd: str | None, branch: str | None, agent_version: str | None, time: int | None
    ) -> None:
        """The first directory and time count, and the last branch and version."""
        self.cwd, self.created = self.cwd or cwd or "", self.created or time
        self.branch, self.agent_version = branch or self.branch, agent_version or self.agent_version

    def facts(self) -> Facts:
        return Facts(
            cwd=self.cwd or None,
            branch=self.branch or None,
            agent_version=self.agent_version or None,
            created=self.created,
            turn=self.turn,
        )


def follow_branch(
    branch: dict[str, bool], node: str, parent: str | None, items: list[Item]
) -> list[Item]:
    """Add a record to a tree of records, and abandon what followed its parent before it.

    `branch` holds the latest ids on the current branch, each with whether it shows anything.
    A parent that is not among them abandons nothing; None is the root.
    """
    first_left = ""
    if parent is None or parent in branch:
        while branch and next(reversed(branch)) != parent:
            left, is_shown = branch.popitem()
            first_left = left if is_shown else first_left
    entries = [item for item in items if isinstance(item, Entry)]
    for entry in entries:
        entry.message = node
    remember(branch, node, bool(entries), MAX_REWIND_PROMPTS)
    return [AbandonMessage(first_left), *items] if first_left else items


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
