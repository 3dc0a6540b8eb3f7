import re

from django.urls import URLResolver


def routes(patterns):
    """A path for each route, with 1 for each of its parameters."""
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns)
        else:
            yield "/" + re.sub(r"<[^>]+>", "1", str(each.pattern))
