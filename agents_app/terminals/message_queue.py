"""The messages that wait for a terminal session. They are on disk before they are acknowledged."""

from pathlib import Path

import msgspec
from msgspec import Struct

from agents_app.config import last_valid_config
from agents_app.runtime.journal_writer import Unwritable
from sessions_app.core import paths
from sessions_app.core.errors import Conflict
from sessions_app.journal.schema import QueuedMessage


class _QueueFile(Struct):
    messages: list[QueuedMessage]
    version: int = 1


class MessageQueue:
    def __init__(self, store_id: str) -> None:
        self._path = queue_path(store_id)
        self.messages: list[QueuedMessage] = []
        if self._path.exists():
            self.messages = msgspec.json.decode(self._path.read_bytes(), type=_QueueFile).messages
        # What an earlier server or program left may no longer be wanted.
        self.is_held = bool(self.messages)
        self.reason = ""  # why the first message is still here
        self.revision = 0

    @property
    def is_due(self) -> bool:
        return bool(self.messages) and not self.is_held

    def add(self, message: QueuedMessage) -> None:
        limit = last_valid_config().limits.queued_messages
        if len(self.messages) >= limit:
            raise Conflict(f"{limit} messages are queued already (limits.queued_messages).")
        self._save([*self.messages, message])

    def discard(self, message_id: str) -> None:
        self._save([each for each in self.messages if each.id != message_id])

    def hold(self, reason: str = "") -> None:
        self.is_held, self.reason = True, reason
        self.revision += 1

    def release(self) -> None:
        self.is_held = False
        self.revision += 1

    def explain(self, reason: str) -> None:
        self.revision += reason != self.reason
        self.reason = reason

    def _save(self, messages: list[QueuedMessage]) -> None:
        try:
            if messages:
                paths.write_atomically(self._path, msgspec.json.encode(_QueueFile(messages)))
            else:
                self._path.unlink(missing_ok=True)
        except OSError as error:
            raise Unwritable(f"Cannot write {self._path}: {error.strerror}") from None
        self.messages = messages
        self.revision += 1


def queue_path(store_id: str) -> Path:
    return paths.terminals() / "queues" / f"{store_id}.json"
