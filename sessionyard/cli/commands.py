"""What each command's module needs to add itself, and to print."""

import json
from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable

from sessions_app.core.text import printable as printable

Handler = Callable[[Namespace], int | None]
_GROUP_HELP = {
    "session": "list, show, export and import sessions",
    "service": "start the server at login",
}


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


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))
