"""What a transcript shows, in one shape for every agent."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any, Literal

from msgspec import Struct

from sessions_app.core.diffs import changed_line_counts, unified_diff

Json = dict[str, Any]
ToolKind = Literal["command", "read", "edit", "search", "fetch", "plan", "subagent", "other"]


class Kind(IntEnum):
    """Stored by number, in journals too: add members, never renumber them."""

    PROMPT = 1  # typed by a person, or the task that a subagent was given
    REPLY = 2
    THINKING = 3
    CALL = 4
    RESULT = 5
    CONTEXT = 6  # put into the conversation by the agent's program; shown folded
    NOTICE = 7  # a line about the session, such as a slash command or a change of model
    ERROR = 8
    COMPACTION = 9  # its text is the summary, where there is one
    INTERRUPTION = 10

    @property
    def role(self) -> str:
        if self is Kind.PROMPT:
            return "user"
        if self in (Kind.REPLY, Kind.THINKING):
            return "assistant"
        return "tool" if self in (Kind.CALL, Kind.RESULT) else "system"


class FileEdit(Struct, omit_defaults=True):
    """An edit to one file: unified hunks in `patch` if the agent has them, else the two texts."""

    path: str
    old: str = ""
    new: str = ""
    patch: str = ""
    action: Literal["edit", "create", "delete"] = "edit"

    def diff_lines(self) -> list[str]:
        """Hunk headers and their lines, without the file header."""
        if not self.patch:
            return unified_diff(self.old.splitlines(), self.new.splitlines())
        lines = self.patch.removesuffix("\n").split("\n")
        return lines[next((n for n, line in enumerate(lines) if line.startswith("@@")), 0) :]

    def line_counts(self) -> tuple[int, int]:
        """Lines added and removed."""
        if not self.patch:
            return changed_line_counts(self.old.splitlines(), self.new.splitlines())
        marks = [line[:1] for line in self.diff_lines()]
        return marks.count("+"), marks.count("-")


class PlanStep(Struct):
    text: str
    status: str = "pending"  # or in_progress, completed


class Image(Struct):
    media_type: str
    data: str  # base64


class Tool(Struct, omit_defaults=True):
    name: str
    kind: ToolKind = "other"
    subject: str = ""  # the whole command, or the path, pattern, URL or description
    input: Json = {}  # as the model gave it
    paths: list[str] = []  # files that it reads; edits are in Entry.changes
    steps: list[PlanStep] = []


class Entry(Struct, omit_defaults=True):
    """One thing said or done. A tool's call and its result are two entries."""

    kind: Kind
    text: str = ""
    time: int | None = None  # milliseconds since the epoch, as everywhere
    key: str = ""  # a later entry of the session with this key replaces this one
    message: str = ""  # the agent's message that holds it; used by AbandonMessage
    call_id: str = ""  # a result belongs to the latest call with this id
    tool: Tool | None = None  # on a call
    changes: list[FileEdit] = []  # on a call, or on its result, which then overrides the call's
    failed: bool = False
    exit_code: int | None = None  # only where the store says so
    images: list[Image] = []
    model: str = ""
    cut: bool = False  # its turn was stopped before it was finished or answered
    overwrote: bool = False  # on a result: the file existed, and its old text is not recorded
    part: int = 0  # its index among its record's entries; the indexer sets it

    def searchable_text(self) -> str:
        if self.tool is None:
            return self.text
        tool = self.tool
        return "\n".join((tool.name, *_leaves(tool.input.values() or [tool.subject])))


def _leaves(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            yield from _leaves(value.values() if isinstance(value, dict) else value)
        elif value is not None and not isinstance(value, bool):
            yield str(value)
