"""A session's figures and marks, in the few words that a row or a header has room for."""

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from sessions_app import backend
from sessions_app.core.text import at_least, counted
from sessions_app.models import Session
from sessions_app.render.trees import Node, ended_at, own_tokens
from sessions_app.templatetags.display import cost, duration, thousands

register = template.Library()


@register.filter
def elapsed(session: Session) -> str:
    """How long the session took. While it is busy, static/js/times.js keeps counting."""
    taken = duration(ended_at(session) - session.started_at)
    if not session.is_busy:
        return taken
    return format_html('<span data-counts-from="{}">{}</span>', session.started_at, taken)


@register.filter
def own_cost(session: Session) -> str:
    return _estimate(session.cost_usd, session.unpriced_calls, own_tokens(session))


@register.filter
def subtree_cost(node: Node) -> str:
    return _estimate(node.cost, node.unpriced_calls, node.tokens)


def _estimate(dollars: float | None, unpriced_calls: int, tokens: int) -> str:
    if dollars is None:
        return cost(None) if tokens else ""
    if unpriced_calls:
        return format_html('<span title="Some calls are unpriced">{}+</span>', cost(dollars))
    return cost(dollars)


@register.filter
def added_lines(count: int) -> SafeString:
    return format_html('<span class="added">+{}</span>', thousands(count))


@register.filter
def removed_lines(count: int, overwrites: int = 0) -> SafeString:
    why = "A file was overwritten, and the agent did not record its old text"
    title = format_html(' title="{}"', why) if overwrites else ""
    return format_html(
        '<span class="removed"{}>−{}</span>', title, at_least(count, bool(overwrites))
    )


@register.filter
def work(session: Session) -> str:
    if session.files_changed:
        return format_html(
            "{} {} {}",
            counted(session.files_changed, "file"),
            added_lines(session.lines_added),
            removed_lines(session.lines_removed, session.overwrites),
        )
    return counted(session.tool_calls, "call") if session.tool_calls else ""


@register.filter
def marks(session: Session) -> SafeString:
    """Where a session is held, and what is uncertain about it."""
    found = []
    if session.held_in == "archive":
        found.append(("The agent’s own file is gone; this is Sessionyard’s copy", "archived"))
    if session.held_in == "import":
        found.append(("From an imported bundle; read-only", "imported"))
    elif session.store_label:
        meaning = "Its owner and machine" if backend.team else "From an extra store"
        found.append((meaning, session.store_label))
    if session.parent_guessed:
        found.append(("Its parent is guessed from its prompt", "guessed link"))
    return format_html_join("", '<span class="badge" title="{}">{}</span>', found)
