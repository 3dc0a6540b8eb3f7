"""A prompt typed in mid-turn is shown from the queue until it has a record of its own, if ever."""

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Item, RemoveEntry
from sessions_app.readers.claude_code.content import plain_text
from sessions_app.readers.claude_code.state import ClaudeCodeState, checksum, remember


def operation(state: ClaudeCodeState, record: Json, entries: list[Entry]) -> list[Item]:
    if record.get("operation") in ("popAll", "popOne"):  # taken back into the editor
        return delivered(state, plain_text(record.get("content")))
    if record.get("operation") == "remove":
        said = plain_text(record.get("content"))
        waiting = (key for key in state.queued if key not in state.absorbed)
        state.absorbed += [k for k in waiting if not said or state.queued[k] == checksum(said)][:1]
    for entry in entries:
        entry.key = f"queued:{entry.time}:{checksum(entry.text)}"
        remember(state.queued, entry.key, checksum(entry.text))
    return [*entries]


def delivered(state: ClaudeCodeState, prompt: str) -> list[Item]:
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
    """The model has answered what was put into its turn, so no other record of that will come."""
    while state.absorbed:
        state.queued.pop(state.absorbed.pop(), None)
