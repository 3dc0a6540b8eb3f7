"""What a row or a session's header says of its plan, its context and its troubles."""

from typing import NamedTuple

from django import template
from django.utils.html import format_html

from sessions_app.core import clock
from sessions_app.core.status import Activity, Reason
from sessions_app.models import Session
from sessions_app.render.time_zone import local_time
from sessions_app.templatetags import display
from sessions_app.trouble import Trouble

register = template.Library()
_NEARLY_FULL = 80  # percent


class PlanProgress(NamedTuple):
    done: int
    total: int
    current: str  # empty once all is done


@register.filter
def plan_progress(session: Session) -> PlanProgress | None:
    if not session.plan:
        return None
    left = [step for step in session.plan if step["status"] not in ("completed", "cancelled")]
    current = max(left, key=lambda step: step["status"] == "in_progress", default={"text": ""})
    return PlanProgress(len(session.plan) - len(left), len(session.plan), current["text"])


@register.filter
def outcome(session: Session) -> str:
    """For a session that is not busy: its last reply, unless Sessionyard has stopped it."""
    if session.driven and session.reason not in (None, Reason.CANCELLED, Reason.INTERRUPTED):
        return session.evidence
    return session.last_reply or ("Waiting for a message" if session.is_open else "")


@register.filter
def waiting_for(session: Session) -> str:
    """For a busy session that has no call or plan to show."""
    if session.activity == Activity.NEEDS_YOU:
        return "Waiting for your answer"
    return "Working" if session.activity == Activity.WORKING else session.evidence


@register.filter
def context_percent(session: Session) -> int | None:
    used, limit = session.context_tokens, session.context_limit
    return round(100 * used / limit) if used and limit else None


@register.filter
def context_gauge(session: Session) -> str:
    """A percentage where the agent gives a limit, else the tokens alone."""
    if not session.context_tokens:
        return ""
    used, percent = f"{session.context_tokens:,}", context_percent(session)
    if percent is None:
        title = f"{used} tokens in its context. The agent gives no limit"
        return format_html(
            '<span title="{}">{} context</span>', title, display.tokens(session.context_tokens)
        )
    title = f"{used} of {session.context_limit:,} tokens in its context"
    return format_html('<span title="{}">{} context</span>', title, gauge(percent))


@register.filter
def gauge(percent: float) -> str:
    return format_html(
        '<span class="gauge{0}"><progress max="100" value="{1}" aria-hidden="true"></progress>'
        "{1}%</span>",
        " nearly-full" if percent >= _NEARLY_FULL else "",
        round(percent),
    )


@register.filter
def reset_time(milliseconds: int) -> str:
    """With the day of the week, unless it is today."""
    day = local_time(milliseconds)
    weekday = "" if day.date() == local_time(clock.now()).date() else f"{day:%a} "
    return format_html("{}{}", weekday, display.clock(milliseconds))


@register.filter
def troubles_in(session: Session, troubles: dict[str, list[Trouble]]) -> list[Trouble]:
    return troubles.get(session.id, [])
