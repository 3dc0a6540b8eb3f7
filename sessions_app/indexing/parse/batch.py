"""The jobs that the writer sends to a worker and the batches it gets back, both as msgpack."""

from enum import Enum, auto

from msgspec import Struct, field
from xxhash import xxh3_64_intdigest

from sessions_app.archive.frames import ArchiveHeader
from sessions_app.core.entries import Json
from sessions_app.core.items import DrivenSession, Facts, JournalEvent, Title, Usage
from sessions_app.indexing.parse.latest import Latest
from sessions_app.readers.base import Source

_LEAST_JOB_BYTES = 2**16


def hashed(text: str) -> int | None:
    return xxh3_64_intdigest(text.encode()) - 2**63 if text else None  # signed, for SQLite


def file_name_key(path: str) -> int:
    """Short, since it is indexed. Different names may share one."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return xxh3_64_intdigest(name.encode(errors="replace")) % 2**23


class JobKind(Enum):
    READ = auto()  # first what the archive holds beyond the index, then the source
    COMPARE = auto()  # a source that does not continue its archive, with that archive
    PROBE = auto()  # find the latest prompt of a deleted session, and store nothing


class Job(Struct, kw_only=True, tag=True):
    id: str
    task: JobKind
    header: ArchiveHeader
    source: Source | None  # None: only the archive is left
    preferred: bool = False  # in a comparison, the source wins a tie
    deleted: set[str] = set()  # sessions that a comparison leaves out
    archive: str = ""
    archive_size: int = 0
    cursor: Json = {}
    state: bytes = b""
    budget: int
    defers_output: bool = False  # its tool output is left to a search shard

    @property
    def source_bytes(self) -> int:
        """An estimate of what it will read."""
        size = self.source.size if self.source else self.budget
        return min(max(size, _LEAST_JOB_BYTES), self.budget)


class ShardJob(Struct, kw_only=True, tag=True):
    """Build a search shard. The fields are those of its row when the job was made."""

    number: int
    first_id: int
    last_id: int
    revision: int
    stale_rows: int
    source_bytes: int
    temporary_path: str

    @property
    def id(self) -> str:
        return str(self.number)


class Verdict(Enum):
    KEEP = auto()
    REPLACE = auto()
    MERGE = auto()


class CopyComparison(Struct):
    """What to do with the archive, and what the other copy lacks compared with it."""

    verdict: Verdict
    lacks_entries: bool = False
    lacks_text: bool = False


class PendingFileTouch(Struct, array_like=True):
    path: str
    changed: bool = False
    added: int = 0
    removed: int = 0
    whole: bool = False
    overwrote: bool = False


class PendingEntry(Struct, array_like=True, tag=0, gc=False):
    """An entry, ready for its row and for search."""

    kind: int
    time: int | None
    frame: int
    start: int
    part: int
    key: int | None
    message: int | None
    call: int | None
    failed: bool
    overwrote: bool
    text: bytes | None  # None: it is left to a search shard
    touches: list[PendingFileTouch]
    position: int | None


class PendingModelCall(Struct, array_like=True, tag=1, gc=False):
    key: int
    origin: int | None
    usage: Usage


class PendingAbandon(Struct, array_like=True, tag=2):
    message: int | None
    onward: bool


class PendingRemoval(Struct, array_like=True, tag=3):
    key: int | None


class ChildLink(Struct, array_like=True):
    call: int | None
    child: str
    prompt_key: int | None
    time: int
    description: str = ""
    cancelled: bool = False
    agent: str = ""
    directory: str = ""


class RecordSummary(Struct, omit_defaults=True):
    """What consecutive records say about their session. `merge` adds later ones."""

    facts: Facts = field(default_factory=Facts)
    title: Title | None = None
    first_prompt: str = ""
    prompt_key: int | None = None
    prompted_at: int = 0  # of the latest prompt
    has_conversation: bool = False
    started_at: int | None = None
    updated_at: int | None = None
    model: str = ""
    doing: str = ""
    retrying: bool = False  # `doing` describes a failed model request
    latest: Latest = field(default_factory=Latest)

    def add_facts(self, facts: Facts) -> None:
        for name in Facts.__struct_fields__:
            if (value := getattr(facts, name)) is not None:
                setattr(self.facts, name, value)

    def add_title(self, title: Title) -> None:
        if title.text and (self.title is None or title.rank >= self.title.rank):
            self.title = title

    def add_time(self, time: int | None) -> None:
        if time and (self.started_at is None or time < self.started_at):
            self.started_at = time
        if time and (self.updated_at is None or time > self.updated_at):
            self.updated_at = time

    def merge(self, later: "RecordSummary") -> None:
        self.add_facts(later.facts)
        if later.title:
            self.add_title(later.title)
        if not self.first_prompt:
            self.first_prompt, self.prompt_key = later.first_prompt, later.prompt_key
        self.prompted_at = max(self.prompted_at, later.prompted_at)
        self.has_conversation |= later.has_conversation
        self.add_time(later.started_at)
        self.add_time(later.updated_at)
        self.model = later.model or self.model
        self.latest.merge(later.latest)
        if later.doing:
            self.doing, self.retrying = later.doing, later.retrying


class SessionDelta(Struct):
    """The changes that a batch makes to one session."""

    key: str
    summary: RecordSummary
    steps: list[PendingEntry | PendingModelCall | PendingAbandon | PendingRemoval] = []
    child_links: list[ChildLink] = []
    driven: DrivenSession | None = None
    events: list[JournalEvent] = []
    deferred_bytes: int = 0  # of the records whose text is left to a search shard


class Batch(Struct, kw_only=True):
    deltas: list[SessionDelta] = []  # the source's own session comes first
    external_titles: list[Title] = []
    archive_size: int = 0
    cursor: Json = {}
    state: bytes = b""
    more: bool = False
    bytes_read: int = 0
    record_count: int = 0
    skipped_lines: int = 0
    unknown_types: dict[str, int] = {}
    fetched: bool = False  # the source was read, and continues the archive
    partial: bool = False  # the source holds less than the archive
    restart: bool = False  # the source does not continue the archive, or the archive is damaged
    archive_short: bool = False  # the archive holds less than the index
    comparison: CopyComparison | None = None
    prompted_at: int = 0  # a probe's result
    error: str = ""  # this source cannot be read
    storage_error: str = ""  # a file cannot be written, so no other job can succeed
