"""What the controls' templates ask about a session."""

from django import template
from django.utils.html import format_html

from agents_app.actions import driven_state, lineage
from agents_app.actions.workspaces import remaining_worktrees, workspace_of
from agents_app.views.control_state import ControlState
from sessions_app.core import model_errors
from sessions_app.core.entries import Kind
from sessions_app.core.injected_text import is_injected
from sessions_app.core.status import Status
from sessions_app.journal.schema import Option, Question, UserRequest
from sessions_app.journal.state import Milestone, TextSegment
from sessions_app.links import cached_reverse
from sessions_app.models import Session
from sessions_app.render import statuses
from sessions_app.views.changed_files import file_anchor

register = template.Library()
register.filter("is_injected", is_injected)
register.filter("is_model_error", model_errors.explain)
register.filter("file_anchor", file_anchor)
register.filter("workspace", workspace_of)
register.filter("predecessor", lineage.predecessor)
register.filter("successors", lineage.successors)
register.filter("remaining_worktrees", remaining_worktrees)
register.filter("text_in_flight", driven_state.text_in_flight)

_OPTION_ORDER = ("allow_once", "allow_always", "reject_once", "reject_always")


@register.filter
def control_state(session: Session) -> ControlState:
    return ControlState(session)


@register.simple_tag
def request_unless(reason: str, method: str, url_name: str, *args: str) -> str:
    """A button's attributes: its request, or, given a reason, why it is disabled.

    It is not `disabled`, so that keyboards and fingers can still reach the reason.
    """
    if reason:
        return format_html('aria-disabled="true" title="{0}" data-why-not="{0}"', reason)
    return format_html('hx-{}="{}" hx-target="#dialog"', method, cached_reverse(url_name, *args))


@register.filter
def ordered_options(request: UserRequest) -> list[Option]:
    """Agents order their options differently; the same click should mean the same everywhere."""
    ranks = {kind: rank for rank, kind in enumerate(_OPTION_ORDER)}
    return sorted(request.options, key=lambda option: ranks.get(option.kind, len(ranks)))


@register.filter
def option(request: UserRequest, kind: str) -> Option | None:
    return next((each for each in request.options if each.kind == kind), None)


@register.filter
def milestone_name(milestone: Milestone) -> str:
    if milestone.reason:
        status = Status(milestone.event.removeprefix("session_"))
        return statuses.status_style(status, milestone.reason).word
    return milestone.event.removeprefix("session_").title()


@register.filter
def is_remark(segment: TextSegment) -> bool:
    """Whether streamed text comes from a program, not from the user or the model."""
    if segment.kind is Kind.PROMPT:
        return is_injected(segment.text)
    return segment.kind in (Kind.NOTICE, Kind.ERROR)


@register.filter
def input_type(question: Question) -> str:
    if question.choices:
        return "checkbox" if question.type == "array" else "radio"
    return "number" if question.type in ("number", "integer") else "text"


@register.filter
def choices(question: Question) -> list[tuple[str, str]]:
    """In a template, `choices.items` would find a choice whose value is "items"."""
    return list(question.choices.items())
