"""Read a `usage_update`: how full the context is, and for Claude Code the plan's quota."""

from sessions_app.core.clock import now
from sessions_app.core.entries import Json
from sessions_app.core.items import Quota
from sessions_app.journal.schema import ContextMeasured
from sessions_app.readers.fields import count, mapping

_WINDOW_MINUTES = {"five_hour": 5 * 60, "seven_day": 7 * 24 * 60}


def context_measured(update: Json) -> ContextMeasured:
    used, size = count(update.get("used")), count(update.get("size"))
    rate_limit = mapping(mapping(update.get("_meta")).get("_claude/rateLimit"))
    minutes = _WINDOW_MINUTES.get(str(rate_limit.get("rateLimitType")))
    share = rate_limit.get("utilization")  # of 1
    quota = None
    if minutes and isinstance(share, int | float) and share >= 0:
        resets_at = count(rate_limit.get("resetsAt")) * 1000 or None
        quota = Quota(minutes, round(min(share, 1) * 100.0, 1), now(), resets_at)
    return ContextMeasured(tokens=used, limit=size, quota=quota)
