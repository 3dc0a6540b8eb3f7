"""What an agent is told of the session that it continues. No model writes it."""

import textwrap
from collections import deque
from collections.abc import Iterator, Sequence

from django.db.models import Sum

from agents_app.actions import driven_state, lineage, terminal_sessions
from agents_app.actions.review.subject import Subject
from sessions_app import transcript
from sessions_app.core.entries import Entry, Kind, PlanStep
from sessions_app.core.errors import UserError
from sessions_app.core.injected_text import is_injected
from sessions_app.core.text import printable
from sessions_app.models import FileTouch, Session
from sessions_app.queries import subtree
from sessions_app.readers.registry import agent_label

DEFAULT_INSTRUCTION = (
    "Take over the work that the brief above describes. Look at the files as they are now, "
    "then finish what is left."
)
BYTES_PER_TOKEN = 3  # cautious for English, and about right for Chinese
_DEFAULT_BYTES = 24_000
_MAX_BYTES = 60_000
_SHARE_OF_CONTEXT = 4  # the brief takes at most one part in so many
_RECENT_ENTRIES = 60
_LISTED_FILES = 300
_MIN_ITEM_BYTES = 240
_MARKS = {"completed": "[x]", "in_progress": "[ ] (in progress)"}


def context_limit(agent: str) -> int | None:
    """In tokens, as the agent recorded it last."""
    known = Session.objects.listed().filter(agent=agent, context_limit__gt=0)
    return known.values_list("context_limit", flat=True).first()


def size_for(agent: str) -> int:
    """How many bytes a brief for this agent may have."""
    limit = context_limit(agent)
    return (
        min(_MAX_BYTES, limit * BYTES_PER_TOKEN // _SHARE_OF_CONTEXT) if limit else _DEFAULT_BYTES
    )


def build(session: Session, size: int) -> str:
    """The brief, masked, in at most `size` bytes.

    Each section has a share of the size, and what it leaves goes to those after it. Text is masked
    before it is shortened, since half a secret would not be recognised.
    """
    from sessions_app.redaction.masker import Masker  # slow to import

    masker, history = Masker("redacted"), _History()
    for member in lineage.chain(session):
        masker.learn_folder(member.cwd)
        for loaded in transcript.stream(member):
            masker.learn_entry(loaded.entry)
            if not loaded.row.abandoned:
                history.add(loaded.entry)
    for segment in driven_state.text_in_flight(session):
        history.add(segment.as_entry(cut=True))
    state = driven_state.state_of(session)
    waiting = [*(state.queue if state else ()), *terminal_sessions.queue_of(session).messages]
    prompts = history.prompts + [each.text for each in waiting if not is_injected(each.text)]
    goal, *instructions = prompts or [session.title]
    error = history.error or (session.evidence if session.reason == "error" else "")
    sections = [
        ("The error that stopped it", 1, [error]),
        ("Its plan", 1, [_step(step) for step in history.plan]),
        ("Files changed so far", 2, _changed_files(session)),
        ("Its own summary of the earlier work", 2, [history.summary]),
        ("Goal", 4, [goal]),
        ("The user's later instructions, oldest first", 4, [_item(each) for each in instructions]),
        ("Its last turns", 4, list(history.recent_lines(session.cwd))),
    ]
    masker.learn([text for _, _, items in sections for text in items])
    agent = agent_label(session.agent)
    opening = f"# Brief\n\nThis work was begun by {agent}, in the session {session.id}."
    written, shares = [], sum(share for _, share, _ in sections)
    room = size - _size(opening)
    for heading, share, items in sections:
        masked = [printable(masker.text(item)) for item in items if item]
        head = f"\n\n## {heading}\n\n"
        body = _fitted(masked, room * share // shares - _size(head))
        written.append(head + body if body else "")
        room, shares = room - _size(written[-1]), shares - share
    error, plan, files, summary, goal, later, turns = written
    return opening + goal + later + plan + files + summary + turns + error


class _History:
    def __init__(self) -> None:
        self.prompts: list[str] = []
        self.plan: list[PlanStep] = []
        self.summary = self.error = ""
        self._recent: deque[Entry] = deque(maxlen=_RECENT_ENTRIES)

    def add(self, entry: Entry) -> None:
        if entry.kind is Kind.PROMPT:
            if is_injected(entry.text) or entry.text.strip() == DEFAULT_INSTRUCTION:
                return
            self.prompts.append(entry.text)
        elif entry.kind is Kind.COMPACTION:
            self.summary = entry.text or self.summary
        elif entry.kind is Kind.ERROR:
            self.error = entry.text
        elif entry.kind in (Kind.REPLY, Kind.CALL):
            self.error = ""  # it went on
        if entry.tool and entry.tool.steps:
            self.plan = entry.tool.steps
        elif entry.kind in (Kind.PROMPT, Kind.REPLY, Kind.CALL) or (
            entry.kind is Kind.RESULT and entry.failed
        ):
            self._recent.append(entry)

    def recent_lines(self, cwd: str) -> Iterator[str]:
        for entry in self._recent:
            if entry.tool:
                subject = entry.tool.subject.replace(f"{cwd}/", "") if cwd else entry.tool.subject
                yield _item(f"Call: {entry.tool.name} {subject}")
            elif entry.kind is Kind.RESULT:
                yield _item(f"It failed: {entry.text}")
            elif entry.kind is Kind.REPLY:
                yield _item(f"Agent: {entry.text}")
            elif entry.text is not self.prompts[0]:
                yield _item(f"User: {entry.text}")


def _changed_files(session: Session) -> list[str]:
    """From git for a task's worktree. Elsewhere others change files too, so from the edits."""
    if session.driven and session.driven["workspace"].get("worktree"):
        try:
            files = Subject(session).changes.files[:_LISTED_FILES]
            return [f"- {file.path} (+{file.added} -{file.removed})" for file in files]
        except UserError:
            pass
    sessions = [each for member in lineage.chain(session) for each in subtree(member)]
    edits = FileTouch.objects.filter(session__in=sessions, changed=True).values_list("path")
    counted = edits.annotate(Sum("added"), Sum("removed")).order_by("path")[:_LISTED_FILES]
    return [
        f"- {path.removeprefix(f'{session.cwd}/')} (+{added} -{removed})"
        for path, added, removed in counted
    ]


def _step(step: PlanStep) -> str:
    return f"- {_MARKS.get(step.status, '[ ]')} {step.text}"


def _item(text: str) -> str:
    return "- " + textwrap.indent(text.strip(), "  ").lstrip()


def _fitted(items: Sequence[str], room: int) -> str:
    """Shorten the longest items first. If that is not enough, leave out the earliest."""
    cap = max(room, _MIN_ITEM_BYTES)
    sizes = [_size(item) for item in items]
    while cap > _MIN_ITEM_BYTES and sum(min(each, cap) + 1 for each in sizes) > room:
        cap = max(_MIN_ITEM_BYTES, cap * 9 // 10)
    kept = deque(_shortened(item, cap) for item in items)
    excess = sum(_size(item) + 1 for item in kept) - room
    if excess <= 0:
        return "\n".join(kept)
    excess += _size(f"({len(items)} earlier ones are left out.)")
    while kept and excess > 0:
        excess -= _size(kept.popleft()) + 1
    return (
        "\n".join([f"({len(items) - len(kept)} earlier ones are left out.)", *kept]) if kept else ""
    )


def _shortened(text: str, size: int) -> str:
    data, gap = text.encode(errors="replace"), " […] "
    if len(data) <= size:
        return text
    half = (size - _size(gap)) // 2
    return data[:half].decode(errors="ignore") + gap + data[-half:].decode(errors="ignore")


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
