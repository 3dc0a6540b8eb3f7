"""The one writer: it finds what is new, has it read, and commits it. One thread uses it."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from sessions_app.core import clock, config, hub, marks, paths
from sessions_app.core.errors import Unavailable
from sessions_app.core.status import Status
from sessions_app.indexing import deletion
from sessions_app.indexing.parse import worker
from sessions_app.indexing.parse.batch import Batch, Job, JobKind
from sessions_app.indexing.parse.pool import WorkerPool
from sessions_app.indexing.scan import processes, recovery
from sessions_app.indexing.scan.backlog import MAX_URGENT, Backlog
from sessions_app.indexing.scan.discovery import (
    Store,
    StoreCatalog,
    configured_stores,
    project_stores,
)
from sessions_app.indexing.scan.sources import Sources
from sessions_app.indexing.state import Progress
from sessions_app.indexing.write import database, model_calls, removal
from sessions_app.indexing.write.database import CacheLost, Database
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.indexing.write.writer import Writer
from sessions_app.models import SourceRow
from sessions_app.pricing import Prices
from sessions_app.readers import registry

JOB_BYTES = 2 * 2**20
POOL_WORTH_BYTES = 12 * 2**20  # a smaller backlog is done before workers would have started
COMMIT_TEXT_BYTES = 14 * 2**20
# A backlog's first commits come soon, to show the newest sessions; later ones are larger.
FIRST_COMMIT_SECONDS, LONGEST_COMMIT_SECONDS = 0.1, 2.0
STEP_SECONDS = 0.02


class Engine:
    def __init__(self, serving: bool, since: int) -> None:
        settings = self.settings = config.load_last_valid(config.ReadingConfig)
        self._configured = configured_stores(settings)
        marks.load()  # marks from a newer version are refused before the cache is touched
        self.database = Database()
        self.ledger = SessionUpdater(self.database, serving, since)
        self.catalogue = StoreCatalog(self.database)
        self.sources = Sources(self.ledger, self.catalogue, settings.archive.enabled)
        self.backlog = Backlog()
        self._writer = Writer(self.ledger, Prices(settings.prices))
        self._pool = WorkerPool()
        self._explored: set[str] = set()
        self._committed_at = 0.0
        self._commit_seconds = FIRST_COMMIT_SECONDS

    def close(self) -> None:
        self._pool.stop()
        self.database.close()

    def prepare(self) -> None:
        """Bring the rows in line with this version, the config and the marks."""
        self.database.begin()
        self._reread_for_new_readers()
        if self.database.setting("prices") != self._writer.prices.fingerprint:
            model_calls.reprice(self.database, self._writer.prices)
            self.database.remember("prices", self._writer.prices.fingerprint)
        self.sources.keep_cached_frames()
        recovery.restore_fullest_copies(self.sources)
        self.sources.adopt_archives()
        if left := deletion.unfinished(self.ledger):
            with suppress(Unavailable):  # a full disk: the next start tries again
                deletion.purge(self.sources, left)
        deletion.compact_if_due(self.ledger)
        self.database.begin()
        places = self.database.run("SELECT DISTINCT cwd, project_path FROM session")
        self.ledger.note_directories(*(directory for place in places for directory in place))
        self.ledger.apply_marks()
        self.commit()

    def review_after_start(self) -> None:
        """What was running when the index was last written may have stopped since."""
        processes.refresh(self.ledger, self.catalogue, live=False)
        self._report()
        # Two queries, since each has its own index.
        for running in ("process IS NOT NULL", f"status = '{Status.ACTIVE}'"):
            self.ledger.settle_where(running, live=False)

    def scan(self, *readers: str) -> None:
        """Look at every store, or at those of some readers, and queue what has changed."""
        self.database.begin()
        stores = dict.fromkeys([*self._configured, *self.catalogue.stores])
        if not readers:
            stores |= dict.fromkeys(project_stores(self.ledger.directories.values()))
            self._explored.update(self.ledger.directories.values())
        source_ids: set[str] = set()
        for store in stores:
            if not readers or store.reader in readers:
                source_ids |= self.catalogue.scan(store)
        if not readers:
            self.sources.check_archives(skipped=self._pool.source_ids | self.ledger.marks.deleted)
        held = self.database.run(
            "SELECT id, reader FROM source WHERE NOT missing OR signature = ''"
        )
        source_ids.update(each for each, reader in held if not readers or reader in readers)
        for source_id in source_ids:
            self._queue(source_id, urgent=source_id.startswith(removal.JOURNAL_PREFIX))
        self._report()

    def notice(self, store: Store, changed: Path) -> None:
        """A file has changed: read what it concerns ahead of the backlog."""
        self.database.begin()
        problems = len(self.catalogue.problems[store])
        for source_id in self.catalogue.locate(store, changed):
            self._queue(source_id, urgent=len(self.backlog.urgent) < MAX_URGENT)
        if len(self.catalogue.problems[store]) != problems:
            self._report()

    def look_for_processes(self) -> None:
        self.database.begin()
        processes.refresh(self.ledger, self.catalogue, live=True)

    def review(self) -> None:
        """Statuses change with processes and with silence, not only with writes."""
        self.look_for_processes()
        self.ledger.settle_where("recheck_at <= ?", clock.now())

    def step(self) -> None:
        """Do a short stretch of the waiting work."""
        urgent = bool(self.backlog.urgent)
        self.read_urgent()
        if urgent:
            self.commit()
        self._read_backlog()
        if not self.backlog:
            self._commit_seconds = FIRST_COMMIT_SECONDS
            if self._pool.started:
                self._pool.stop()
                self.commit()
                self.database.rest()
            self._explore()
        held, waited = self.ledger.fulltext.held_bytes, time.monotonic() - self._committed_at
        if not self.backlog:
            self.commit()
        elif held > COMMIT_TEXT_BYTES or waited > self._commit_seconds:
            self.commit()
            if held > JOB_BYTES // 2:  # else the time went on something other than reading
                self._commit_seconds = min(2 * self._commit_seconds, LONGEST_COMMIT_SECONDS)

    def commit(self) -> None:
        self.ledger.commit()
        self._committed_at = time.monotonic()

    def finish_running(self) -> None:
        """Take in what the workers hold, so that no archive is being written."""
        self.database.begin()
        while self._pool.source_ids:
            self._take_batches()

    def purge(self, session_ids: set[str]) -> None:
        """Remove sessions that are marked as deleted. A parent that held one is read again."""
        for source_id in deletion.purge(self.sources, session_ids):
            self._queue(source_id, urgent=True)
        self.read_urgent()
        self.commit()
        with suppress(CacheLost):  # the next scan rebuilds; this deletion is to be answered first
            deletion.compact_if_due(self.ledger)

    def _queue(self, source_id: str, urgent: bool = False) -> None:
        if source_id in self._pool.source_ids or not self.sources.is_due(source_id):
            return
        best = next(iter(self.catalogue.copies(source_id)), None)
        if urgent:
            self.backlog.urgent[source_id] = None
        elif best:
            unread = self.sources.unread_bytes(source_id, best.source.size)
            self.backlog.add(source_id, best.source.modified, unread)
        else:
            self.backlog.add(source_id, 0, JOB_BYTES // 4)

    def read_urgent(self) -> None:
        self.database.begin()
        # Journals first: they tell which of the agents' sessions are Sessionyard's own.
        for source_id in sorted(
            self.backlog.urgent, key=lambda each: not each.startswith(removal.JOURNAL_PREFIX)
        ):
            del self.backlog.urgent[source_id]
            if job := self._job(source_id):
                self._apply(job, worker.run(job))

    def _read_backlog(self) -> None:
        self.database.begin()
        if self.backlog.bytes_left > POOL_WORTH_BYTES:
            self._pool.start()
        while self._pool.has_room() and (source_id := self.backlog.take()):
            if job := self._job(source_id):
                if not self._pool.started:
                    self._apply(job, worker.run(job))
                    return
                self._pool.submit(job)
        self._take_batches()

    def _take_batches(self) -> None:
        deadline = time.monotonic() + STEP_SECONDS
        while self._pool.source_ids and (left := deadline - time.monotonic()) > 0:
            if answer := self._pool.take(left):
                self._apply(*answer)

    def _job(self, source_id: str) -> Job | None:
        if source_id in self._pool.source_ids:
            return None
        job = self.sources.job(source_id, JOB_BYTES) if self.sources.is_due(source_id) else None
        if job is None:
            self.backlog.finish(source_id)
        return job

    def _apply(self, job: Job, batch: Batch) -> None:
        if batch.storage_error:
            raise Unavailable(f"The archive cannot be written: {batch.storage_error}")
        if job.task is JobKind.PROBE:
            self._apply_probe(job, batch)
            return
        row = self.sources.row(job.id)
        if batch.error and row:
            row.error = batch.error
            self.database.save(row)
        if batch.error or row is None:
            self.backlog.finish(job.id)  # the next change or scan tries again
            return
        if row.archive_size != job.archive_size:
            pass  # it was cleared while being read
        elif batch.restart or batch.archive_short or batch.comparison:
            if self._start_over(row, job, batch):
                return
        else:
            if batch.fetched:
                self.sources.follow(row, job.header)
            self._writer.apply(row, job, batch)
            if not batch.more and job.id in self._writer.hosting_deleted:
                self._writer.hosting_deleted.remove(job.id)
                if deletion.remove_inline_records(self.sources, row) and self._read_now(job.id):
                    return
        self.backlog.advance(job.id, batch.bytes_read)
        if self.sources.is_due(job.id):
            self._queue(job.id, urgent=job.header.reader == registry.JOURNAL)
        else:
            self.backlog.finish(job.id)
        while self._writer.displaced:
            self._queue(self._writer.displaced.pop(), urgent=True)

    def _start_over(self, row: SourceRow, job: Job, batch: Batch) -> bool:
        """Handle a source that does not continue its archive. Return whether its next job ran."""
        self.backlog.finish(job.id)  # to be weighed anew: all of it may be unread now
        if batch.comparison:
            self.sources.apply_comparison(row, job, batch.comparison)
        elif batch.archive_short:
            self.sources.clear(row)
        elif registry.reader(row.reader).archived:
            self.sources.to_compare.add(job.id)
            if job.source and job.source.size > JOB_BYTES:
                return False  # left to the backlog; the archive is shown meanwhile
        else:
            self.sources.clear(row)
            (paths.data_directory() / row.archive).unlink(missing_ok=True)
        return self._read_now(job.id)

    def _read_now(self, source_id: str) -> bool:
        """Read a cleared source before the next commit, which would show its session as gone."""
        job = self._job(source_id)
        if job:
            self._apply(job, worker.run(job))
        return job is not None

    def _apply_probe(self, job: Job, batch: Batch) -> None:
        """A deleted session comes back once someone has given it a new prompt."""
        self.backlog.finish(job.id)
        if batch.prompted_at > self.ledger.marks.deleted_through.get(job.id, batch.prompted_at):
            marks.undelete([job.id])
            self.ledger.apply_marks()
        else:
            self.sources.note_probe(job)
        self._queue(job.id)

    def _explore(self) -> None:
        """Follow up the directories that sessions were newly seen to have run in."""
        if len(self._explored) == len(self.ledger.directories):
            return
        new = set(self.ledger.directories.values()) - self._explored
        self._explored |= new
        self.ledger.settle_where("project = '' AND visible", live=False)
        if stores := set(project_stores(new)) - set(self.catalogue.stores):
            for source_id in set().union(*map(self.catalogue.scan, stores)):
                self._queue(source_id)
            self._report()

    def _reread_for_new_readers(self) -> None:
        versions = {name: registry.reader(name).version for name in registry.READERS}
        indexed_with = self.database.setting("readers") or {}
        for name, version in versions.items():
            if indexed_with.get(name, version) != version:
                self.ledger.fulltext.drop(name)
                for source in self.database.find(SourceRow, "reader = ?", name):
                    removal.clear_source(self.ledger, source, searchable=False)
        if indexed_with != versions:
            self.database.remember("readers", versions)

    def _report(self) -> None:
        places = msgspec.json.decode(msgspec.json.encode(self.catalogue.places(), enc_hook=str))
        if places != self.database.setting("places"):
            self.database.remember("places", places)
            hub.publish(())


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
