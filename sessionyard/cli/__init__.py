"""The `sessionyard` command."""

import os
import sqlite3
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib.metadata import version

from django.db import DatabaseError

from sessions_app.core.errors import UserError
from sessionyard.cli import (
    bundles,
    connect,
    doctor,
    index,
    mcp,
    migrate,
    ralph,
    serve,
    service,
    sessions,
)
from sessionyard.cli.commands import Commands, printable


def build_parser() -> tuple[ArgumentParser, Commands]:
    parser = ArgumentParser(
        "sessionyard",
        description="One local web page for every coding agent. With no command, it serves.",
    )
    parser.add_argument("--version", action="version", version=version("sessionyard"))
    serve.make_default(parser)
    commands = Commands(parser)
    for module in (serve, index, sessions, bundles, ralph, migrate, connect, service, mcp, doctor):
        module.register(commands)
    return parser, commands


def main(arguments: Sequence[str] | None = None) -> None:
    options = build_parser()[0].parse_args(arguments)
    try:
        code = _run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does; Python would else complain at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except (UserError, OSError, sqlite3.OperationalError) as error:
        sys.exit(f"sessionyard: {printable(str(error))}")
    except KeyboardInterrupt:
        code = 130
    sys.exit(code)


def _run(options: Namespace) -> int | None:
    try:
        code: int | None = options.handler(options)
    except DatabaseError as error:
        if not index.discard_if_damaged(error):
            raise
        code = options.handler(options)
    return code
