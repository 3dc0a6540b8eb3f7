"""The server's indexer thread, which owns the engine and serves other threads' requests."""

import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial

from filelock import FileLock, Timeout

from sessions_app.core import clock, config, hub, paths
from sessions_app.core.entries import Json
from sessions_app.core.errors import Unavailable, UserError
from sessions_app.indexing import user_edits
from sessions_app.indexing.engine import Engine
from sessions_app.indexing.scheduler import ScanScheduler
from sessions_app.indexing.state import Progress
from sessions_app.indexing.write import database
from sessions_app.readers.base import OwningProcess

logger = logging.getLogger(__name__)
RETRY_SECONDS = 2.0
_ERASING_PAUSE_SECONDS = 0.05

# Runs in the indexer's thread. It may return a predicate that says when its work is done.
Action = Callable[[Engine], Callable[[], bool] | None]


@dataclass
class IndexerRequest:
    action: Action
    future: Future[None] = field(default_factory=Future)
    is_done: Callable[[], bool] | None = None


class Indexer:
    def __init__(self) -> None:
        self._inbox: queue.SimpleQueue[IndexerRequest] = queue.SimpleQueue()
        self._waiting: list[IndexerRequest] = []
        self._changed_journals: set[str] = set()
        self._reported: dict[str, OwningProcess] = {}
        self._has_had_requests = False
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
        if session_id not in self._changed_journals:
            self._changed_journals.add(session_id)
            self._inbox.put(IndexerRequest(partial(self._queue_journal, session_id)))

    def report_process(self, store_id: str, process: OwningProcess | None) -> None:
        """Pass on what a hook or a daemon says of a session; None takes the report back."""
        if process:
            self._reported[store_id] = process
        else:
            self._reported.pop(store_id, None)
        self.check_processes()

    def report_worktree(self, session_id: str, files: int, conflicts: list[Json]) -> Future[None]:
        """Pass on how many files a task has left unmerged, and what they conflict with."""

        def action(engine: Engine) -> None:
            engine.database.begin()
            update = (
                "UPDATE session SET unmerged_files = ?, conflicts = nullif(?, '[]') WHERE id = ?"
            )
            engine.database.run(update, files, database.json_array(conflicts), session_id)
            engine.updater.recompute_where("id = ?", session_id, live=False, changed=True)

        return self._submit(action)

    def check_processes(self) -> Future[None]:
        return self._submit(Engine.look_for_processes)

    def catch_up(self, session_id: str, store: bool = True) -> Future[None]:
        """Done once the session's journal, and its agent's transcripts, are read and committed."""

        def action(engine: Engine) -> Callable[[], bool]:
            engine.queue_journal(session_id)
            if not store:
                return engine.has_read_journals
            engine.read_urgent()  # the journal names the transcript
            source_ids = engine.queue_transcripts(session_id)
            return lambda: not engine.backlog.urgent and engine.has_read(source_ids)

        return self._submit(action)

    def rescan(self) -> Future[None]:
        def action(engine: Engine) -> Callable[[], bool]:
            engine.apply_marks()
            engine.full_scan()
            return lambda: not engine.has_work

        return self._submit(action)

    def rename(self, session_id: str, name: str) -> Future[None]:
        return self._submit(lambda engine: user_edits.rename(engine, session_id, name))

    def star(self, session_id: str, starred: bool) -> Future[None]:
        return self._submit(lambda engine: user_edits.star(engine, session_id, starred))

    def mark_read(self, through: Mapping[str, int], dismiss: bool = False) -> Future[None]:
        return self._submit(lambda engine: user_edits.mark_read(engine, through, dismiss))

    def delete(self, session_id: str) -> Future[None]:
        return self._submit(lambda engine: user_edits.delete(engine, session_id))

    def check_sources(self, source_ids: set[str]) -> Future[None]:
        """Done once it is known which of these sources still exist and are complete."""

        def action(engine: Engine) -> Callable[[], bool]:
            user_edits.check_sources(engine, source_ids)
            return lambda: engine.has_read(source_ids)

        return self._submit(action)

    def check_cache(self) -> None:
        """Call this after a query has failed. The index is rebuilt if it is damaged."""
        self._submit(lambda engine: engine.check_database(thoroughly=True))

    def _submit(self, action: Action) -> Future[None]:
        request = IndexerRequest(action)
        request.future.set_running_or_notify_cancel()
        if self._thread and self._thread.is_alive():
            self._inbox.put(request)
        else:
            request.future.set_exception(Unavailable("The indexer is not running."))
        return request.future

    def _queue_journal(self, session_id: str, engine: Engine) -> None:
        self._changed_journals.discard(session_id)
        engine.queue_journal(session_id)

    def _run(self, opened: Future[None]) -> None:
        since = clock.now()
        lock = FileLock(paths.lock("writer"))
        while not (lock.is_locked or self._stopping.is_set()):
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
            if not lock.is_locked and not opened.done() and database.is_current():
                opened.set_result(None)  # `sessionyard index` is running; pages need not wait
        while not self._stopping.is_set():
            try:
                with closing(Engine(serving=True, since=since, reported=self._reported)) as engine:
                    engine.prepare()
                    if not opened.done():
                        opened.set_result(None)
                    self._serve(engine)
            except Exception as error:
                if database.is_corruption(error):
                    logger.warning("The index is missing or damaged, and is being rebuilt.")
                    database.discard()
                    since = clock.now()
                    self._fail(Unavailable("The index is being rebuilt. Try again."), False)
                elif not opened.done():
                    opened.set_exception(error)
                    break
                else:
                    self._pause_after(error)
        self._fail(Unavailable("The server is stopping."), queued=True)
        lock.release()

    def _serve(self, engine: Engine) -> None:
        """Run the engine until the server stops, or a config change requires a new one."""
        scheduler = ScanScheduler(engine, post=partial(self._post, engine))
        with closing(scheduler):
            engine.scan()
            engine.recheck_after_start()
            while not self._stopping.is_set():
                if time.monotonic() >= scheduler.next_tick:
                    engine.check_database()
                    # A request that is under way depends on this engine's backlog.
                    if not self._waiting and self._settings_changed(engine):
                        engine.finish_running()
                        break
                    scheduler.tick()
                engine.step()
                self._resolve_requests(engine)
                if self._has_had_requests:
                    self._has_had_requests = False
                    scheduler.wake()
                idle = 0 if engine.has_work else max(scheduler.next_tick - time.monotonic(), 0)
                if not (engine.has_work or self._waiting) and engine.erase_step():
                    idle = min(idle, _ERASING_PAUSE_SECONDS)
                self._take_requests(engine, idle)
            engine.read_urgent()
            engine.commit()

    def _settings_changed(self, engine: Engine) -> bool:
        if not self._config.has_valid_change():
            return False
        return config.load_last_valid(config.ReadingConfig) != engine.settings

    def _post(self, engine: Engine, work: Callable[[], None]) -> None:
        """Queue a watcher's work. It is dropped if its engine has been replaced meanwhile."""
        self._inbox.put(IndexerRequest(lambda current: work() if current is engine else None))

    def _take_requests(self, engine: Engine, timeout: float) -> None:
        with suppress(queue.Empty):
            requests = [self._inbox.get(timeout=timeout)]
            requests += [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
            self._has_had_requests = True
            self._waiting += [request for request in requests if request.future.running()]
            for request in requests:
                try:
                    request.is_done = request.action(engine)
                except UserError as error:
                    if not request.future.running():
                        raise
                    self._waiting.remove(request)
                    request.future.set_exception(error)

    def _resolve_requests(self, engine: Engine) -> None:
        """Resolve the requests whose work is done, and publish the progress."""
        done = [each for each in self._waiting if each.is_done is None or each.is_done()]
        if done:
            engine.commit()
        for request in done:
            self._waiting.remove(request)
            request.future.set_result(None)
        before, after = self._progress, engine.progress()
        after = self._progress = after._replace(config_problem=self._config.problem)
        if before._replace(done=after.done, total=after.total, fraction=after.fraction) != after:
            hub.publish(())

    def _pause_after(self, error: Exception) -> None:
        """Report an error and wait to retry. The next engine reads uncommitted work again."""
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
        self._changed_journals.clear()
        while self._waiting:
            self._waiting.pop().future.set_exception(error)


indexer = Indexer()
