"""An invented session as samples.toml tells it, with plausible times and token counts."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from sessions_app.core.diffs import unified_diff

_OPENING_TOKENS = 14_000  # an agent's instructions and tools


class StoryStep(Struct, forbid_unknown_fields=True):
    do: Literal["ask", "say", "run", "read", "edit", "delegate", "plan"]
    text: str = ""  # the prompt, the reply or the command
    thought: str = ""
    output: str = ""
    exit_code: int = 0
    path: str = ""
    old: str = ""
    new: str = ""
    todo: list[str] = []  # a plan's steps, of which the first `done` are finished
    done: int = 0
    child: "Story | None" = None
    seconds: int = 4

    def command(self) -> str:
        """For an agent that reads files through the shell."""
        return f"cat {self.path}" if self.do == "read" else self.text

    def patch(self) -> str:
        return "\n".join(unified_diff(self.old.splitlines(), self.new.splitlines())) + "\n"


class Story(Struct, forbid_unknown_fields=True):
    title: str
    model: str
    steps: list[StoryStep]
    agent: str = ""  # of a subagent, its type
    directory: str = ""
    branch: str = "main"
    hours_ago: float = 0
    live: bool = False  # it is in mid-turn, as if in a terminal
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


@dataclass
class Beat:
    """A step as it happened."""

    step: StoryStep
    id: str
    start: float
    end: float
    cached_tokens: int
    fresh_tokens: int
    output_tokens: int


def play(story: Story, start: float, directory: Path) -> Iterator[Beat]:
    cached, fresh = 0, _OPENING_TOKENS
    for step in story.steps:
        if step.do == "read":
            step.output = (directory / step.path).read_text()
        end = start + _seconds(step)
        written = 120 + len(step.text + step.thought + step.old + step.new)
        yield Beat(step, uuid.uuid4().hex[:24], start, end, cached, fresh, written)
        if step.do != "ask":
            cached, fresh = cached + fresh, written + len(step.output)
        start = end + 2


def _seconds(step: StoryStep) -> int:
    return sum(_seconds(each) + 2 for each in step.child.steps) if step.child else step.seconds


def timestamp(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
