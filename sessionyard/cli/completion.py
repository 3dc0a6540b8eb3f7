"""Shell completion, through argcomplete."""

import sqlite3
from argparse import Action, ArgumentParser, Namespace
from contextlib import closing, suppress
from typing import Any

from sessions_app.core import paths
from sessions_app.core.errors import UserError
from sessions_app.core.text import printable
from sessionyard.cli.commands import Commands

_SESSIONS_OFFERED = 30


def register(commands: Commands) -> None:
    parser = commands.add("completion", "print a shell's completion script", print_script)
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def print_script(options: Namespace) -> None:
    import argcomplete

    print(argcomplete.shellcode(["sessionyard"], shell=options.shell))


def complete(parser: ArgumentParser) -> None:
    """Answer the shell's script, and exit."""
    import argcomplete

    completer: Any = _values  # argcomplete takes a function, although its annotations do not
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=completer)


def _values(prefix: str, action: Action, **_: object) -> dict[str, str]:
    """Each value with its description. Where there is none, the shell offers file names."""
    with suppress(UserError, sqlite3.Error):
        if action.dest in ("id", "parent"):
            return _newest_sessions(prefix)
        if action.dest in ("agent", "agents"):
            from agents_app.config import last_valid_config
            from agents_app.profiles.registry import profiles

            return {name: each.label for name, each in profiles(last_valid_config()).items()}
    return {}


def _newest_sessions(prefix: str) -> dict[str, str]:
    with closing(sqlite3.connect(f"{paths.database().as_uri()}?mode=rw", uri=True)) as index:
        found = index.execute(
            "SELECT id, title FROM session WHERE visible AND instr(id, ?) = 1"
            " ORDER BY updated_at DESC LIMIT ?",
            (prefix, _SESSIONS_OFFERED),
        )
        return {session_id: printable(title) for session_id, title in found}
