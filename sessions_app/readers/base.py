"""The interface between a store's format and the indexer.

Every source is read as a log of JSON records. The records are archived as they are, and all
else is derived from them, so a session can be shown and indexed again when its source is gone.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import Struct

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Item
from sessions_app.core.status import Activity
from sessions_app.readers.locations import Registration

StateT = TypeVar("StateT", bound=Struct)


def session_id(reader: str, key: str) -> str:
    """The public id of a session that Sessionyard did not start."""
    return hashlib.sha256(f"{reader}\0{key}".encode(errors="replace")).hexdigest()[:20]


class Source(Struct, frozen=True, kw_only=True):
    """Where one session's records are: a file, or rows in a database."""

    path: str
    key: str = ""  # unique among the agent's sessions; if empty, Reader.identify finds it
    native_id: str = ""  # by default the key
    signature: str  # differs whenever there is something new to read
    modified: int
    size: int = 0  # bytes; the unread part counts toward the backlog
    rank: int = 0  # of several sources with one key the highest is read, then the fullest
    is_document: bool = False  # every fetch reads the whole file
    id: str = ""  # the public id, for a source that knows it


class Problem(Struct, frozen=True):
    """A path that cannot be read, or that is in an unknown format."""

    path: str
    message: str

    @classmethod
    def from_os_error(cls, path: Path, error: OSError) -> "Problem":
        return cls(str(path), error.strerror or str(error))


class Fetched(Struct, kw_only=True):
    """The result of one `Reader.fetch`."""

    lines: list[bytes] = []  # one JSON object each, without a newline
    cursor: Json = {}  # small; given back to the next fetch
    more: bool = False  # the budget ran out first
    skipped: int = 0  # lines past the size limit
    # The source does not continue what was read. All of it is then compared with its archive.
    restart: bool = False


class OwningProcess(Struct, kw_only=True):
    """A process that is known to have a session open, or to have died with it open."""

    key: str
    pid: int
    started: float  # the process's start, as psutil gives it
    activity: Activity | None = None  # None: infer it from the records
    evidence: str
    exclusive: bool = True  # it serves no other session
    alive: bool = True  # false for a pid file that its process left behind
    guessed: bool = False  # matched by directory and time
    requests: list[Json] = []  # that wait for the user, where a hook or a daemon reports them
    revision: int = 0  # changes with anything else that the session's controls show


class UnreadableSource(Exception):
    """Raised by fetch or identify. The message is shown, and the source is tried again later."""


class Reader(ABC, Generic[StateT]):
    """One store format. It never writes to the store and never touches the ORM.

    A record of an unexpected shape may make `entries` or `digest` raise one of SHAPE_ERRORS:
    it is then counted as damaged.
    """

    name: str  # the registry sets these two
    registration: Registration
    state_type: ClassVar[Any]  # a Struct that is made from the source's key
    version: ClassVar[int]  # raise it when results change: this reader's sessions are read again
    archived: ClassVar[bool] = True  # false for files that Sessionyard itself keeps

    def roots(self, home: Path, environ: Mapping[str, str]) -> list[Path]:
        """The stores to look in, whether they exist or not. The registration decides."""
        return self.registration.roots(home, environ)

    def watched_trees(self, root: Path) -> list[Path]:
        """The folders to watch recursively, for transcripts, pid files and locks."""
        return [root]

    def watched_folders(self, root: Path) -> list[Path]:
        """The folders to watch without their subfolders."""
        return []

    @abstractmethod
    def discover(self, root: Path) -> Iterable[Source | Problem]:
        """Every source of the store, without reading a transcript."""

    @abstractmethod
    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        """The sources that a change to this file may concern."""

    def identify(self, source: Source) -> str:
        """Find the key of a source whose path does not give it. Empty if it is not known yet."""
        return source.key

    @abstractmethod
    def fetch(self, source: Source, cursor: Json, budget: int) -> Fetched:
        """About `budget` bytes of the records that follow the cursor."""

    @abstractmethod
    def entries(self, record: Json) -> list[Entry]:
        """Parse one record into entries. This must be stateless: pages call it again."""

    def start(self, key: str) -> StateT:
        """The state before a source's first record. It is stored after each read: keep it small."""
        state: StateT = self.state_type(key)
        return state

    @abstractmethod
    def digest(self, state: StateT, record: Json, entries: list[Entry]) -> Iterable[Item]:
        """Update the state from a record; yield the entries to keep, and other facts and usage.

        It may set an entry's key, message, call_id and time, but no other field, because a page
        rebuilds the entry from `entries` alone.
        """

    def finish(self, state: StateT) -> Iterable[Item]:
        """Items that follow from the state alone, after each read."""
        return ()

    def revised_at(self, record: Json) -> int:
        """When the session was last revised, if this record says so; else 0.

        Only for an agent that removes messages itself, as for an undo. It tells a session that
        the agent shortened from an older copy of it.
        """
        return 0

    def owning_processes(self, root: Path) -> Iterable[OwningProcess]:
        """The processes that have sessions of this store open."""
        return ()

    def reports_processes(self, root: Path) -> bool:
        """Whether `owning_processes` lists every running agent, so that absence means exited."""
        return False

    def export(self, records: Iterator[Json]) -> object:
        """The agent's own data for a session, from its archived records."""
        return [record for record in records if CONTEXT not in record]


# The only key of a record that holds data from a transcript's path and sidecar files.
CONTEXT = "sessionyard_context"
