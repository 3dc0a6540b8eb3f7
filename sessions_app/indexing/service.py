"""The server's indexer: a thread that owns the engine, and what other threads may ask of it."""

import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from sessions_app.core import clock, config, hub, paths
from sessions_app.core.errors import Unavailable, UserError
from sessions_app.indexing import user_edits
from sessions_app.indexing.engine import Engine
from sessions_app.indexing.scheduler import ScanScheduler
from sessions_app.indexing.state import Progress
from sessions_app.indexing.write import database
from sessions_app.indexing.write.database import CacheLost
from sessions_app.readers.registry import JOURNAL

logger = logging.getLogger(__name__)
RETRY_SECONDS = 2.0


@dataclass
class IndexerRequest:
    """`action` runs in the indexer's thread. It may return a test for when it is done."""

    action: Callable[[ScanScheduler], Callable[[], bool] | None]
    future: Future[None] = field(default_factory=Future)
    is_done: Callable[[], bool] | None = None


class Indexer:
    def __init__(self) -> None:
        self._inbox: queue.SimpleQueue[IndexerRequest] = queue.SimpleQueue()
        self._waiting: list[IndexerRequest] = []
        self._hinted: set[str] = set()
        self._progress = Progress()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, config_watch: config.ConfigWatch) -> None:
        """Return once the database can be read; indexing goes on in the background."""
        self._config = config_watch
        opened: Future[None] = Future()
        self._progress = Progress(fraction=0, busy=True)
        self._thread = threading.Thread(target=self._run, args=(opened,), name="indexer")
        self._thread.start()
        opened.result()

    def stop(self) -> None:
        self._stopping.set()
        self._inbox.put(IndexerRequest(lambda _: None))
        if self._thread:
            self._thread.join()

    def progress(self) -> Progress:
        return self._progress

    def journal_changed(self, session_id: str) -> None:
        if session_id not in self._hinted:
            self._hinted.add(session_id)
            self._inbox.put(IndexerRequest(lambda follower: self._take_hint(follower, session_id)))

    def catch_up(self, session_id: str, store: bool = True) -> Future[None]:
        """Done once the session's journal, and its agent's transcripts, are read and committed."""

        def action(follower: ScanScheduler) -> Callable[[], bool] | None:
            backlog = follower.engine.backlog
            follower.look_at_journal(session_id)
            if not store:
                return lambda: not any(each.startswith(JOURNAL) for each in backlog.urgent)
            follower.engine.read_urgent()  # the journal names the transcript
            source_ids = follower.look_at_store(session_id)
            return lambda: not backlog.urgent and not any(each in backlog for each in source_ids)

        return self._ask(action)

    def rescan(self) -> Future[None]:
        def action(follower: ScanScheduler) -> Callable[[], bool]:
            follower.engine.ledger.apply_marks()
            follower.scan()
            return lambda: not follower.engine.backlog

        return self._ask(action)

    def rename(self, session_id: str, name: str) -> Future[None]:
        return self._ask(lambda follower: user_edits.rename(follower.engine, session_id, name))

    def star(self, session_id: str, starred: bool) -> Future[None]:
        return self._ask(lambda follower: user_edits.star(follower.engine, session_id, starred))

    def delete(self, session_id: str) -> Future[None]:
        return self._ask(lambda follower: user_edits.delete(follower.engine, session_id))

    def check_sources(self, readers: set[str], source_ids: set[str]) -> Future[None]:
        """Done once it is known which of these sources are still there, and whole."""

        def action(follower: ScanScheduler) -> Callable[[], bool]:
            if readers:
                follower.engine.scan(*readers)
            return lambda: not any(each in follower.engine.backlog for each in source_ids)

        return self._ask(action)

    def check_cache(self) -> None:
        """A query has failed: build the cache again if it is at fault."""

        def action(follower: ScanScheduler) -> None:
            cache = follower.engine.database
            with closing(sqlite3.connect(paths.database())) as fresh:
                intact = fresh.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
            if not (intact and cache.still_in_place()):
                raise CacheLost

        self._ask(action)

    def _ask(self, action: Callable[[ScanScheduler], Callable[[], bool] | None]) -> Future[None]:
        request = IndexerRequest(action)
        request.future.set_running_or_notify_cancel()
        if self._thread and self._thread.is_alive():
            self._inbox.put(request)
        else:
            request.future.set_exception(Unavailable("The indexer is not running."))
        return request.future

    def _take_hint(self, follower: ScanScheduler, session_id: str) -> None:
        self._hinted.discard(session_id)
        follower.look_at_journal(session_id)

    def _run(self, opened: Future[None]) -> None:
        since = clock.now()
        lock = FileLock(paths.lock("writer"))
        while not (lock.is_locked or self._stopping.is_set()):
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
            if not lock.is_locked and not opened.done() and database.is_current():
                opened.set_result(None)  # `sessionyard index` is at work; pages need not wait
        while not self._stopping.is_set():
            try:
                with closing(Engine(serving=True, since=since)) as engine:
                    engine.prepare()
                    if not opened.done():
                        opened.set_result(None)
                    self._serve(engine)
            except Exception as error:
                if database.is_damage(error):
                    logger.warning("The cache is gone or damaged, and is being built again.")
                    database.discard()
                    since = clock.now()
                    self._fail(Unavailable("The index is being built again. Try again."), False)
                elif not opened.done():
                    opened.set_exception(error)
                    break
                else:
                    self._pause_after(error)
        self._fail(Unavailable("The server is stopping."), queued=True)
        lock.release()

    def _serve(self, engine: Engine) -> None:
        """Run the engine until the server stops, or the config asks for another."""
        follower = ScanScheduler(engine, post=self._post)
        with closing(follower):
            engine.scan()
            engine.review_after_start()
            while not self._stopping.is_set():
                if time.monotonic() >= follower.next_tick:
                    if not engine.database.still_in_place():
                        raise CacheLost
                    # A request that is under way depends on this engine's backlog.
                    if not self._waiting and self._settings_changed(engine):
                        engine.finish_running()
                        break
                    follower.tick()
                engine.step()
                self._answer(engine)
                idle = 0 if engine.backlog else max(follower.next_tick - time.monotonic(), 0)
                self._take_requests(follower, idle)
            engine.read_urgent()
            engine.commit()

    def _settings_changed(self, engine: Engine) -> bool:
        if not self._config.has_valid_change():
            return False
        return config.load_last_valid(config.ReadingConfig) != engine.settings

    def _post(self, work: Callable[[], None], engine: Engine) -> None:
        """Work from a watcher, which is dropped if its engine has been replaced."""
        self._inbox.put(
            IndexerRequest(lambda follower: work() if follower.engine is engine else None)
        )

    def _take_requests(self, follower: ScanScheduler, timeout: float) -> None:
        with suppress(queue.Empty):
            requests = [self._inbox.get(timeout=timeout)]
            requests += [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
            self._waiting += [request for request in requests if request.future.running()]
            for request in requests:
                try:
                    request.is_done = request.action(follower)
                except UserError as error:
                    if not request.future.running():
                        raise
                    self._waiting.remove(request)
                    request.future.set_exception(error)

    def _answer(self, engine: Engine) -> None:
        done = [each for each in self._waiting if each.is_done is None or each.is_done()]
        if done:
            engine.commit()
        for request in done:
            self._waiting.remove(request)
            request.future.set_result(None)
        before, after = self._progress, engine.backlog.progress()
        after = self._progress = after._replace(config_problem=self._config.problem)
        if before._replace(done=after.done, total=after.total, fraction=after.fraction) != after:
            hub.publish(())

    def _pause_after(self, error: Exception) -> None:
        """Uncommitted work is lost with the engine; the next one reads it again."""
        message = f"Indexing is paused: {error}"
        if message != self._progress.error:
            expected = isinstance(error, UserError | OSError | sqlite3.OperationalError)
            logger.error(message, exc_info=not expected)
        self._progress = Progress(error=message)
        hub.publish(())
        self._fail(Unavailable(message), queued=True)
        self._stopping.wait(RETRY_SECONDS)

    def _fail(self, error: UserError, queued: bool) -> None:
        if queued:
            self._waiting += [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
        self._hinted.clear()
        while self._waiting:
            self._waiting.pop().future.set_exception(error)


indexer = Indexer()
