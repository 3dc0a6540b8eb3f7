"""A driven session's state: a pure fold of its journal, shared by the runtime and the index."""

import msgspec
from msgspec import Struct

from sessions_app.core.entries import Entry, Image, Kind
from sessions_app.core.event_types import EventType
from sessions_app.core.items import DrivenSession, Quota
from sessions_app.core.status import Reason
from sessions_app.journal import schema
from sessions_app.journal.schema import (
    Moved,
    Opened,
    Phase,
    QueuedMessage,
    Settings,
    Trigger,
    UserRequest,
)

# The moves that the session's page lists and that are sent as events.
MILESTONES = {
    Trigger.PAUSE: EventType.SESSION_PAUSED,
    Trigger.RESUME: EventType.SESSION_RESUMED,
    Trigger.COMPLETE: EventType.SESSION_COMPLETED,
    Trigger.ABORT: EventType.SESSION_ABORTED,
}
_HISTORY_LENGTH = 100
_NOTICES_KEPT = 3


class TextSegment(Struct):
    """Text that came over ACP and may not be in the transcript yet."""

    id: str
    kind: Kind
    text: str
    images: list[Image] = []
    subagent: str = ""  # the native subagent that said it
    time: int = 0
    cut: bool = False  # its turn was stopped
    # It can only match an entry between the start of its own turn and the start of the next.
    turn_started_at: int = 0
    next_turn_at: int | None = None

    def as_entry(self, cut: bool) -> Entry:
        return Entry(self.kind, self.text, self.time, cut=cut, images=self.images)


class NativeSubagent(Struct):
    can_cancel: bool = False
    segment: TextSegment | None = None


class Milestone(Struct):
    time: int
    event: str  # session_started, or one of MILESTONES
    reason: Reason | None = None
    evidence: str = ""


class JournalState(Struct, kw_only=True):
    opened: Opened
    settings: Settings
    updated_at: int
    native_id: str | None = None
    pid: int | None = None
    mode: str = ""  # of the running agent
    ceiling: int | None = None  # see schema.ModeChanged; None until an agent has run
    phase: Phase = Phase.QUEUED
    reason: Reason | None = None
    evidence: str = ""
    doing: str = ""
    notices: list[str] = []  # since the latest turn began, or the agent was started for it
    stderr: str = ""
    history: list[Milestone] = []
    queue: list[QueuedMessage] = []
    requests: list[UserRequest] = []
    subagents: dict[str, NativeSubagent] = {}  # those that run now
    turns: int = 0  # since it was started, or resumed after its end
    prompt: QueuedMessage | None = None  # of the latest turn
    turn_started_at: int = 0
    in_turn: bool = False
    cut: bool = False  # the latest turn was stopped
    problem: str = ""  # of the latest turn; see schema.Finished
    stopped_children: dict[str, str] = {}  # by id; see schema.ChildStopped
    # The time that counts toward max_time_minutes: from its first work on, without pauses.
    counted_ms: int = 0
    counting_since: int | None = None
    spent_at_cost_limit: float = 0  # see schema.CostLimitReached
    context: schema.ContextMeasured | None = None
    quotas: list[Quota] = []  # the latest of each window
    tail: list[TextSegment] = []
    tail_position: int = 0  # the tail's entries will be at this position or later
    next_position: int = 0  # for an entry of the journal's own
    result: str = ""
    concluded: bool = False

    @property
    def ended(self) -> bool:
        return not self.phase.is_open

    @property
    def turn_settings(self) -> Settings:
        """The settings of the running turn, or else of the next one."""
        message = self.prompt if self.in_turn or not self.queue else self.queue[0]
        return (message and message.settings) or self.settings

    @property
    def last_turn_is_unfinished(self) -> bool:
        return self.cut or bool(self.problem)

    def running_ms(self, now: int) -> int:
        return self.counted_ms + (0 if self.counting_since is None else now - self.counting_since)


def begin(opened: Opened) -> JournalState:
    state = JournalState(opened=opened, settings=opened.settings, updated_at=opened.time)
    if opened.native_id:
        state.native_id, state.phase, state.cut = opened.native_id, Phase.COMPLETED, opened.cut
    else:
        state.history.append(Milestone(opened.time, EventType.SESSION_STARTED))
    return state


def apply(state: JournalState, record: schema.AnyRecord) -> None:
    state.updated_at = record.time
    match record:
        case schema.Configured():
            state.settings = record.settings
            if state.prompt and not state.in_turn:
                state.prompt.settings = None
        case schema.Attached():
            state.native_id, state.pid, state.stderr = record.native_id, record.pid, ""
        case schema.ModeChanged():
            state.mode, state.ceiling = record.mode, record.ceiling
        case schema.Released():
            state.pid, state.stderr, state.mode = None, record.stderr, ""
            state.requests = []
            for name in list(state.subagents):
                _end_subagent(state, name)
        case Moved():
            _change_phase(state, record)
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
            if not record.session_id:
                state.next_position = max(state.next_position, record.position + 1)
        case schema.ContextMeasured(quota=quota):
            state.context = record
            if quota:
                others = [q for q in state.quotas if q.window_minutes != quota.window_minutes]
                state.quotas = [*others, quota]
        case schema.CostLimitReached():
            state.spent_at_cost_limit = record.spent_usd
        case schema.Asked():
            state.requests.append(record.request)
        case schema.Answered():
            state.requests = [each for each in state.requests if each.id != record.request_id]
        case schema.Subagent(running=True):
            state.subagents.setdefault(record.name, NativeSubagent()).can_cancel = record.can_cancel
        case schema.Subagent():
            _end_subagent(state, record.name)
        case schema.Concluded():
            state.result, state.concluded = record.result, True
        case schema.Finished():
            _finish_turn(state, record)
        case schema.ChildStopped(text=""):
            state.stopped_children.pop(record.child_id, None)
        case schema.ChildStopped():
            state.stopped_children[record.child_id] = record.text


def _change_phase(state: JournalState, move: Moved) -> None:
    if state.ended:
        state.turns, state.concluded, state.notices = 0, False, []
        state.counted_ms, state.counting_since = 0, None
    if move.phase is Phase.PAUSED:
        state.counted_ms, state.counting_since = state.running_ms(move.time), None
    elif move.trigger in (Trigger.START, Trigger.WORK) and state.counting_since is None:
        state.counting_since = move.time
    state.phase, state.reason, state.evidence = move.phase, move.reason, move.evidence
    if event := MILESTONES.get(move.trigger):
        state.history.append(Milestone(move.time, event, move.reason, move.evidence))
        del state.history[:-_HISTORY_LENGTH]


def _begin_turn(state: JournalState, record: schema.Prompted) -> None:
    state.prompt = next((each for each in state.queue if each.id == record.message_id), None)
    state.queue = [each for each in state.queue if each is not state.prompt]
    state.turn_started_at, state.next_position = record.time, record.position
    state.stopped_children = {}
    for segment in state.tail:
        segment.next_turn_at = segment.next_turn_at or record.time
    if prompt := state.prompt:
        segment = TextSegment(prompt.id, Kind.PROMPT, prompt.text, prompt.images)
        segment.time = segment.turn_started_at = record.time
        state.tail.append(segment)
    if state.turns:
        state.notices = []
    state.in_turn = True
    state.turns += 1


def _finish_turn(state: JournalState, record: schema.Finished) -> None:
    state.in_turn, state.cut, state.problem = False, record.cut, record.problem
    state.doing, state.requests = "", []
    if record.final_text and not state.concluded:
        state.result = record.final_text
    if not record.unconfirmed:
        state.tail = []
    for segment in state.tail:
        segment.cut |= record.cut and segment.next_turn_at is None


def _end_subagent(state: JournalState, name: str) -> None:
    """Its last text moves to the tail, since an agent may not store the reply of a stopped one."""
    subagent = state.subagents.pop(name, None)
    if subagent and subagent.segment:
        subagent.segment.cut = True
        state.tail.append(subagent.segment)


def _stream(state: JournalState, record: schema.Streamed) -> None:
    """Append a streamed chunk to its segment, or start a new segment."""
    segment = TextSegment(record.segment, record.kind, record.text, subagent=record.subagent)
    segment.time, segment.turn_started_at = record.time, state.turn_started_at
    if record.subagent:
        subagent = state.subagents.get(record.subagent) or NativeSubagent()
        if subagent.segment and subagent.segment.id == segment.id:
            subagent.segment.text += segment.text
        else:
            subagent.segment = segment
    elif existing := next((each for each in reversed(state.tail) if each.id == segment.id), None):
        existing.text += segment.text
    else:
        state.tail.append(segment)


_SHOWN_CHARACTERS = 20_000


def clip(text: str, limit: int = _SHOWN_CHARACTERS) -> str:
    """Both ends stay: the start identifies the text, and the end is what is being written."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 10]}\n\n…\n\n{text[-limit * 8 // 10 :]}"


def summarize(state: JournalState) -> DrivenSession:
    opened = state.opened
    return DrivenSession(
        agent=opened.agent,
        reader=opened.reader,
        native_id=state.native_id,
        kind=opened.kind,
        title=opened.title,
        cwd=opened.workspace.get("cwd", ""),
        project_path=opened.workspace.get("project_path", ""),
        branch=opened.workspace.get("branch"),
        base_commit=opened.workspace.get("base_commit"),
        parent_id=opened.parent_id,
        subagent_type=opened.subagent_type,
        started_at=opened.started_at or opened.time,
        updated_at=state.updated_at,
        status=state.phase.status,
        activity=state.phase.activity,
        reason=state.reason,
        evidence=state.evidence,
        doing=state.doing,
        pending_permissions=msgspec.to_builtins(state.requests),
        details=msgspec.to_builtins(state) | {"workspace": opened.workspace},
    )
