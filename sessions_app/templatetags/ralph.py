"""Ralph runs, for the pages of sessions and projects."""

from collections.abc import Iterable
from pathlib import Path

from django import template

from sessions_app.ralph import lists, runs

register = template.Library()
register.simple_tag(runs.position_in_run, name="ralph_place")


@register.simple_tag
def ralph_lists(directory: str, used: Iterable[str]) -> list[lists.RalphList]:
    """The lists of a project and of the folders that its sessions ran in, the config's too."""
    folders = [Path(each) for each in sorted({directory, *used}) if Path(each).is_absolute()]
    named = [each for each in lists.configured_lists() if each.directory in folders]
    return list(dict.fromkeys([*lists.lists_in(folders), *named]))
