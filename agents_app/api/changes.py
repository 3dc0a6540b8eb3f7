"""A session's changes, their review and check, and the git actions on a task's."""

import msgspec
from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from agents_app.actions import index_client, service
from agents_app.actions.review import authors, checks, comments
from agents_app.actions.review.subject import Subject
from agents_app.actions.review.task import ACTIONS, TaskReview, subject_of
from agents_app.api.sessions import SESSION, serialize
from agents_app.inputs import ChangesInput, EmptyInput, ReviewInput
from agents_app.views.review import load_subject
from sessions_app.api.schemas import Output, SessionOut
from sessions_app.core.check_results import CheckStatus
from sessions_app.core.entries import Json
from sessions_app.queries import find_session
from sessions_app.serializers import rfc3339

router = Router(tags=["changes"])


class FileChangeOut(Output):
    path: str
    added: int
    removed: int
    binary: bool
    patch: str | None
    old_path: str | None = Field(description="If it was renamed")
    is_new: bool
    doubt: str | None = Field(description="Why the change may not be this session's alone")


class CheckOut(Output):
    status: CheckStatus
    command: str
    exit_code: int | None
    outcome: str | None
    output: str
    started_at: str
    ended_at: str | None


class GitOperationOut(Output):
    name: str
    message: str


class ChangesOut(Output):
    session_id: str
    worktree: str
    branch: str | None
    base: str | None
    start: str | None = Field(description="The commit that the diff starts from")
    end: str | None = Field(description="The one that it ends at; null for the files on disk")
    check: CheckOut | None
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
    return _changes_json(subject_of(find_session(reference), patches=True))


@router.post(f"{SESSION}/review", response=SessionOut)
async def send_review(
    request: HttpRequest, reference: str, body: ReviewInput = ReviewInput()
) -> Json:
    """Sends the comments to the agent, as one message."""
    return await serialize(await comments.send(await service.find(reference), body))


@router.post(f"{SESSION}/check", response=ChangesOut)
async def run_check(request: HttpRequest, reference: str, body: EmptyInput = EmptyInput()) -> Json:
    """Answers at once, while the check runs."""
    await checks.checks.start(await load_subject(reference))
    return await _load_changes(reference)


@router.post(f"{SESSION}/check/cancel", response=ChangesOut)
async def cancel_check(
    request: HttpRequest, reference: str, body: EmptyInput = EmptyInput()
) -> Json:
    await checks.checks.cancel((await load_subject(reference)).folder)
    return await _load_changes(reference)


async def _load_changes(reference: str) -> Json:
    return await index_client.read_slowly(
        lambda: _changes_json(subject_of(find_session(reference)))
    )


def _add_action(action: str) -> None:
    def act(request: HttpRequest, reference: str, body: ChangesInput = ChangesInput()) -> Json:
        outcome = ACTIONS[action](TaskReview(find_session(reference)), body)
        return _changes_json(TaskReview(find_session(reference))) | {"outcome": outcome}

    act.__name__ = ACTIONS[action].__name__  # it names the URL and the OpenAPI operation
    router.post(f"/sessions/{{reference}}/{action}", response=ActionOut)(act)


for _action in ACTIONS:
    _add_action(_action)


def _changes_json(subject: Subject) -> Json:
    changes: Json = msgspec.to_builtins(subject.changes)
    doubts = authors.doubts(subject)
    for file in changes["files"]:
        file["doubt"] = doubts.get(file["path"])
    changes |= {"session_id": subject.session.id, "worktree": str(subject.top)}
    if isinstance(subject, TaskReview):
        return changes | {
            "branch": subject.worktree.branch,
            "base": subject.worktree.base,
            "check": _check_json(subject.check),
            "confirmation": subject.confirmation,
            "why_not": subject.why_not,
        }
    no_worktree = "This session has no worktree of its own."
    return changes | {
        "branch": subject.changes.checked_out,
        "base": subject.changes.start,
        "check": _check_json(checks.state_of(subject)),
        "why_not": {name.replace("-", "_"): no_worktree for name in ACTIONS},
    }


def _check_json(check: checks.CheckState | None) -> Json | None:
    if check is None:
        return None
    result = check.result
    return {
        "status": check.status,
        "command": result.command,
        "exit_code": result.exit_code,
        "outcome": None if check.status == "running" else result.outcome,
        "output": result.output,
        "started_at": rfc3339(result.started_at),
        "ended_at": rfc3339(result.ended_at) if result.ended_at else None,
    }
