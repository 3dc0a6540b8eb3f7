"""Follow the tree of records, to find the branches that rewinds have left behind."""

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import AbandonMessage, Item
from sessions_app.readers.claude_code.state import ClaudeCodeState, checksum, remember
from sessions_app.readers.fields import text

_REMEMBERED_PROMPTS = 500
_REMEMBERED_LINKS = 32


def advance(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> None:
    """The record is the conversation's latest message."""
    parent = text(record.get("parentUuid"))
    for entry in entries:
        entry.message = parent
    state.tip = {text(record.get("uuid")): ""}


def pass_through(state: ClaudeCodeState, record: Json) -> None:
    """The record is a link in the chain, and no more."""
    parent = text(record.get("parentUuid"))
    remember(state.tip, text(record.get("uuid")), state.tip.get(parent, parent), _REMEMBERED_LINKS)


def rewind(state: ClaudeCodeState, record: Json) -> list[Item]:
    """A prompt that hangs from an earlier record abandons all that followed that record.

    Entries carry their record's parent as their message, so that parent names the dead branch.
    The hidden links between two turns all lead to the same branch, and are remembered as such.
    """
    parent, seen = text(record.get("parentUuid")), checksum(text(record.get("uuid")))
    if seen in state.prompts:
        return []
    remember(state.prompts, seen, True, _REMEMBERED_PROMPTS)
    earlier = state.tip.get(parent, parent)
    items: list[Item] = [AbandonMessage(state.branches.pop(earlier, earlier))] if earlier else []
    for link in [earlier] if earlier else state.tip:
        if parent and link != parent:
            remember(state.branches, link, parent)
    return items
