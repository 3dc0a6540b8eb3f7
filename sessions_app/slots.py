"""Places in the pages where another app adds templates of its own, such as the agent controls."""

from collections import defaultdict

_templates: defaultdict[str, list[str]] = defaultdict(list)


def fill(slot: str, template: str) -> None:
    """Call this from the app's `ready()`."""
    if template not in _templates[slot]:
        _templates[slot].append(template)


def templates_in(slot: str) -> list[str]:
    return _templates[slot]
