"""What a session produced."""

from django.http import HttpRequest
from ninja import Router

from sessions_app import transcript
from sessions_app.api.schemas import Output
from sessions_app.core.entries import Json
from sessions_app.queries import find_session

router = Router(tags=["sessions"])


class ReplyOut(Output):
    reply: str | None


@router.get("/sessions/{reference}/reply", response=ReplyOut)
def get_reply(request: HttpRequest, reference: str) -> Json:
    """The last reply of the latest turn; null if that turn has none."""
    return {"reply": transcript.last_reply(find_session(reference))}
