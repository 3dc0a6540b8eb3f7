"""How a driven session stands: a pure fold of its journal, shared by supervisor and index."""

from msgspec import Struct

from sessions_app.stores.entries import Kind
from sessions_app.stores.journal import schema
from sessions_app.stores.journal.schema import (
    Message,
    Moved,
    Opened,
    Phase,
    Reason,
    Request,
    Settings,
)

ENDED = ("completed", "aborted")
# The moves that the session's page lists and that are sent as events.
MILESTONES = {
    "pause": "session_paused",
    "resume": "session_resumed",
    "complete": "session_completed",
    "abort": "session_aborted",
}
_HISTORY_LENGTH = 100
_NOTICES_KEPT = 3


class Segment(Struct):
    """Text that came over ACP and may not be in the transcript yet."""

    id: str
    kind: Kind
    text: str


class NativeSubagent(Struct):
    can_cancel: bool = False
    segment: Segment | None = None


class Milestone(Struct):
    time: int
    event: str  # session_started, or one of MILESTONES
    reason: Reason | None = None
    evidence: str = ""


class State(Struct, kw_only=True):
    opened: Opened
    settings: Settings
    updated_at: int
    native_id: str | None = None
    pid: int | None = None
    phase: Phase = "queued"
    reason: Reason | None = None
    evidence: str = ""
    doing: str = ""
    notices: list[str] = []  # since the latest turn began, or the agent was started for it
    stderr: str = ""
    history: list[Milestone] = []
    queue: list[Message] = []
    requests: list[Request] = []
    subagents: dict[str, NativeSubagent] = {}  # those that run now
    turns: int = 0  # since it was started, or resumed after its end
    prompt: Message | None = None  # of the latest turn
    in_turn: bool = False
    cut: bool = False  # the latest turn was stopped
    tail: list[Segment] = []
    tail_position: int = 0  # the tail's entries will land here or later
    next_position: int = 0  # for an entry of the journal's own
    result: str = ""
    concluded: bool = False

    @property
    def ended(self) -> bool:
        return self.phase in ENDED

    @property
    def status(self) -> str:
        return self.phase if self.ended or self.phase == "paused" else "active"

    @property
    def activity(self) -> str | None:
        return self.phase if self.status == "active" else None


def begin(opened: Opened) -> State:
    state = State(opened=opened, settings=opened.settings, updated_at=opened.time)
    if opened.native_id:
        state.native_id, state.phase, state.cut = opened.native_id, "completed", opened.cut
    else:
        state.history.append(Milestone(opened.time, "session_started"))
    return state


def apply(state: State, record: schema.AnyRecord) -> None:
    state.updated_at = record.time
    match record:
        case schema.Configured():
            state.settings = record.settings
        case schema.Attached():
            state.native_id, state.pid, state.stderr = record.native_id, record.pid, ""
        case schema.Released():
            state.pid, state.stderr = None, record.stderr
            state.subagents, state.requests = {}, []
        case Moved():
            _move(state, record)
        case schema.Queued():
            state.queue.insert(0 if record.first else len(state.queue), record.message)
        case schema.Withdrawn():
            state.queue = [each for each in state.queue if each.id != record.message_id]
        case schema.Prompted():
            _begin_turn(state, record)
        case schema.Streamed():
            _stream(state, record)
        case schema.Doing():
            state.doing = record.text
        case schema.Noticed():
            earlier = [each for each in state.notices if each != record.text]
            state.notices = [*earlier, record.text][-_NOTICES_KEPT:]
        case schema.Landed():
            state.tail = [each for each in state.tail if each.id not in record.segments]
            state.tail_position = record.position
            state.next_position = max(state.next_position, record.position)
        case schema.Kept():
            state.tail = [each for each in state.tail if each.id != record.segment]
            state.next_position = max(state.next_position, record.position + 1)
            state.tail_position = state.next_position
        case schema.Asked():
            state.requests.append(record.request)
        case schema.Answered():
            state.requests = [each for each in state.requests if each.id != record.request_id]
        case schema.Subagent(running=True):
            state.subagents.setdefault(record.name, NativeSubagent()).can_cancel = record.can_cancel
        case schema.Subagent():
            state.subagents.pop(record.name, None)
        case schema.Concluded():
            state.result, state.concluded = record.result, True
        case schema.Finished():
            state.in_turn, state.cut, state.doing = False, record.cut, ""
            state.tail, state.requests = [], []
            if record.final_text and not state.concluded:
                state.result = record.final_text


def _move(state: State, move: Moved) -> None:
    if state.ended:
        state.turns, state.concluded, state.notices = 0, False, []
    state.phase, state.reason, state.evidence = move.phase, move.reason, move.evidence
    if event := MILESTONES.get(move.trigger):
        state.history.append(Milestone(move.time, event, move.reason, move.evidence))
        del state.history[:-_HISTORY_LENGTH]


def _begin_turn(state: State, record: schema.Prompted) -> None:
    state.prompt = next((each for each in state.queue if each.id == record.message_id), None)
    state.queue = [each for each in state.queue if each is not state.prompt]
    state.tail = [Segment(state.prompt.id, Kind.PROMPT, state.prompt.text)] if state.prompt else []
    state.tail_position = state.next_position = record.position
    if state.turns:
        state.notices = []
    state.in_turn = True
    state.turns += 1


def _stream(state: State, record: schema.Streamed) -> None:
    segment = Segment(record.segment, record.kind, record.text)
    if record.subagent:
        subagent = state.subagents.get(record.subagent) or NativeSubagent()
        if subagent.segment and subagent.segment.id == segment.id:
            subagent.segment.text += segment.text
        else:
            subagent.segment = segment
    elif state.tail and state.tail[-1].id == segment.id:
        state.tail[-1].text += segment.text
    else:
        state.tail.append(segment)
