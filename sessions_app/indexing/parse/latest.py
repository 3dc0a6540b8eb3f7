"""The latest reply, plan and context size among a session's records."""

import re

from msgspec import Struct

from sessions_app.core.entries import Entry, Kind, PlanStep
from sessions_app.core.items import Usage
from sessions_app.core.task_list import TaskItem, task_change
from sessions_app.core.text import LINE_LENGTH, one_line

_MAX_PLAN_STEPS = 100
_NEWS = (Kind.REPLY, Kind.CALL, Kind.ERROR)
_MARKDOWN_MARKS = re.compile(r"^#{1,6} |^> |^```\w*|\*\*|`", re.MULTILINE)


class Latest(Struct, omit_defaults=True):
    news_at: int = 0  # when the agent last said or did something
    reply: str = ""  # or error
    plan: list[PlanStep] | None = None
    planned_at: int = 0
    tasks: dict[str, TaskItem] = {}  # a plan that is edited item by item
    context_tokens: int | None = None  # 0 after a compaction, until the next model call
    context_at: int = 0

    def add_entry(self, entry: Entry, time: int) -> None:
        if change := task_change(entry, time):
            self._change_task(change)
        if entry.kind is Kind.COMPACTION:
            self._set_context(0, time)
        if entry.kind not in _NEWS:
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
        for change in later.tasks.values():
            self._change_task(change)
        for oldest in list(self.tasks)[:-_MAX_PLAN_STEPS]:
            del self.tasks[oldest]
        if later.context_tokens is not None:
            self._set_context(later.context_tokens, later.context_at)

    def steps(self, prompted_at: int) -> list[PlanStep]:
        """The current todo list. One that was finished before the latest prompt is over."""
        tasks = [each for each in self.tasks.values() if each.text and each.status != "deleted"]
        dated = [(each.created_at, PlanStep(each.text, each.status)) for each in tasks]
        if self.plan is not None and all(time <= self.planned_at for time, _ in dated):
            dated = [(self.planned_at, step) for step in self.plan]
        is_over = all(step.status == "completed" for time, step in dated if time < prompted_at)
        return [step for time, step in dated if time >= prompted_at or not is_over]

    def _change_task(self, change: TaskItem) -> None:
        self.tasks[change.id] = self.tasks.get(change.id, change).changed_by(change)

    def _set_context(self, tokens: int, time: int) -> None:
        if time >= self.context_at:  # some stores revise an earlier call in place
            self.context_tokens, self.context_at = tokens, time
