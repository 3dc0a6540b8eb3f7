"""What the frame around every page shows of the server itself."""

import os

from django import template

from sessions_app.indexing.report import Progress
from sessions_app.indexing.service import indexer

register = template.Library()


@register.inclusion_tag("pages/index_state.html")
def index_state() -> dict[str, Progress]:
    return {"progress": indexer.progress()}


@register.simple_tag
def in_demo() -> bool:
    return bool(os.environ.get("SESSIONYARD_DEMO"))
