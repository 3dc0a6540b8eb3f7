"""A task's changes, and the git actions on them."""

import msgspec
from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from agents_app.inputs import ChangesInput
from agents_app.views.changes import ACTIONS, TaskReview
from sessions_app.api.schemas import Output
from sessions_app.core.entries import Json

router = Router(tags=["changes"])


class FileChangeOut(Output):
    path: str
    added: int
    removed: int
    binary: bool
    patch: str | None


class GitOperationOut(Output):
    name: str
    message: str


class ChangesOut(Output):
    session_id: str
    worktree: str
    branch: str
    base: str
    present: bool = Field(description="Whether the worktree exists")
    files: list[FileChangeOut]
    file_count: int
    added: int
    removed: int
    uncommitted: list[str]
    checked_out: str | None
    source: str | None = Field(description="The branch or commit that a merge or a push takes")
    source_tip: str | None
    unmerged: list[str]
    other_branches: list[str]
    squashed_into: str | None
    operation: GitOperationOut | None = Field(description="An unfinished merge, rebase or the like")
    conflicts: list[str]
    nested_repositories: list[str]
    pull_request: str | None
    confirmation: str = Field(description="Send it as `confirm` to act on exactly these changes")
    why_not: dict[str, str] = Field(description="By action; empty where the action is possible")


class ActionOut(ChangesOut):
    outcome: str


@router.get("/sessions/{reference}/changes", response=ChangesOut)
def get_changes(request: HttpRequest, reference: str) -> Json:
    return _changes_json(TaskReview(reference, patches=True))


def _add_action(action: str) -> None:
    def act(request: HttpRequest, reference: str, body: ChangesInput = ChangesInput()) -> Json:
        outcome = ACTIONS[action](TaskReview(reference), body)
        return _changes_json(TaskReview(reference)) | {"outcome": outcome}

    act.__name__ = ACTIONS[action].__name__  # it names the URL and the OpenAPI operation
    router.post(f"/sessions/{{reference}}/{action}", response=ActionOut)(act)


for _action in ACTIONS:
    _add_action(_action)


def _changes_json(task: TaskReview) -> Json:
    changes: Json = msgspec.to_builtins(task.changes)
    return changes | {
        "session_id": task.session.id,
        "worktree": str(task.worktree.top),
        "branch": task.worktree.branch,
        "base": task.worktree.base,
        "why_not": task.why_not,
    }
