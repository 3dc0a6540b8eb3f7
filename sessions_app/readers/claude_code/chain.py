"""Follow the parentUuid links between records, to find the branches that a rewind abandoned."""

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import AbandonMessage, Item
from sessions_app.readers.claude_code.state import ClaudeCodeState
from sessions_app.readers.fields import text
from sessions_app.readers.state import MAX_REWIND_PROMPTS, checksum, remember

_REMEMBERED_LINKS = 32


def advance(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> None:
    """Make a visible record the tip of the conversation."""
    parent = text(record.get("parentUuid"))
    for entry in entries:
        entry.message = parent
    state.tip = {text(record.get("uuid")): ""}


def add_hidden_record(state: ClaudeCodeState, record: Json) -> None:
    """Remember a record that shows nothing, since a later prompt may name it as its parent."""
    parent = text(record.get("parentUuid"))
    remember(state.tip, text(record.get("uuid")), state.tip.get(parent, parent), _REMEMBERED_LINKS)


def rewind(state: ClaudeCodeState, record: Json) -> list[Item]:
    """If a prompt's parent is not the tip, abandon everything that followed that parent.

    Each entry's `message` is its record's parent uuid, so the parent identifies the first entry of
    the abandoned branch. Hidden records between two turns are mapped to that same branch in
    `state.branches`, because a later rewind may name any of them.
    """
    parent, seen = text(record.get("parentUuid")), checksum(text(record.get("uuid")))
    if seen in state.prompts:
        return []
    remember(state.prompts, seen, True, MAX_REWIND_PROMPTS)
    earlier = state.tip.get(parent, parent)
    items: list[Item] = [AbandonMessage(state.branches.pop(earlier, earlier))] if earlier else []
    for link in [earlier] if earlier else state.tip:
        if parent and link != parent:
            remember(state.branches, link, parent)
    return items
