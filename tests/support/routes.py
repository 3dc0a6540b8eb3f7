import re

from django.urls import URLResolver


def routes(patterns, prefix="/"):
    """A path for each route, with 1 for each of its parameters."""
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, f"{prefix}{each.pattern}")
        elif each.name != "api-root":  # ninja adds it to find its own prefix; it answers 404
            yield prefix + re.sub(r"<[^>]+>", "1", str(each.pattern))
