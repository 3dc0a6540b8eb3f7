"""The latest reply, plan and context size among a session's records."""

import re

from msgspec import Struct

from sessions_app.core.entries import Entry, Kind, PlanStep
from sessions_app.core.items import Usage
from sessions_app.core.text import LINE_LENGTH, one_line

_MAX_PLAN_STEPS = 100
_NEWS = (Kind.REPLY, Kind.CALL, Kind.ERROR)
_MARKDOWN_MARKS = re.compile(r"^#{1,6} |^> |^```\w*|\*\*|`", re.MULTILINE)


class Latest(Struct, omit_defaults=True):
    news_at: int = 0  # when the agent last said or did something
    reply: str = ""  # or error
    plan: list[PlanStep] | None = None
    planned_at: int = 0
    context_tokens: int | None = None  # 0 after a compaction, until the next model call
    context_at: int = 0

    def add_entry(self, entry: Entry, time: int) -> None:
        if entry.kind not in _NEWS:
            if entry.kind is Kind.COMPACTION:
                self._set_context(0, time)
            return
        self.news_at = max(self.news_at, time)
        if entry.tool is None:
            self.reply = entry.text[: 8 * LINE_LENGTH].strip() or self.reply
        elif entry.tool.kind == "plan":
            steps = entry.tool.steps[:_MAX_PLAN_STEPS]
            self.plan = [PlanStep(one_line(step.text), step.status[:20]) for step in steps]
            self.planned_at = time

    def add_usage(self, usage: Usage, time: int) -> None:
        prompt_tokens = usage.input + usage.cache_read + usage.cache_write
        if prompt_tokens and not usage.outside_context:
            self._set_context(prompt_tokens, time)

    def finish(self) -> None:
        """Done once for a batch, since most replies are replaced by a later one."""
        self.reply = one_line(_MARKDOWN_MARKS.sub("", self.reply))

    def merge(self, later: "Latest") -> None:
        self.news_at = max(self.news_at, later.news_at)
        self.reply = later.reply or self.reply
        if later.plan is not None:
            self.plan, self.planned_at = later.plan, later.planned_at
        if later.context_tokens is not None:
            self._set_context(later.context_tokens, later.context_at)

    def _set_context(self, tokens: int, time: int) -> None:
        if time >= self.context_at:  # some stores revise an earlier call in place
            self.context_tokens, self.context_at = tokens, time
