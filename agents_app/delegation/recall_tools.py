"""The tools that answer from the history. They need the index, but no server."""

from collections.abc import Awaitable, Callable
from functools import partial

from agents_app.actions import index_client
from agents_app.delegation.definitions import RECALL_TOOLS
from agents_app.inputs import Input
from sessions_app.core.config import DEFAULT_PORT
from sessions_app.models import Session

Tool = Callable[[Input], Awaitable[str]]


class RecallTools:
    def __init__(self) -> None:
        self.base_url = f"http://127.0.0.1:{DEFAULT_PORT}"  # for links; a server sets its own

    def for_caller(self, cwd: str, session_id: str | None = None) -> dict[str, Tool]:
        return {name: partial(self._call, name, cwd, session_id) for name in RECALL_TOOLS}

    async def _call(self, name: str, cwd: str, session_id: str | None, arguments: Input) -> str:
        def answer() -> str:
            from sessions_app.recall import Recall  # the masker is slow to import

            own = Session.objects.filter(id=session_id).values_list("row", flat=True).first()
            recall = Recall(cwd, self.base_url.rstrip("/"), own)
            return str(getattr(recall, name)(**arguments.model_dump()))

        return await index_client.read_slowly(answer)


recall_tools = RecallTools()
