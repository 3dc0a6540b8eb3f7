"""Load templates without their indentation, which would double the size of a long page."""

import re

from django.template import Origin
from django.template.loaders import filesystem

_BLOCK = "(?:d[dlt]|details|div|form|h[1-3]|header|li|nav|ol|p|section|summary|t[dhr]|ul)"
_VERBATIM = re.compile(r"(<pre\b.*?</pre>|<textarea\b.*?</textarea>)", re.DOTALL)
_BREAK_BESIDE_BLOCK = re.compile(
    rf"(</?{_BLOCK}\b[^<>]*>)\n\s*|\n\s*(?=</?{_BLOCK}\b)",
)
_BREAK = re.compile(r"\n\s*")


class Loader(filesystem.Loader):
    def get_contents(self, origin: Origin) -> str:
        return without_indentation(super().get_contents(origin))


def without_indentation(source: str) -> str:
    """A line break becomes a space, or nothing beside a block element: a browser shows the same.

    Only the template's own text changes, never a value. <pre> and <textarea> stay as they are.
    """
    parts = _VERBATIM.split(source)
    parts[::2] = [_BREAK.sub(" ", _BREAK_BESIDE_BLOCK.sub(r"\1", part)) for part in parts[::2]]
    return "".join(parts)
