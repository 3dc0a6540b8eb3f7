"""What the team server adds to the JSON API, or answers in its own way."""

from typing import Any, Literal

from asgiref.sync import async_to_sync
from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, ConfigDict

from sessions_app.api import inbox, usage
from sessions_app.api.schemas import SessionOut
from sessions_app.api.sessions import router as shared_paths
from sessions_app.core.entries import Json
from sessions_app.queries import find_session
from sessions_app.serializers import session_json
from sessions_app.views import now
from team_app.protocol import ActionKind
from team_app.server import actions

router = Router(tags=["team"])

SESSION = "/sessions/{reference}"


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class MessageInput(Input):
    text: str


class AnswerInput(Input):
    option_id: str
    answers: dict[str, str | bool | int | float | list[str]] = {}


class TeamUsageQuery(usage.UsageQuery):
    by: Literal["day", "project", "agent", "model", "person"] = "day"  # type: ignore[assignment]
    person: str | None = None


@shared_paths.post(f"{SESSION}/messages", response=SessionOut)
def send_message(request: HttpRequest, reference: str, body: MessageInput) -> Json:
    return _steer(reference, "message", body.model_dump())


@router.post(f"{SESSION}/cancel", response=SessionOut)
def cancel(request: HttpRequest, reference: str, body: Input = Input()) -> Json:  # noqa: B008
    return _steer(reference, "cancel", {})


@router.post(SESSION + "/permissions/{request_id}", response=SessionOut)
def answer_request(
    request: HttpRequest, reference: str, request_id: str, body: AnswerInput
) -> Json:
    return _steer(reference, "answer", body.model_dump() | {"request_id": request_id})


def _steer(reference: str, kind: ActionKind, arguments: Json) -> Json:
    async_to_sync(actions.perform)(reference, kind, arguments)
    return session_json(find_session(reference))


@router.get("/usage", response=usage.UsageOut)
def get_usage(request: HttpRequest, query: Query[TeamUsageQuery]) -> Any:
    return usage.get_usage(request, query)


@router.get("/status", response=inbox.StatusOut)
def status(request: HttpRequest) -> Json:
    """How many trees each group of Now holds."""
    groups = now.live_groups()
    titles = {"needs_you": now.NEEDS_YOU, "running": now.RUNNING, "to_review": now.TO_REVIEW}
    return {name: len(groups[title]) for name, title in titles.items()}


@router.get("/quota", response=inbox.QuotaList)
def quota(request: HttpRequest) -> Json:
    """Always empty: an account's quota stays on its machine."""
    return {"quotas": []}
