"""What the controls' templates ask about a session."""

from django import template
from django.utils.html import format_html

from agents_app import standing
from agents_app.controls.buttons import Buttons
from agents_app.worktrees.tasks import standing_worktrees, workspace_of
from sessions_app import model_errors
from sessions_app.models import Session
from sessions_app.pages import statuses
from sessions_app.pages.changed_files import file_anchor
from sessions_app.stores.injected_text import is_injected
from sessions_app.stores.journal.schema import Option, Question, Request
from sessions_app.stores.journal.state import Milestone

register = template.Library()
register.filter("is_injected", is_injected)
register.filter("is_model_error", model_errors.explain)
register.filter("file_anchor", file_anchor)
register.filter("workspace", workspace_of)
register.filter("standing_worktrees", standing_worktrees)
register.filter("text_in_flight", standing.text_in_flight)

_OPTION_ORDER = ("allow_once", "allow_always", "reject_once", "reject_always")


@register.filter
def buttons(session: Session) -> Buttons:
    return Buttons(session)


@register.simple_tag
def request_unless(reason: str, method: str, *path: str) -> str:
    """A button's attributes: its request, or, given a reason, why it is disabled.

    It is not `disabled`, so that keyboards and fingers can still reach the reason.
    """
    if reason:
        return format_html('aria-disabled="true" title="{0}" data-why-not="{0}"', reason)
    return format_html('hx-{}="/sessions/{}/" hx-target="#dialog"', method, "/".join(path))


@register.filter
def ordered_options(request: Request) -> list[Option]:
    """Agents order their options differently; the same click should mean the same everywhere."""
    ranks = {kind: rank for rank, kind in enumerate(_OPTION_ORDER)}
    return sorted(request.options, key=lambda option: ranks.get(option.kind, len(ranks)))


@register.filter
def option(request: Request, kind: str) -> Option | None:
    return next((each for each in request.options if each.kind == kind), None)


@register.filter
def milestone_name(milestone: Milestone) -> str:
    if milestone.reason:
        return statuses.look("aborted", milestone.reason).word
    return milestone.event.removeprefix("session_").title()


@register.filter
def choices(question: Question) -> list[tuple[str, str]]:
    """In a template, `choices.items` would find a choice whose value is "items"."""
    return list(question.choices.items())
