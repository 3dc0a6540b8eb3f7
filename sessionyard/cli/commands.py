"""What each command's module needs to add itself, and to print."""

import json
import sys
import textwrap
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _SubParsersAction
from collections.abc import Callable, Iterable

from sessions_app.core.errors import UserError

Handler = Callable[[Namespace], int | None]
_GROUP_HELP = {
    "session": "list, show, export and import sessions",
    "service": "start the server at login",
    "team": "run a team server, or join one",
}


class Commands:
    def __init__(self, parser: ArgumentParser) -> None:
        self.root = parser
        self.parsers: dict[str, ArgumentParser] = {}
        self._groups: dict[str, _SubParsersAction[ArgumentParser]] = {
            "": parser.add_subparsers(metavar="COMMAND")
        }

    def add(
        self, name: str, help: str, handler: Handler, *, with_json: bool = False
    ) -> ArgumentParser:
        """Add a command; a name of two words is one in a group."""
        group, _, word = name.rpartition(" ")
        if group not in self._groups:
            outer = self._groups[""].add_parser(group, help=_GROUP_HELP[group])
            self._groups[group] = outer.add_subparsers(metavar="COMMAND", required=True)
        parser = self._groups[group].add_parser(word, help=help, description=help)
        parser.set_defaults(handler=handler)
        if with_json:
            parser.add_argument("--json", action="store_true", help="print JSON")
        self.parsers[name] = parser
        return parser


def add_session_id(parser: ArgumentParser, *, optional: bool = False) -> None:
    meaning = "an id, a native id or a unique prefix"
    parser.add_argument("id", metavar="ID", nargs="?" if optional else None, help=meaning)


def positive_number(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 10**9):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999,999,999")
    return int(text)


def confirmed(question: str, otherwise: str) -> bool:
    """Ask on the terminal. Without one, `otherwise` is the error."""
    if not sys.stdin.isatty():
        raise UserError(otherwise)
    return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")


def print_json_array(values: Iterable[object]) -> None:
    """As `print_json` would, holding one value at a time."""
    separator = "["
    for value in values:
        print(separator, textwrap.indent(json.dumps(value, indent=2), "  "), sep="\n", end="")
        separator = ","
    print("[]" if separator == "[" else "\n]")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))
