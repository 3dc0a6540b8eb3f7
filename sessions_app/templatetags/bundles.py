"""What a session's page shows of the bundle that it was imported from."""

from django import template

from sessions_app.bundles.imports.patch import patch_path
from sessions_app.models import Session

register = template.Library()


@register.filter
def has_imported_patch(session: Session) -> bool:
    return patch_path(session) is not None
