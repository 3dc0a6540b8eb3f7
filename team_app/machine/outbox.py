"""Gather one tree's records into batches, and make the next while the server stores the last."""

from collections.abc import Callable
from concurrent.futures import Future

import msgspec
from msgspec.structs import replace

from team_app import protocol
from team_app.protocol import Answer, Batch, Refusal, Request, SessionUpdate

_BATCH_BYTES = 2**19


class Refused(Exception):
    def __init__(self, root_id: str, refusal: Refusal) -> None:
        super().__init__(refusal.reason)
        self.root_id, self.is_stale = root_id, refusal.is_stale


class Outbox:
    def __init__(self, post: Callable[[Request], Future[Answer]]) -> None:
        self._post = post
        self._unanswered: tuple[str, Future[Answer]] | None = None
        self.begin("", is_live=False)

    def begin(self, root_id: str, is_live: bool) -> None:
        self._root_id, self.batch, self._size = root_id, Batch(is_live=is_live), 0

    def room_for(self, session: SessionUpdate, size: int) -> SessionUpdate:
        """The update to which this many bytes of the session can be added."""
        is_crowded = len(self.batch.sessions) >= protocol.MAX_SESSIONS_PER_BATCH
        if self._size and (self._size + size > _BATCH_BYTES or is_crowded):
            self.flush()
        if not self.batch.sessions or self.batch.sessions[-1].id != session.id:
            empty = replace(session, entries=[], calls=[], removed_entries=[], removed_calls=[])
            self.batch.sessions.append(empty)
            self._size += len(msgspec.json.encode(empty))
            session.is_new = False
        self._size += size
        return self.batch.sessions[-1]

    def flush(self) -> None:
        self.settle()
        self._unanswered = self._root_id, self._post(self.batch)
        self.begin(self._root_id, self.batch.is_live)

    def ask(self, request: Request) -> Answer:
        self.settle()
        answer = self._post(request).result()
        if isinstance(answer, Refusal):
            raise Refused(self._root_id, answer)
        return answer

    def settle(self) -> None:
        """Wait until the server has committed all that was posted."""
        if self._unanswered:
            (root_id, future), self._unanswered = self._unanswered, None
            if isinstance(answer := future.result(), Refusal):
                raise Refused(root_id, answer)
