"""Full-text search."""

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from sessions_app.api.paging import Limit, Position, next_page_url
from sessions_app.api.schemas import HitPage
from sessions_app.core.entries import Json
from sessions_app.queries import find_session
from sessions_app.search import find

router = Router(tags=["search"])


class SearchQuery(BaseModel):
    q: str = ""
    session: str | None = Field(None, description="Search only this session and its subagents")
    offset: Position = 0
    limit: Limit = 0
    cursor: str = Field("", description="For a pattern, as `next` holds it")


@router.get("/search", response=HitPage)
def search(request: HttpRequest, query: Query[SearchQuery]) -> Json:
    within = None if query.session is None else find_session(query.session)
    results = find(query.q, within, query.offset, query.limit or 30, query.cursor)
    scan, following = results.scan, None
    if scan and scan.cursor:
        following = next_page_url(request, cursor=scan.cursor)
    elif results.next_offset:
        following = next_page_url(request, offset=results.next_offset)
    return {
        "hits": [hit.as_json() for hit in results.hits],
        "next": following,
        "progress": scan and {"done": scan.done, "total": scan.total},
        "problems": results.query.problems,
    }
