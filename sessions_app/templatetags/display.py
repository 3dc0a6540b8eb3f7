"""How times, numbers, statuses and untrusted text are shown. Times are epoch milliseconds."""

import time
from functools import lru_cache

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from sessions_app import links
from sessions_app.core.entries import FileEdit
from sessions_app.models import Session
from sessions_app.readers import registry
from sessions_app.render import icons, statuses
from sessions_app.render.ansi import render_ansi
from sessions_app.render.diff import render_diff
from sessions_app.render.excerpts import relative
from sessions_app.render.markdown import render_markdown
from sessions_app.render.time_zone import local_time
from sessions_app.search.snippets import Snippet

register = template.Library()
register.simple_tag(icons.icon, name="icon")
register.simple_tag(links.cached_reverse, name="cached_url")
register.filter("session_url", links.session_url)
register.filter("entry_url", links.entry_url)
register.filter("markdown", render_markdown)
register.filter("relative", relative)
register.filter("ansi", render_ansi)
register.filter("agent_label", registry.agent_label)

_HUES, _PLAIN_HUE = 20, 7  # see tokens.css
_TIME_FORMATS = {"clock": "%H:%M", "day": "%-d %b %Y", "moment": "%-d %b %Y, %H:%M"}


def _time(milliseconds: int | None, style: str, text: str = "") -> str:
    if not milliseconds:
        return ""
    local = local_time(milliseconds)
    return mark_safe(
        f'<time datetime="{local.isoformat()}" title="{local:%-d %b %Y, %H:%M:%S %Z}" '
        f'data-format="{style}">{text or local.strftime(_TIME_FORMATS[style])}</time>'
    )


@register.filter
def moment(milliseconds: int | None) -> str:
    return _time(milliseconds, "moment")


def day(milliseconds: int | None) -> str:
    return _time(milliseconds, "day")


@register.filter
def clock(milliseconds: int | None) -> str:
    return _time(milliseconds, "clock")


@register.filter
def ago(milliseconds: int | None) -> str:
    """Relative within a week, else the date. static/js/times.js keeps it current."""
    minutes = int(time.time() - (milliseconds or 0) / 1000) // 60
    if not -5 < minutes < 7 * 1440:
        return day(milliseconds)
    for size, unit in ((1440, "d"), (60, "h"), (1, "m")):
        if minutes >= size:
            return _time(milliseconds, "ago", f"{minutes // size}{unit} ago")
    return _time(milliseconds, "ago", "just now")


@register.filter
def duration(milliseconds: float | None) -> str:
    if milliseconds is None or milliseconds < 0:
        return ""
    if milliseconds < 9950:
        return f"{milliseconds / 1000:.1f}s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes}m"
    return f"{minutes}m {seconds}s" if minutes else f"{seconds}s"


@register.filter
def thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def percent(number: float) -> str:
    return f"{number:.2f}%"


@register.filter
def marked(snippet: Snippet) -> SafeString:
    """A search hit's snippet, with its matches highlighted."""
    parts = (
        format_html("<mark>{}</mark>" if is_match else "{}", text) for text, is_match in snippet
    )
    return mark_safe("".join(parts))


@register.filter
def tokens(count: int | None) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if count and count >= size * 0.9995:
            return f"{count / size:.3g}{unit}" if count < size * 999.5 else f"{count // size}{unit}"
    return str(count or 0)


@register.filter
def cost(dollars: float | None) -> str:
    if dollars is None:
        return "unpriced"
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


@register.filter
def status(session: Session) -> SafeString:
    """A shape and a word; the tooltip says how it is known."""
    return _status(session.status, session.activity or session.reason, session.evidence)


@lru_cache(maxsize=256)
def _status(name: str, detail: str | None, evidence: str) -> SafeString:
    word, icon, tone = statuses.status_style(name, detail)
    return format_html(
        '<span class="status {}" data-status="{}" title="{}">{}<span>{}</span></span>',
        *(tone, name, evidence or word, icons.icon(icon), word),
    )


@register.filter
def hue(agent_name: str) -> str:
    """The class that sets --hue to an agent's colour. Those from the config share grey."""
    colours = (number for number in range(_HUES) if number != _PLAIN_HUE)
    return f"hue-{dict(zip(registry.AGENTS, colours, strict=False)).get(agent_name, _PLAIN_HUE)}"


@register.filter
def agent(name: str) -> SafeString:
    return _agent(name, registry.agent_label(name))


@lru_cache(maxsize=64)
def _agent(name: str, label: str) -> SafeString:
    return format_html('<span class="agent {}">{}</span>', hue(name), label)


@register.filter
def diff(change: FileEdit) -> SafeString:
    return render_diff(change.diff_lines())
