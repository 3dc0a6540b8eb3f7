"""The user's names, stars, read marks and deletions. They outlive the cache."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import msgspec
from filelock import FileLock
from msgspec import Struct

from sessions_app.core import clock, paths
from sessions_app.core.errors import NewerFormat, Unavailable, UserError

FORMAT_VERSION = 1


class _Versioned(Struct):
    version: int = FORMAT_VERSION


class Marks(_Versioned):
    names: dict[str, str] = {}
    stars: set[str] = set()
    deleted: set[str] = set()
    # For each deleted session, the time of its last entry. A later prompt brings it back.
    deleted_through: dict[str, int] = {}
    inbox_since: int = 0  # all that happened earlier counts as read
    # By session, the Session.news_at that the user has seen, or has taken off To review.
    read_through: dict[str, int] = {}
    dismissed_through: dict[str, int] = {}

    def by_session(self) -> dict[str, list[object]]:
        """All marks that a session's row depends on."""
        tables = (self.names, self.read_through, self.dismissed_through)
        return {
            each: [each in self.stars, *(table.get(each) for table in tables)]
            for each in self.stars.union(*tables)
        }

    def forget(self, session_ids: set[str]) -> None:
        self.stars -= session_ids
        for table in (self.names, self.read_through, self.dismissed_through):
            for session_id in session_ids:
                table.pop(session_id, None)


def load() -> Marks:
    path = paths.marks()
    try:
        text = path.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).version
        if version > FORMAT_VERSION:
            raise NewerFormat(path, version, FORMAT_VERSION)
        marks = msgspec.json.decode(text, type=Marks)
        # A deletion without a time was made no later than the file was written.
        written = path.stat().st_mtime_ns // 1_000_000
        marks.deleted_through = {
            each: marks.deleted_through.get(each, written) for each in marks.deleted
        }
        return marks
    except FileNotFoundError:
        return Marks()
    except (ValueError, msgspec.DecodeError) as error:
        raise UserError(
            f"{path} is damaged ({error}). It holds your names, stars and deletions: "
            "fix the JSON, or rename the file to start without them."
        ) from None


@contextmanager
def editing() -> Iterator[Marks]:
    with FileLock(paths.lock("marks")):
        marks = load()
        yield marks
        try:
            paths.write_atomically(paths.marks(), msgspec.json.encode(marks, order="deterministic"))
        except OSError as error:
            raise Unavailable(
                f"Nothing was changed, because {paths.marks()} cannot be written: {error.strerror}."
            ) from None


def start_inbox() -> None:
    """At the first start, draw the line below which history counts as read."""
    if not load().inbox_since:
        with suppress(Unavailable), editing() as marks:  # on a full disk, the next start does it
            marks.inbox_since = marks.inbox_since or clock.now()


def undelete(session_ids: Iterable[str]) -> None:
    with editing() as marks:
        marks.deleted.difference_update(session_ids)
