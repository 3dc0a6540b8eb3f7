"""Copilot CLI's tokens, which it has recorded in three ways.

Newer versions have an event for each model call. Older ones have at most a reply's output, and
totals for each model at every exit. What the totals hold beyond the calls is counted at the exit.
"""

from collections.abc import Iterator

from sessions_app.core.entries import Json
from sessions_app.core.items import Usage
from sessions_app.readers.copilot_cli.events import Event
from sessions_app.readers.documents import DocumentState
from sessions_app.readers.fields import count, mapping, text

Counts = tuple[int, ...]  # input with the cache, cache read, cache write, output
_NAMES = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
_NONE = (0, 0, 0, 0)


class UsageState(DocumentState, kw_only=True):
    records_calls: bool = False
    replies: int = 0  # these two since the last exit
    counted: dict[str, Counts] = {}
    requests_at_exit: int = 0
    totals_at_exit: dict[str, Counts] = {}


def of_event(state: UsageState, event: Event) -> Iterator[Usage]:
    data = event.data
    if event.type == "session.usage_record":
        state.records_calls = True
        yield _counted(state, mapping(data.get("usage")))
    elif event.type == "assistant.message":
        state.replies += 1
        if not state.records_calls and data.get("outputTokens"):
            usage = _counted(state, data)
            usage.outside_context = True
            yield usage
    elif event.type == "session.compaction_complete":  # the totals leave this call out
        call = mapping(data.get("compactionTokensUsed"))
        older = (
            count(call.get("input")),
            count(call.get("cachedInput")),
            0,
            count(call.get("output")),
        )
        yield _usage(text(call.get("model")), max(_counts(call), older), outside_context=True)
    elif event.type == "session.shutdown":
        yield from _rest(state, mapping(data.get("modelMetrics")))


def _counted(state: UsageState, call: Json) -> Usage:
    model, counts = text(call.get("model")) or state.model, _counts(call)
    state.counted[model] = _sum([state.counted.get(model, _NONE), counts])
    usage = _usage(model, counts)
    usage.origin = (name := text(call.get("apiCallId"))) and f"copilot {name} {counts}"
    return usage


def _rest(state: UsageState, metrics: Json) -> Iterator[Usage]:
    if not metrics:
        return
    totals = {
        model: _counts(mapping(mapping(each).get("usage"))) for model, each in metrics.items()
    }
    requests = sum(
        count(mapping(mapping(each).get("requests")).get("count")) for each in metrics.values()
    )
    earlier = state.totals_at_exit if _continues(state, totals, requests) else {}
    # An early reply does not name its model, so it may have been counted under another.
    misplaced = _sum([counts for model, counts in state.counted.items() if model not in totals])
    for model, total in totals.items():
        rest = _less(_less(total, earlier.get(model, _NONE)), state.counted.get(model, _NONE))
        rest, misplaced = _less(rest, misplaced), _less(misplaced, rest)
        yield _usage(model, rest, outside_context=True)
    state.totals_at_exit, state.requests_at_exit = totals, requests
    state.counted, state.replies = {}, 0


def _continues(state: UsageState, totals: dict[str, Counts], requests: int) -> bool:
    """After a resume, some versions go on from the last totals and some start again."""
    before = state.totals_at_exit.items()
    has_shrunk = any(any(_less(counts, totals.get(model, _NONE))) for model, counts in before)
    new_requests = requests - state.requests_at_exit
    return not has_shrunk and abs(new_requests - state.replies) <= abs(requests - state.replies)


def _counts(call: Json) -> Counts:
    return tuple(count(call.get(name)) for name in _NAMES)


def _sum(all_counts: list[Counts]) -> Counts:
    return tuple(map(sum, zip(_NONE, *all_counts, strict=True)))


def _less(counts: Counts, taken: Counts) -> Counts:
    return tuple(max(one - other, 0) for one, other in zip(counts, taken, strict=True))


def _usage(model: str, counts: Counts, outside_context: bool = False) -> Usage:
    sent, read, written, output = counts
    return Usage(
        "",
        model,
        input=max(sent - read - written, 0),
        cache_read=read,
        cache_write=written,
        output=output,
        outside_context=outside_context,
    )
