"""What each command's module needs to add itself, and to print."""

import json
import re
from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable

from sessions_app.text import without_escapes

Handler = Callable[[Namespace], int | None]
# Control characters but tab and newline, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_GROUP_HELP = {"session": "list, show, export and import sessions"}


class Commands:
    def __init__(self, parser: ArgumentParser) -> None:
        self.parsers: dict[str, ArgumentParser] = {}
        self._groups: dict[str, _SubParsersAction[ArgumentParser]] = {
            "": parser.add_subparsers(metavar="COMMAND")
        }

    def add(self, name: str, help: str, handler: Handler) -> ArgumentParser:
        """Add a command; a name of two words is one in a group."""
        group, _, word = name.rpartition(" ")
        if group not in self._groups:
            outer = self._groups[""].add_parser(group, help=_GROUP_HELP[group])
            self._groups[group] = outer.add_subparsers(metavar="COMMAND", required=True)
        parser = self._groups[group].add_parser(word, help=help, description=help)
        parser.set_defaults(handler=handler)
        self.parsers[name] = parser
        return parser


def printable(text: str) -> str:
    """A transcript's text, with nothing left that a terminal would obey."""
    return _UNPRINTABLE.sub("", without_escapes(text))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))
