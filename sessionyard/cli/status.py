"""`sessionyard status`: one line for a status bar. It imports only the standard library."""

import fcntl
import sqlite3
from argparse import Namespace

from sessions_app.core import paths
from sessions_app.core.inbox_counts import Counts, read_counts
from sessionyard.cli.commands import Commands, print_json

_NO_SERVER = " (as last indexed; start `sessionyard` to keep it current)"


def register(commands: Commands) -> None:
    commands.add("status", "count what needs you, runs or awaits review", status, with_json=True)


def status(options: Namespace) -> None:
    counts, is_served = _counts(), _has_server()
    if options.json:
        print_json(counts._asdict() | {"server": is_served})
        return
    needs_you = f"{counts.needs_you} need{'s' if counts.needs_you == 1 else ''} you"
    line = f"{needs_you}, {counts.running} running, {counts.to_review} to review"
    print(line if is_served else line + _NO_SERVER)


def _counts() -> Counts:
    try:
        return read_counts()
    except sqlite3.DatabaseError:  # there is no index yet, or one of another version
        from sessionyard.cli.index import bring_up_to_date

        bring_up_to_date(searches=False)
        return read_counts()


def _has_server() -> bool:
    """Like address.running_server, whose imports would take most of the time."""
    try:
        with paths.lock("server").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
