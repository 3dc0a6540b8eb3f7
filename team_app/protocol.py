"""What a machine and the server say to each other. Only the fields named here leave a machine.

A binary frame is one message, as JSON compressed with zstd. The server answers each of a machine's
messages, in order, and may send a Command between the answers. In every version, a text frame is
the server's reason for closing the link.

Messages describe a state, not a change, so sending one twice changes nothing.
"""

from typing import Annotated, Any, Literal

import msgspec
import zstandard
from msgspec import Meta, Struct

from sessions_app.core.entries import Entry, Json, PlanStep
from sessions_app.core.errors import TooLarge, UserError
from sessions_app.core.records import LATEST_TIME
from sessions_app.core.status import Activity, Reason, Status
from sessions_app.journal.schema import UserRequest

VERSION = 1  # raise it with any change that the other end's older version would misread
LINK_PATH = "/api/machine/link"
MAX_MESSAGE_BYTES = 8 * 2**20  # from a machine, both packed and unpacked
MAX_ANSWER_BYTES = 256 * 2**20
MAX_ENTRY_BYTES = 4 * 2**20
MAX_REQUESTS_BYTES = 2**19  # of all that one session is waiting to be told
MAX_LINE = 500
MAX_PATH = 4096
MAX_SESSIONS_PER_BATCH = 500
PING_SECONDS = 5
SILENCE_SECONDS = 30  # after this, each end takes the other for gone

SessionId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,80}\Z")]
Line = Annotated[str, Meta(max_length=MAX_LINE)]
FilePath = Annotated[str, Meta(max_length=MAX_PATH)]
Key = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Time = Annotated[int, Meta(ge=0, le=LATEST_TIME)]
Seq = Annotated[int, Meta(ge=0, le=2_000_000)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Tokens = Annotated[int, Meta(ge=0, le=2**56)]
Dollars = Annotated[float, Meta(ge=-1e15, le=1e15)]


class Header(Struct, kw_only=True):
    """The columns of sessions_app.models.Session that the server keeps as they come."""

    agent: Line
    agent_version: Line
    native_id: Line | None
    held_in: Literal["local", "archive", "extra"]
    parent_guessed: bool
    started_by_shell: bool
    parent_call: Key | None
    subagent_type: Line
    continued_from: SessionId | None
    title: Line
    kind: Line
    cwd: FilePath
    project: Line
    project_path: Line  # the repository's remote, where it has one
    branch: Line | None
    base_commit: Line | None
    model: Line
    started_at: Time
    updated_at: Time
    status: Status
    activity: Activity | None
    reason: Reason | None
    evidence: Line
    doing: Line
    pending_permissions: list[UserRequest]
    last_reply: Line
    plan: Annotated[list[PlanStep], Meta(max_length=500)] | None
    context_tokens: Tokens | None
    context_at: Time
    context_limit: Tokens | None
    answered_at: Time
    tool_calls: Count
    input_tokens: Tokens
    cache_read_tokens: Tokens
    cache_write_tokens: Tokens
    output_tokens: Tokens
    cost_usd: Dollars | None
    unpriced_calls: Count
    files_changed: Count
    lines_added: Count
    lines_removed: Count
    overwrites: Count
    entry_count: Seq
    copied_count: Seq


class TouchRecord(Struct, array_like=True):
    path: FilePath
    time: Time | None
    changed: bool
    added: Count
    removed: Count
    whole: bool
    overwrote: bool


class EntryRecord(Struct, array_like=True):
    seq: Seq
    time: Time | None
    call: Key | None
    pair: Seq | None
    failed: bool
    abandoned: bool
    entry: Entry
    touches: list[TouchRecord] = []
    digest: Key = 0  # of all the above, as masked


class CallRecord(Struct, array_like=True):
    key: Key
    position: Seq
    copied: bool
    model: Line
    time: Time
    input_tokens: Tokens
    cache_read_tokens: Tokens
    cache_write_tokens: Tokens
    cache_write_hour_tokens: Tokens
    output_tokens: Tokens
    outside_context: bool
    cost_usd: Dollars | None
    digest: Key = 0


class SessionUpdate(Struct, kw_only=True):
    id: SessionId
    parent_id: SessionId | None  # a parent is sent before its children
    header: Header
    # What a project's share is matched by. Empty below a session of another project.
    scope: Line
    has_store: bool = True
    is_new: bool  # false if it builds on what the server is believed to hold
    entries: list[EntryRecord] = []
    calls: list[CallRecord] = []
    removed_entries: list[Seq] = []
    removed_calls: list[Key] = []


class Message(Struct, kw_only=True, tag=True):
    pass


class Hello(Message, kw_only=True):
    """Answered with Holdings."""

    allow_control: bool = False


class Ping(Message):
    pass


class Ask(Message):
    """Answered with an Inventory."""

    session_id: SessionId


class Batch(Message, kw_only=True):
    """Stored in one transaction, or not at all."""

    sessions: Annotated[list[SessionUpdate], Meta(max_length=MAX_SESSIONS_PER_BATCH)] = []
    # The cursors: for each tree that this batch completes, a stamp of its state on the machine.
    stamps: dict[SessionId, Line] = {}
    deleted: list[SessionId] = []
    is_live: bool = False  # old history sends no lifecycle events


class Outcome(Message):
    command_id: Key
    status: Annotated[int, Meta(ge=200, le=599)] = 200
    error: Line = ""


class Ack(Message):
    pass


class Holdings(Message):
    stamps: dict[str, str]  # of every session that the server has of this machine; some are empty
    # Not wanted: for good, or unless it has been updated after this time.
    unwanted: dict[str, int | None]


class Inventory(Message, kw_only=True):
    exists: bool = False
    entries: dict[int, int] = {}  # digests by seq
    calls: dict[int, int] = {}  # digests by key


class Refusal(Message):
    reason: str
    is_stale: bool = False  # the machine should ask for the Holdings again


ActionKind = Literal["cancel", "message", "answer"]


class Command(Message):
    id: int
    session_id: str
    kind: ActionKind
    arguments: Json


class SharedProject(Struct):
    scope: Annotated[str, Meta(min_length=1, max_length=MAX_LINE)]
    path: Line


class JoinRequest(Struct, kw_only=True):
    code: Line
    name: Annotated[str, Meta(pattern=r"^[\w.-]{1,64}\Z")]
    allow_control: bool = False
    shares: Annotated[list[SharedProject], Meta(max_length=1000)] = []


class Joined(Struct):
    user: str
    machine: str
    credential: str


Request = Hello | Ping | Ask | Batch | Outcome
Answer = Ack | Holdings | Inventory | Refusal
_requests: msgspec.json.Decoder[Request] = msgspec.json.Decoder(Request)
_answers: msgspec.json.Decoder[Answer | Command] = msgspec.json.Decoder(Answer | Command)


def encode(message: Message) -> bytes:
    return zstandard.compress(msgspec.json.encode(message), 1)


def decode_request(frame: bytes) -> Request:
    request: Request = _decode(_requests, frame, MAX_MESSAGE_BYTES)
    return request


def decode_answer(frame: bytes) -> Answer | Command:
    answer: Answer | Command = _decode(_answers, frame, MAX_ANSWER_BYTES)
    return answer


def _decode(decoder: msgspec.json.Decoder[Any], frame: bytes, limit: int) -> Any:
    try:
        # As a stream, since a frame's own statement of its size cannot be trusted.
        reader = zstandard.ZstdDecompressor(max_window_size=2**24).stream_reader(frame)
        unpacked = bytearray()
        while len(unpacked) <= limit and (piece := reader.read(2**18)):
            unpacked += piece
        if len(unpacked) > limit:
            raise TooLarge(f"A message may have at most {limit >> 20} MB when unpacked.")
        return decoder.decode(unpacked)
    except (zstandard.ZstdError, msgspec.DecodeError, ValueError, RecursionError) as error:
        raise UserError(f"The message is malformed: {str(error)[:300]}") from None


def check_version(offered: str) -> None:
    if offered != str(VERSION):
        is_newer = offered.isdecimal() and len(offered) < 9 and int(offered) > VERSION
        raise UserError(
            f"This machine speaks version {offered[:20] or 'unknown'} of the team protocol, and "
            f"the server version {VERSION}. Upgrade Sessionyard on "
            f"{'the server' if is_newer else 'this machine'}."
        )
