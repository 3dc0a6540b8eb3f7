"""What a session produced."""

from django.http import HttpRequest
from ninja import Router

from sessions_app import transcript
from sessions_app.api.schemas import Output
from sessions_app.core.entries import Json, Kind
from sessions_app.queries import find_session

router = Router(tags=["sessions"])


class ReplyOut(Output):
    reply: str | None


@router.get("/sessions/{reference}/reply", response=ReplyOut)
def get_reply(request: HttpRequest, reference: str) -> Json:
    """The last reply of the latest turn; null if that turn has none."""
    rows = transcript.rows(find_session(reference))
    last = rows.filter(kind__in=(Kind.PROMPT, Kind.REPLY), abandoned=False).last()
    if last is None or last.kind == Kind.PROMPT:
        return {"reply": None}
    return {"reply": transcript.load([last])[0].entry.text}
