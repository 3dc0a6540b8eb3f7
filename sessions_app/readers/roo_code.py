"""Roo Code's store: the task folders of Cline, with subtasks and another way to count input."""

from sessions_app.core.entries import Json
from sessions_app.readers.formats.cline_tasks import TaskReader

_TOTAL_INPUT_SINCE = 1_761_955_200_000  # 1 November 2025; a task does not record its version


class RooCodeReader(TaskReader):
    def includes_cache(self, request: Json, time: int) -> bool:
        return request.get("apiProtocol") == "openai" or time >= _TOTAL_INPUT_SINCE
