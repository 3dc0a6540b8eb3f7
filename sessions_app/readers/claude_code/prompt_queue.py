"""Prompts typed in mid-turn. Each is shown from the queue until its own record arrives."""

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Item, RemoveEntry
from sessions_app.readers.claude_code.state import ClaudeCodeState
from sessions_app.readers.formats.anthropic import plain_text
from sessions_app.readers.state import checksum, remember


def operation(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    if record.get("operation") in ("popAll", "popOne"):  # taken back into the editor
        return remove_delivered(state, plain_text(record.get("content")))
    if record.get("operation") == "remove":
        body = plain_text(record.get("content"))
        waiting = (key for key in state.queued if key not in state.absorbed)
        state.absorbed += [k for k in waiting if not body or state.queued[k] == checksum(body)][:1]
    for entry in entries:
        entry.key = f"queued:{entry.time}:{checksum(entry.text)}"
        remember(state.queued, entry.key, checksum(entry.text))
    return [*entries]


def remove_delivered(state: ClaudeCodeState, prompt: str) -> list[Item]:
    if not state.queued:
        return []
    # Prompts that waited together may be delivered as one, a line each.
    whole = checksum(prompt)
    keys = [key for key, queued in state.queued.items() if queued == whole][-1:]
    if not keys:
        lines = set(map(checksum, prompt.split("\n")))
        keys = [key for key, queued in state.queued.items() if queued in lines]
    for key in keys:
        del state.queued[key]
    return [RemoveEntry(key) for key in keys]


def keep_absorbed(state: ClaudeCodeState) -> None:
    """Keep the queued prompts that the model has now answered: they get no record of their own."""
    while state.absorbed:
        state.queued.pop(state.absorbed.pop(), None)
