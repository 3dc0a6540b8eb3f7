"""The `sessionyard` command.

A status bar runs it every few seconds, and every agent starts `mcp`. So only the named command's
module is imported, and a module imports what is slow inside its handlers.
"""

import os
import sqlite3
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module

from sessions_app.core.errors import UserError
from sessionyard.cli.commands import Commands

# Each module with the first words of its commands, in the order of --help.
_MODULES = {
    "serve": ("serve",),
    "actions": ("open", "run", "send", "cancel", "resume", "wait"),
    "status": ("status",),
    "index": ("index",),
    "sessions": ("session",),
    "search": ("search",),
    "blame": ("blame",),
    "usage": ("usage",),
    "bundles": ("session", "verify"),
    "ralph": ("inspect",),
    "migrate": ("migrate",),
    "connect": ("connect", "disconnect"),
    "service": ("service",),
    "team": ("team",),
    "mcp": ("mcp",),
    "doctor": ("doctor",),
    "completion": ("completion",),
}


class _PrintVersion(Action):
    """Unlike argparse's own, it looks the version up only when asked."""

    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(version("sessionyard"))
        parser.exit()


def build_parser(first_word: str = "") -> tuple[ArgumentParser, Commands]:
    """A parser for the commands that start with this word, or for all if none does."""
    parser = ArgumentParser(
        "sessionyard",
        description="One local web page for every coding agent. With no command, it serves.",
    )
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version")
    commands = Commands(parser)
    for name in [name for name, words in _MODULES.items() if first_word in words] or _MODULES:
        import_module(f"{__name__}.{name}").register(commands)
    return parser, commands


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser, _ = build_parser(arguments[0] if arguments else "")
    if "_ARGCOMPLETE" in os.environ:
        from sessionyard.cli.completion import complete

        complete(parser)
    options = parser.parse_args(arguments)
    try:
        code = _run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does; Python would else complain at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except (UserError, OSError, sqlite3.OperationalError) as error:
        from sessions_app.core.text import printable

        sys.exit(f"sessionyard: {printable(str(error))}")
    except KeyboardInterrupt:
        code = 130
    sys.exit(code)


def _run(options: Namespace) -> int | None:
    try:
        code: int | None = options.handler(options)
    except Exception as error:
        # Django's DatabaseError, recognised by its cause so that Django need not be imported.
        if not isinstance(error.__cause__, sqlite3.DatabaseError):
            raise
        from sessionyard.cli.index import discard_if_damaged

        if not discard_if_damaged(error):
            raise
        code = options.handler(options)
    return code
