"""Bring the index up to date: as the writer, or by asking the server that is."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sessions_app.core import paths
from sessions_app.core.errors import Unavailable
from sessions_app.core.text import counted, printable
from sessionyard.cli.commands import Commands

if TYPE_CHECKING:
    from sessions_app.indexing.state import Progress
    from sessionyard.address import Address

_BAR = "Indexing {percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
_REBUILD_RETRIES = 2


def register(commands: Commands) -> None:
    commands.add("index", "bring the index, search and archive up to date", index)


def index(options: Namespace) -> None:
    bring_up_to_date(always_show=True)
    update_vectors()
    from django.db.models import Sum

    from sessions_app.indexing.state import store_locations
    from sessions_app.models import Session, SourceRow

    print(f"{counted(Session.objects.listed().count(), 'session')} indexed.")
    if skipped := SourceRow.objects.aggregate(lines=Sum("skipped_lines"))["lines"]:
        print(f"{counted(skipped, 'damaged line')} skipped; see `sessionyard doctor`.")
    unreadable = list(SourceRow.objects.exclude(error="").values_list("path", "error"))
    unreadable += [
        (each.path, each.message) for place in store_locations() for each in place.problems
    ]
    for path, message in unreadable:
        print(printable(f"Not read: {path}: {message}"), file=sys.stderr)


def bring_up_to_date(always_show: bool = False, searches: bool = True) -> None:
    """Other commands show the bar only on a terminal, and only for a noticeable wait."""
    from sessionyard.startup import start_django

    start_django()
    from filelock import FileLock, Timeout
    from tqdm import tqdm

    from sessions_app.indexing.engine import index_once
    from sessionyard.address import running_server

    with tqdm(
        total=1.0,
        bar_format=_BAR,
        disable=False if always_show else None,
        delay=0 if always_show else 1,
        leave=always_show,
        mininterval=0.1 if sys.stderr.isatty() else 2,
    ) as bar:

        def show(progress: "Progress") -> None:
            if progress.busy:
                sources = f"{progress.done:,} of {progress.total:,}"
                stage = "tool output" if progress.output_only else sources
                bar.set_description_str(stage, refresh=False)
                bar.update(progress.fraction - bar.n)

        while True:
            if (server := running_server()) and _ask(server, show):
                break
            with suppress(Timeout), FileLock(paths.lock("writer"), timeout=0.2):
                index_once(show, with_shards=searches)
                break
        bar.set_description_str("done", refresh=False)
        bar.update(1.0 - bar.n)


def update_vectors() -> None:
    from tqdm import tqdm

    from sessions_app.search.semantic.service import update

    with tqdm(desc="Search by meaning", unit="session", disable=None, delay=1, leave=False) as bar:
        for left in update():
            bar.total = bar.n + left
            bar.update()


def discard_if_damaged(error: Exception) -> bool:
    """Damage may lie where only a query finds it."""
    from django.db import connection

    from sessions_app.indexing.write import database

    if not database.is_corruption(error):
        return False
    connection.close()
    database.discard()  # a running server notices, and builds it again
    return True


def _ask(server: "Address", show: Callable[["Progress"], None]) -> bool:
    """False if the server went away meanwhile."""
    from concurrent.futures import ThreadPoolExecutor, wait

    from sessions_app.indexing.state import Progress

    try:
        with ThreadPoolExecutor(1) as threads:
            scan = threads.submit(_call, server, "POST")
            while not wait([scan], 0.25).done:
                show(Progress(**_call(server, "GET")))
            scan.result()
    except ConnectionError:
        return False
    return True


def _call(server: "Address", method: str) -> Any:
    from sessionyard.cli.client import Client

    client = Client(server.url, server.index_token)
    for _ in range(_REBUILD_RETRIES):
        with suppress(Unavailable):
            return client.request(method, "/api/index")
        time.sleep(0.5)
    return client.request(method, "/api/index")
