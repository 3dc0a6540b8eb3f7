"""Index in this process, for a command that runs without a server."""

import sqlite3
from collections.abc import Callable
from contextlib import closing

from sessions_app import clock
from sessions_app.indexing import database
from sessions_app.indexing.engine import Engine
from sessions_app.indexing.report import Progress


def index_once(on_progress: Callable[[Progress], object] = lambda _: None) -> None:
    """The caller holds the writer's lock."""
    try:
        _index(on_progress)
    except (sqlite3.DatabaseError, database.CacheLost) as error:
        if not database.is_damage(error):
            raise
        database.discard()
        _index(on_progress)


def _index(on_progress: Callable[[Progress], object]) -> None:
    with closing(Engine(serving=False, since=clock.now())) as engine:
        engine.prepare()
        engine.scan()
        engine.review_after_start()
        while engine.backlog:
            on_progress(engine.backlog.progress())
            engine.step()
        engine.commit()
