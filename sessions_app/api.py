"""The JSON API that reads."""

from django.db.models import Q
from django.http import HttpRequest, JsonResponse

from sessions_app import transcript
from sessions_app.http import allow, whole_number
from sessions_app.indexing.service import indexer
from sessions_app.models import Session
from sessions_app.queries import find_session
from sessions_app.search import find
from sessions_app.serializers import message_json, session_json, sessions_json

MAX_PAGE = 1000
_SESSION_FILTERS = ("agent", "project", "status", "kind", "parent_id")


@allow("GET")
def list_sessions(request: HttpRequest) -> JsonResponse:
    filters = {name: request.GET[name] for name in _SESSION_FILTERS if name in request.GET}
    sessions = Session.objects.listed().filter(**filters)
    if "before" in request.GET:
        # By the last one shown, not by an offset, which would shift as sessions are written to.
        time, row = whole_number(request, "before", 0), whole_number(request, "row", 0)
        sessions = sessions.filter(Q(updated_at__lt=time) | Q(row__lt=row), updated_at__lte=time)
    limit = _limit(request, 100)
    page = list(sessions[: limit + 1])
    following = None
    if len(page) > limit:
        following = _url(request, before=page[limit - 1].updated_at, row=page[limit - 1].row)
    return JsonResponse({"sessions": sessions_json(page[:limit]), "next": following})


@allow("GET")
def show_session(request: HttpRequest, reference: str) -> JsonResponse:
    return JsonResponse(session_json(find_session(reference)))


@allow("GET")
def list_messages(request: HttpRequest, reference: str) -> JsonResponse:
    start, limit = whole_number(request, "from", 0), _limit(request, 200)
    rows = list(transcript.rows(find_session(reference)).filter(seq__gte=start)[: limit + 1])
    following = _url(request, **{"from": rows[limit].seq}) if len(rows) > limit else None
    messages = [message_json(loaded) for loaded in transcript.load(rows[:limit])]
    return JsonResponse({"messages": messages, "next": following})


@allow("GET")
def search(request: HttpRequest) -> JsonResponse:
    within = find_session(request.GET["session"]) if "session" in request.GET else None
    offset, limit = whole_number(request, "offset", 0), _limit(request, 30)
    results = find(request.GET.get("q", ""), within, offset, limit)
    return JsonResponse(
        {
            "hits": [hit.as_json() for hit in results.hits],
            "next": results.next_offset and _url(request, offset=results.next_offset),
            "problems": results.query.problems,
        }
    )


@allow("GET", "POST")
def index(request: HttpRequest) -> JsonResponse:
    """GET tells how far indexing is; POST scans every store and answers when all is read."""
    if request.method == "POST":
        indexer.rescan().result()
    return JsonResponse(indexer.progress()._asdict())


def _limit(request: HttpRequest, default: int) -> int:
    return whole_number(request, "limit", default, MAX_PAGE) or default


def _url(request: HttpRequest, **changes: int) -> str:
    query = request.GET.copy()
    for name, value in changes.items():
        query[name] = str(value)
    return request.build_absolute_uri(f"{request.path}?{query.urlencode()}")
