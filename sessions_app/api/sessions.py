"""Sessions and their messages."""

from django.db.models import Q
from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from sessions_app import transcript
from sessions_app.api.paging import Limit, Position, next_page_url
from sessions_app.api.schemas import MessagePage, SessionOut, SessionPage
from sessions_app.core.entries import Json
from sessions_app.models import Session
from sessions_app.queries import find_session
from sessions_app.serializers import message_json, session_json, sessions_json

# ninja needs all methods of a path on one router, so agents_app adds its POSTs to this one.
router = Router(tags=["sessions"])


class SessionsQuery(BaseModel):
    agent: str | None = None
    project: str | None = None
    status: str | None = None
    kind: str | None = None
    parent_id: str | None = None
    limit: Limit = 0
    before: Position | None = Field(None, description="With `row`, the cursor that `next` holds")
    row: Position = 0


class MessagesQuery(BaseModel):
    from_: Position = Field(0, alias="from", description="The first seq")
    limit: Limit = 0


@router.get("/sessions", response=SessionPage)
def list_sessions(request: HttpRequest, query: Query[SessionsQuery]) -> Json:
    """By `updated_at`, newest first, subagents too."""
    filters = query.model_dump(exclude={"limit", "before", "row"}, exclude_none=True)
    sessions = Session.objects.listed().filter(**filters)
    if query.before is not None:
        # By the last one shown, not by an offset, which would shift as sessions are written to.
        older = Q(updated_at__lt=query.before) | Q(row__lt=query.row)
        sessions = sessions.filter(older, updated_at__lte=query.before)
    limit = query.limit or 100
    page = list(sessions[: limit + 1])
    next_url = None
    if len(page) > limit:
        last = page[limit - 1]
        next_url = next_page_url(request, before=last.updated_at, row=last.row)
    return {"sessions": sessions_json(page[:limit]), "next": next_url}


@router.get("/sessions/{reference}", response=SessionOut)
def get_session(request: HttpRequest, reference: str) -> Json:
    """`reference` is an id, a native id, or a unique prefix of either."""
    return session_json(find_session(reference))


@router.get("/sessions/{reference}/messages", response=MessagePage, exclude_unset=True)
def list_messages(request: HttpRequest, reference: str, query: Query[MessagesQuery]) -> Json:
    limit = query.limit or 200
    rows = list(transcript.rows(find_session(reference)).filter(seq__gte=query.from_)[: limit + 1])
    next_url = next_page_url(request, **{"from": rows[limit].seq}) if len(rows) > limit else None
    messages = [message_json(loaded) for loaded in transcript.load(rows[:limit])]
    return {"messages": messages, "next": next_url}
