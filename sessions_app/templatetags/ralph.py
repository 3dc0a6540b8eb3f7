"""Ralph runs, for the pages of sessions and projects."""

from pathlib import Path

from django import template

from sessions_app.ralph import lists, runs

register = template.Library()
register.simple_tag(runs.place_in_run, name="ralph_place")


@register.simple_tag
def ralph_lists(directory: str) -> list[lists.RalphList]:
    """A project's own list, and those of the config that lie in it."""
    project = Path(directory)
    if not project.is_absolute():
        return []
    named = [each for each in lists.configured_lists() if each.directory == project]
    return list(dict.fromkeys([*lists.lists_in([project]), *named]))
