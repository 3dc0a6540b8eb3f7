"""The next or previous prompt or error, which may lie in a part that the page has not loaded."""

from typing import Literal

from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe

from sessions_app.core.entries import Kind
from sessions_app.links import entry_url
from sessions_app.models import EntryRow, Session
from sessions_app.queries import find_session, subtree, visible_session
from sessions_app.views.parameters import Parameters, Position

_STOPS = {
    "prompt": Q(kind=Kind.PROMPT),
    "error": Q(kind=Kind.ERROR) | Q(failed=True, kind=Kind.CALL),
}

# Sorts the entries of a whole tree as if each subagent were unfolded below the call that began it.
Place = tuple[int, ...]


class SeekParameters(Parameters):
    kind: Literal["prompt", "error"]
    seq: Position | None = None
    back: bool = False


@require_safe
def seek(request: HttpRequest, reference: str) -> HttpResponse:
    """Prompts are the session's own. Errors are its whole tree's; `url` leads to another's."""
    seeking, session = SeekParameters.read(request.GET), find_session(reference)
    top = visible_session(session.root_id) or session
    sessions = subtree(top) if seeking.kind == "error" else [session]
    ids, places = {each.row: each.id for each in sessions}, _places(sessions)
    stops = EntryRow.objects.filter(_STOPS[seeking.kind], session__in=ids)
    found = [
        ((*places[ids[row]], seq), ids[row]) for row, seq in stops.values_list("session", "seq")
    ]
    edge = session.entry_count if seeking.back else -1
    here = (*places.get(session.id, ()), edge if seeking.seq is None else seeking.seq)
    if seeking.back:
        stop = max((each for each in found if each[0] < here), default=None)
    else:
        stop = min((each for each in found if each[0] > here), default=None)
    if stop is None:
        return JsonResponse({"seq": None})
    (*_, seq), holder = stop
    elsewhere = {} if holder == session.id else {"url": entry_url(holder, seq)}
    return JsonResponse({"seq": seq, **elsewhere})


def _places(sessions: list[Session]) -> dict[str, Place]:
    """Each session's place, by id. Parents must come before their children."""
    calls = EntryRow.objects.filter(
        kind=Kind.CALL,
        session__in={each.row for each in sessions},
        call__in={each.parent_call for each in sessions[1:]},
    )
    seqs = {(row, call): seq for row, call, seq in calls.values_list("session", "call", "seq")}
    by_id = {each.id: each for each in sessions}
    places: dict[str, Place] = {sessions[0].id: ()}
    for number, child in enumerate(sessions[1:]):
        parent = by_id[child.parent_id or ""]
        seq = seqs.get((parent.row, child.parent_call), parent.entry_count - 1)
        places[child.id] = (*places[parent.id], seq, number)
    return places
