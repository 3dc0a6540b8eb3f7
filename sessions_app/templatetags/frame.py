"""What the frame around every page shows of the server itself."""

import json

from django import template
from django.utils.safestring import SafeString, mark_safe

from sessions_app import slots
from sessions_app.core import config
from sessions_app.indexing.service import indexer
from sessions_app.indexing.state import Progress

register = template.Library()

# The Content Security Policy forbids inline scripts and styles, and pages are never cached.
_HTMX_CONFIG = {
    "allowEval": False,
    "allowScriptTags": False,
    "includeIndicatorStyles": False,
    "historyCacheSize": 0,
    "refreshOnHistoryMiss": True,
    "attributesToSettle": [],
    "defaultSettleDelay": 0,  # new forms and buttons do not work until htmx has settled them
}


@register.simple_tag
def htmx_config() -> str:
    return json.dumps(_HTMX_CONFIG)


@register.inclusion_tag("pages/index_state.html")
def index_state() -> dict[str, Progress]:
    return {"progress": indexer.progress()}


@register.simple_tag(takes_context=True)
def slot(context: template.Context, name: str) -> SafeString:
    """Render what other apps have put into this place of the page."""
    assert context.template
    engine = context.template.engine
    parts = (engine.get_template(each).render(context) for each in slots.templates_in(name))
    return mark_safe("".join(parts))


register.simple_tag(config.in_demo)
