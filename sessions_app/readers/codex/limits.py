"""The context window and the plan's allowances, as Codex's events record them."""

from sessions_app.core.entries import Json
from sessions_app.core.items import Quota
from sessions_app.core.records import milliseconds
from sessions_app.readers.fields import count, mapping


def context_window(event: Json) -> int:
    return count(mapping(event.get("info", event)).get("model_context_window"))


def quotas(event: Json, timestamp: object) -> list[Quota]:
    """The plan's own allowances. A limit with another id is that of a single model."""
    limits = mapping(event.get("rate_limits"))
    if not limits or limits.get("limit_id") not in (None, "codex"):
        return []
    time, found = milliseconds(timestamp), []
    for window in (mapping(limits.get("primary")), mapping(limits.get("secondary"))):
        minutes, used = count(window.get("window_minutes")), window.get("used_percent")
        if time and minutes and isinstance(used, int | float) and used >= 0:
            minutes += minutes % 60 == 59  # early releases say 299 for five hours
            found.append(Quota(minutes, float(min(used, 100)), time, _reset_time(window, time)))
    return found


def _reset_time(window: Json, time: int) -> int | None:
    if seconds := count(window.get("resets_in_seconds")):
        return milliseconds(time + 1000 * seconds)
    stated = window.get("resets_at")
    return milliseconds(1000 * count(stated) or stated)
