"""A todo list that the agent edits one item at a time, with TaskCreate and TaskUpdate."""

import re

from msgspec import Struct

from sessions_app.core.entries import Entry, Kind
from sessions_app.core.text import one_line

# Only the result gives a new item's id.
_CREATED = re.compile(r"Task #(\S{1,40}) created successfully: (.+)")


class TaskItem(Struct, omit_defaults=True):
    """An item, or a change to one: empty fields leave it as it was."""

    id: str
    text: str = ""
    status: str = ""  # as a PlanStep's, or deleted
    created_at: int = 0

    def changed_by(self, later: "TaskItem") -> "TaskItem":
        text, status = later.text or self.text, later.status or self.status
        return TaskItem(self.id, text, status, later.created_at or self.created_at)


def task_change(entry: Entry, time: int) -> TaskItem | None:
    if entry.kind is Kind.RESULT and (created := _CREATED.match(entry.text)):
        return TaskItem(created[1], one_line(created[2]), "pending", time)
    if entry.tool and entry.tool.name == "TaskUpdate":
        fields = (entry.tool.input.get(name) or "" for name in ("taskId", "subject", "status"))
        task_id, text, status = (one_line(str(each)) for each in fields)
        return TaskItem(task_id, text, status)
    return None
